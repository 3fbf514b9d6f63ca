import re

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from gss import InputError
from tests.support.models import PIECES, need_hub, save_wav2vec2
from tsasr.hardware import choose_dtype
from tsasr.recognizers import RATE, ModelOptions, Word, load_recognizer
from tsasr.recognizers.base import join_pieces
from tsasr.recognizers.batching import Clip, recognize_all
from tsasr.simulate.speech import spoken_script


@pytest.fixture
def clips(scene):
    return [scene.samples[0, :length] for length in (60_000, 23_000, 47_001)]


def load(model, language=None, precision="float32"):
    return load_recognizer(ModelOptions(str(model), language, "cpu", precision))


def texts(results):
    return [" ".join(word.text for word in words) for words in results]


def test_parakeet_gives_the_words_of_transformers(parakeet, clips):
    processor = transformers.AutoProcessor.from_pretrained(parakeet)
    model = transformers.ParakeetForTDT.from_pretrained(parakeet)
    outputs = [model.generate(**processor(clip, sampling_rate=RATE)).sequences for clip in clips]
    theirs = [processor.batch_decode(output, skip_special_tokens=True)[0].strip() for output in outputs]
    assert all(theirs)
    assert texts(load(parakeet).recognize(clips)) == theirs


def test_ctc_gives_the_words_of_transformers(tmp_path, clips):
    folder = save_wav2vec2(tmp_path)
    processor, model = (
        transformers.AutoProcessor.from_pretrained(folder),
        transformers.Wav2Vec2ForCTC.from_pretrained(folder),
    )
    path = model(**processor(clips[0], sampling_rate=RATE, return_tensors="pt")).logits.argmax(-1)
    theirs = processor.batch_decode(path)[0].replace("<unk>", "")
    assert texts(load(folder).recognize(clips[:1]))[0].split() == theirs.split()
    assert "Ж" in theirs and "Ж" not in texts(load(folder, "en").recognize(clips[:1]))[0]


def test_language_holds_the_script(parakeet, clips):
    def scripts(language):
        recognizer = load(parakeet, language)
        recognizer.bias[PIECES.index("▁да")] += 200
        recognizer.bias[PIECES.index("▁é")] += 100
        text = "".join(texts(recognizer.recognize(clips)))
        return bool(re.search("[a-zé]", text)), bool(re.search("[\u0400-\u04ff]", text))

    assert [scripts(language) for language in (None, "EN-us", "ru")] == [(False, True), (True, False), (False, True)]
    with pytest.raises(InputError, match="choose from"):
        load(parakeet, "zh")


def test_search_ends_for_a_model_that_never_advances(parakeet, clips):
    recognizer = load(parakeet, precision="bfloat16")
    recognizer.model.inner.joint.head.bias.data[[2, recognizer.blank + 1]] = 1000
    (words,) = recognizer.recognize([clips[0][: 8 * 1280]])
    assert len(words) == 8 * recognizer.model.max_symbols


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_precision_follows_the_cpu(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert choose_dtype("auto", torch.device("cpu")) == dtype


def test_whisper_times_its_words(tmp_path):
    need_hub()
    (tmp_path / "script").write_text("en_US-john-medium The weather is very cold today.\n")
    (speech,) = spoken_script(tmp_path / "script")
    results = load("openai/whisper-tiny", "en").recognize([speech.samples, np.pad(speech.samples, (0, 3 * RATE))])
    for words in results:
        assert "very cold today" in texts([words])[0]
        assert [word.start for word in words] == sorted(word.start for word in words)
        assert 0.3 < words[-1].start < len(speech.samples) / RATE


def test_pieces_join_into_words():
    pieces = [Word(" Hel", 0, 1), Word("lo", 1, 2), Word(",", 5, 6), Word(" ", 6, 7), Word("", 7, 7), Word("2 b", 8, 9)]
    assert join_pieces(pieces) == [Word("Hello,", 0, 2), Word("2", 8, 9), Word("b", 8, 9)]


class Counter:
    """Hears each burst of sound as a word that gives its length."""

    piece_seconds, batch_seconds, has_exact_times = 15.0, 60.0, True

    def __init__(self, attention):
        self.attention = attention  # it misses all that follows this many words

    def recognize(self, clips):
        assert max(map(len, clips)) <= 30 * RATE and len(clips) * max(map(len, clips)) <= 60 * RATE
        bursts = [np.flatnonzero(np.diff(np.pad(np.abs(clip) > 0.3, 1))).reshape(-1, 2) for clip in clips]
        return [[Word(str(b - a), a / RATE, b / RATE) for a, b in spans[: self.attention]] for spans in bursts]


def bursts(lengths):
    return np.concatenate([[0], *(np.pad(9 + np.cos(np.arange(n)), (0, 5000)) for n in lengths)])


@given(st.lists(st.integers(0, 400), max_size=5))
def test_long_audio_loses_and_repeats_no_word(counts):
    lengths = [np.random.default_rng(sum(counts)).integers(1000, 15_000, count) for count in counts]
    for row, words in zip(lengths, recognize_all(Counter(None), [Clip.of(bursts(r)) for r in lengths]), strict=True):
        assert [int(word.text) for word in words] == list(row)
        np.testing.assert_allclose([word.end for word in words], (np.cumsum(row + 5000) - 5000) / RATE, atol=2e-3)


def test_speech_that_got_no_words_is_tried_again():
    lengths = range(9000, 9025)
    (words,) = recognize_all(Counter(attention=7), [Clip.of(bursts(lengths))])
    assert [int(word.text) for word in words] == list(lengths)


class Startled(Counter):
    """Hears nothing in a clip that begins abruptly, and imagines a word at each end of any other."""

    def recognize(self, clips):
        return [
            [] if abs(clip[0]) > 0.3 else [Word("yeah", 0, 0.3), *words, Word("okay", (len(clip) - 4000) / RATE, 99)]
            for clip, words in zip(clips, super().recognize(clips), strict=True)
        ]


def test_a_clip_that_begins_in_mid_word_is_heard_at_its_own_times():
    (words,) = recognize_all(Startled(None), [Clip.of(bursts([8000, 4000])[1:])])
    assert [word.text for word in words] == ["8000", "4000"]
    np.testing.assert_allclose([word[1:] for word in words], [(0, 0.5), (0.8125, 1.0625)], atol=2e-3)
