"""Meetings without an RTTM, spoken by synthetic voices."""

import json
from itertools import islice

import numpy as np
import pytest
import soundfile

from gss.io.records import Segment
from gss.io.rttm import read_rttm
from tests.support.miniatures import english
from tests.support.models import need_hub
from tests.support.scenes import der, invoke, refusal
from tsasr.cli import main
from tsasr.data.utterance import Utterance
from tsasr.meeting.leaks import without_leaks
from tsasr.recognizers import Word
from tsasr.simulate.meeting import NOISE_SOURCES, mix, take_turns
from tsasr.simulate.room import Room
from tsasr.speakers.diarize import Diarizer


@pytest.fixture(scope="module")
def spoken():
    """A function from each turn's seat to a recording, and the turns. No two overlap."""
    need_hub()
    rng = np.random.default_rng(0)
    responses = Room(4, rt60=0.3).responses(4, NOISE_SOURCES, rng)
    placed, turns, clock = take_turns(islice(english(), 15), np.inf, 4, rng), [], 0.5
    for turn, _ in placed:
        turns.append((turn.speaker, clock, clock + turn.duration))
        clock += turn.duration + 0.3

    def render(path, seat_of):
        seated = [
            (Segment("r", str(seat_of(who, n)), a, b), samples)
            for n, ((who, a, b), (_, samples)) in enumerate(zip(turns, placed, strict=True))
        ]
        used = [responses[int(seat)] for seat in dict.fromkeys(turn.speaker for turn, _ in seated)]
        samples = mix(seated, used + responses[-NOISE_SOURCES:], 25, rng)[1]
        soundfile.write(path, samples.T / (2 * np.abs(samples).max()), 16000)
        return path

    return render, turns


def own_seat(who, turn):
    return ["john", "ljspeech", "cori"].index(who)


def found(path):
    return [(turn.speaker, turn.start, turn.end) for turn in read_rttm(path)]


def diarized(path, *options):
    invoke(main, "diarize", path, "-o", path.with_suffix(".rttm"), *options)
    turns = found(path.with_suffix(".rttm"))
    return turns, len({speaker for speaker, _, _ in turns})


def test_voices_join_a_talker_who_changes_seat(tmp_path, spoken):
    render, true = spoken
    path = render(tmp_path / "a.wav", lambda who, turn: 3 if who == "john" and turn > 7 else own_seat(who, turn))
    turns, count = diarized(path)
    assert count == 3 and der(true, turns) < 8 and diarized(path, "--no-voices")[1] == 4


def test_voices_part_talkers_who_share_a_place(tmp_path, spoken):
    render, true = spoken
    turns, count = diarized(render(tmp_path / "a.wav", lambda who, turn: int(who == "cori")))
    assert count == 3 and der(true, turns) < 12


def test_one_microphone_is_clustered(tmp_path, spoken):
    render, true = spoken
    turns, count = diarized(render(tmp_path / "a.wav", own_seat), "--channels", 0, "--num-speakers", 3)
    assert count == 3 and der(true, turns) < 20


def test_meeting_names_people_and_diarizes_once(tmp_path, spoken, parakeet, monkeypatch):
    render, true = spoken
    for who in ("john", "cori"):
        soundfile.write(tmp_path / f"{who}.wav", [line.samples for line in english() if line.speaker == who][-1], 16000)
    words = ["meeting", render(tmp_path / "a.wav", own_seat), "-o", tmp_path / "out", "--model", parakeet]
    words += ["--enroll", f"the host={tmp_path}/john.wav", "--enroll", f"guest={tmp_path}/cori.wav"]
    invoke(main, *words)
    transcript = (tmp_path / "out" / "transcript.json").read_text()
    names = {"john": "the_host", "cori": "guest"}
    for entry, (who, _, _) in zip(json.loads(transcript), true, strict=True):
        assert entry["speaker"] == names[who] if who in names else entry["speaker"].startswith("spk")
    monkeypatch.delattr(Diarizer, "diarize")
    invoke(main, *words)
    assert (tmp_path / "out" / "transcript.json").read_text() == transcript


def test_equal_channels_skip_gss_and_silence_has_no_turns(tmp_path, spoken, parakeet):
    mono = soundfile.read(spoken[0](tmp_path / "a.wav", own_seat), 200_000)[0][:, 0]
    soundfile.write(tmp_path / "twice.wav", np.stack([mono, mono], 1), 16000)
    soundfile.write(tmp_path / "silent.wav", np.zeros((50_000, 4)), 16000)
    options = "-o", tmp_path / "out", "--model", parakeet
    assert "GSS is skipped" in invoke(main, "meeting", tmp_path / "twice.wav", *options).stderr
    assert (tmp_path / "out" / "transcript.txt").read_text()
    assert "no speech was found" in invoke(main, "meeting", tmp_path / "silent.wav", *options).stderr
    assert json.loads((tmp_path / "out" / "transcript.json").read_text()) == []
    enroll = "--enroll", f"x={tmp_path}/silent.wav"
    assert "silent.wav: has under 1 s" in refusal(main, "meeting", tmp_path / "a.wav", *options, *enroll)


def test_leaked_words_are_written_once():
    def said(speaker, start, text):
        words = [Word(word, n, n + 0.8) for n, word in enumerate(text.split())]
        return Utterance.of(Segment("r", speaker, start, start + len(words)), words)

    streams = [said("A", 0, "one two three four yes six"), said("B", 1.1, "Two, three. red yes blue")]
    levels = [[1] * 6, [0.1, 0.1, 1, 1, 1]]
    noise = np.random.default_rng(0).standard_normal(16000)
    kept = without_leaks(streams, lambda index: np.outer(levels[index], noise).ravel())
    assert [utterance.text for utterance in kept] == ["one two three four yes six", "red yes blue"]
