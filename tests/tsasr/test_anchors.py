"""Anchors as users give them, and wake words."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from gss import InputError
from tests.support.scenes import invoke, refusal
from tests.support.talkers import RATE, save_talkers, say
from tsasr.cli import main
from tsasr.data.anchors import Anchor, parse_anchors, read_anchors
from tsasr.recognizers import Word
from tsasr.recognizers.listeners import PauseListener
from tsasr.recognizers.wake import match


@pytest.fixture
def audio(tmp_path, monkeypatch):
    """talk.wav has a second each of silence and of hiss, and then words."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    hiss = 0.01 * rng.standard_normal(RATE)
    soundfile.write("talk.wav", np.concatenate([np.zeros(RATE), hiss, say("ann", ["do", "re"], rng)[0]]), RATE)
    soundfile.write("silent.wav", np.zeros(RATE), RATE)
    soundfile.write("short.wav", hiss[:800], RATE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--anchor 0:1", "talk.wav: the anchor from 0 to 1 s is silent"),
        ("--anchor 1:2", "only steady noise"),
        ("--anchor 2:2.1", "0.1 s is too short"),
        ("--anchor 2:9", "talk.wav: the anchor from 2 to 9 s is not within its 2."),
        ("--anchor 2:1", "--anchor: the end (1) is before the start (2)"),
        ("--anchor=-1:2", "the start is negative"),
        ("--anchor 0:nan", "not a number of seconds"),
        ("--enroll silent.wav", "silent.wav: the anchor is silent"),
        ("--enroll short.wav", "short.wav: an anchor of 0.05 s is too short"),
        ("--enroll absent.wav", "absent.wav: no such file"),
        ("--anchor-text ?", "has no letters"),
        ("--extractor talk.wav", "needs an anchor"),
        ("--enroll talk.wav -o talk.wav", "would be lost"),
    ],
)
def test_a_bad_anchor_is_refused_before_the_model_loads(audio, options, message):
    assert message in refusal(main, "transcribe", "talk.wav", "--model", "no/such-model", *options.split())


def test_two_anchors_are_one_too_many(audio):
    assert "only one of" in invoke(main, "transcribe", "talk.wav", "--anchor", "2:3", "--enroll", "a", code=2).output


def test_utt2anchor_as_windows_saves_it(tmp_path):
    (tmp_path / "1 2.wav").touch()
    (tmp_path / "utt2anchor").write_bytes(b"\xef\xbb\xbfa\t0.5\t1\r\n\r\nb  1 2.wav \r\n")
    assert read_anchors(tmp_path / "utt2anchor") == {"a": Anchor((0.5, 1)), "b": Anchor(audio=tmp_path / "1 2.wav")}


@given(st.text(" .-e0123456789an", max_size=9))
def test_any_line_is_an_anchor_or_an_error_with_its_place(tmp_path_factory, value):
    try:
        (anchor,) = parse_anchors({"a": (value.strip(), "file:7")}, tmp_path_factory.getbasetemp()).values()
    except InputError as error:
        assert str(error).startswith("file:7: ")
    else:
        assert anchor.audio.is_file() if anchor.audio else anchor.span == tuple(map(float, value.split()))


def test_anchors_are_validated_and_follow_a_directory(tmp_path):
    data = save_talkers(tmp_path / "data", 3)
    (data / "utt2anchor").write_text("u000 u001.wav\nu001 0 0.4\nu002 0 0.4\n")
    invoke(main, "data", "combine", data, "-o", tmp_path / "deep" / "copy")
    assert read_anchors(tmp_path / "deep" / "copy" / "utt2anchor")["u000"].audio == data / "u001.wav"
    (data / "utt2anchor").write_text("u000 0 0.4\nu001 0 40\nu002 0 0.4\n")
    assert "utt2anchor:2: utterance u001: the anchor from 0 to 40 s" in refusal(main, "data", "validate", data)
    (data / "utt2anchor").write_text("u000 0 0.4\n")
    assert "u001 has no anchor" in refusal(main, "transcribe", data)


@pytest.mark.parametrize(
    ("said", "wake", "found"),
    [
        ("So, Hey Jarvis! play", "hey jarvis", range(1, 3)),
        ("snow snow boy", "Snowboy", range(1, 3)),
        ("going to forgo it", "go", None),
        ("- hey - you", "hey you", range(1, 4)),
    ],
)
def test_a_wake_word_is_whole_words(said, wake, found):
    assert match([Word(text, 0, 0) for text in said.split()], wake) == found


@given(st.integers(1, 60))
def test_phrases_end_at_pauses_however_the_audio_arrives(pieces):
    rng = np.random.default_rng(0)
    pause, babble = 1e-3 * rng.standard_normal(RATE), 0.1 * rng.standard_normal(25 * RATE)
    samples = np.concatenate([say("ann", ["do", "re"], rng)[0], pause, babble]).astype(np.float32)

    def spans(count):
        listener = PauseListener(lambda clip, offset: [Word("", 0, clip.length / RATE)])
        return [word for part in np.array_split(samples, count) for word in listener.push(part)] + listener.finish()

    words = spans(pieces)
    assert words == spans(1) and words[0].end < 1.5 and max(word.end - word.start for word in words) <= 10
    assert [word.start for word in words[1:]] == pytest.approx([word.end for word in words[:-1]], abs=2e-3)
