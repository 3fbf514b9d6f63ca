import json

import numpy as np
import pytest
import soundfile
import soxr

from gss.io.records import Segment
from tests.support.scenes import TURNS, invoke, refusal, rttm
from tsasr.cli import main
from tsasr.data.transcripts import read_transcript
from tsasr.data.writers import format_vtt
from tsasr.recognizers.parakeet import Parakeet


def test_transcribe_files_of_any_length_and_rate(tmp_path, scene, parakeet):
    files = {"long one.wav": (np.tile(scene.samples[0], 7), 8000), "tiny.flac": (scene.samples[:2, :9].T, 44100)}
    files |= {"silent.wav": (np.zeros(9000), 16000), "empty.wav": (np.zeros(0), 16000)}
    for name, audio in files.items():
        soundfile.write(tmp_path / name, *audio)
    paths = [tmp_path / name for name in files]
    lines = invoke(main, "transcribe", *paths, "--model", parakeet, "--json", tmp_path / "w.json").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["long_one", "tiny", "silent", "empty"]
    assert lines[2:] == ["silent", "empty"]
    entry = json.loads((tmp_path / "w.json").read_text())[0]
    assert [text for text, _, _ in entry["word_times"]] == lines[0].split()[1:]
    assert 130 < entry["word_times"][-1][2] <= 140


def test_transcribe_refusals(room, parakeet):
    wav = room / "room.wav"
    assert "none.wav: no such file" in refusal(main, "transcribe", wav, room / "none.wav")
    assert "has the ID room" in refusal(main, "transcribe", wav, wav)
    assert "not a data directory" in refusal(main, "transcribe", room)
    assert "cannot load a model" in refusal(main, "transcribe", wav, "--model", room)
    assert "would be lost" in refusal(main, "transcribe", wav, "-o", wav)


@pytest.fixture
def meeting(room, parakeet):
    def arguments(*audio):
        files = [room / name for name in audio or ["room.wav"]]
        return "meeting", *files, "--rttm", room / "room.rttm", "-o", room / "out", "--model", parakeet

    return arguments


@pytest.fixture
def decoded(monkeypatch):
    """The clips that reach the model."""
    clips, recognize = [], Parakeet.recognize
    monkeypatch.setattr(Parakeet, "recognize", lambda self, batch: clips.extend(batch) or recognize(self, batch))
    return clips


def test_meeting_from_a_recorders_files(room, scene, meeting):
    samples = soxr.resample(scene.samples.T, 16000, 96000)
    soundfile.write(room / "12.wav", samples[:, :2], 96000, "PCM_24")
    soundfile.write(room / "34.wav", samples[:-500, 2:], 96000, "FLOAT")
    invoke(main, *meeting("12.wav", "34.wav"), "--channels", "0,1,3")
    entries = json.loads((room / "out" / "transcript.json").read_text())
    assert [(e["speaker"], e["start_time"], e["end_time"]) for e in entries] == list(TURNS)
    assert all(e["start_time"] <= a <= b <= e["end_time"] for e in entries for _, a, b in e["word_times"])
    assert [s.text for s in read_transcript(room / "out" / "transcript.stm").segments] == [e["words"] for e in entries]
    assert (room / "out" / "transcript.txt").read_text().startswith(f"[00:00:00] A: {entries[0]['words']}\n")
    assert "00:00:02.500 --> 00:00:05.500\n<v B>" in (room / "out" / "transcript.vtt").read_text()
    assert scene.gain([soundfile.read(p)[0] for p in sorted(room.rglob("*.flac"), key=lambda p: p.name[-18:])]) > 6


def test_meeting_resumes_but_never_reuses_stale_words(room, meeting, decoded):
    invoke(main, *meeting())
    transcript, journal = room / "out" / "transcript.stm", room / "out" / "decoded.jsonl"
    whole = transcript.read_text()
    transcript.unlink()
    journal.write_bytes(journal.read_bytes()[:-10])
    for _ in range(2):
        invoke(main, *meeting())
        assert len(decoded) == 5 and transcript.read_text() == whole
    invoke(main, *meeting(), "--language", "en")
    assert len(decoded) == 9
    (room / "room.rttm").write_text(rttm(TURNS[:3]))
    invoke(main, *meeting())
    assert len(decoded) == 12 and len(transcript.read_text().splitlines()) == 3


def test_meeting_checks_everything_first(room, meeting):
    assert "no channel 7" in refusal(main, *meeting(), "--channels", "7")
    assert "choose from" in refusal(main, *meeting(), "--language", "xx")
    (room / "room.rttm").write_text("SPEAKER room 1 1\n")
    assert "room.rttm:1" in refusal(main, *meeting())
    assert not (room / "out").exists()


def test_text_stays_text_in_vtt():
    cue = format_vtt([Segment("r", "<b>", 3599.9996, 3601, text="a --> <i> & b")])
    assert cue == "WEBVTT\n\n01:00:00.000 --> 01:00:01.000\n<v &lt;b&gt;>a --&gt; &lt;i&gt; &amp; b\n"
