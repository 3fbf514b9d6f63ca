"""The extractor that is shipped, on synthetic voices that it never heard."""

from itertools import product

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support.models import need_hub
from tests.support.scenes import invoke, refusal
from tsasr.cli import main
from tsasr.data.anchors import Anchor
from tsasr.methods.extractor import BINS, FRAME, SHIPPED, masked, stft
from tsasr.methods.harmonics import Harmonics
from tsasr.recognizers import RATE, Word
from tsasr.recognizers.batching import Clip
from tsasr.simulate.speech import spoken_script
from tsasr.speakers.target import TargetFilter
from tsasr.speakers.turns import best_path
from tsasr.stream import Stream
from tsasr.train.muon import orthogonal
from tsasr.transcribe import transcribe

SCRIPT = """en_US-john-medium Please put the kettle on, and tell me when the water has boiled.
en_US-ljspeech-medium The forecast for tomorrow is heavy rain in the north and west.
en_US-john-medium And then remind me to call the plumber in the morning.
"""


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """He, she, and he again, all equally loud."""
    need_hub()
    (path := tmp_path_factory.mktemp("speech") / "script.txt").write_text(SCRIPT)
    return [np.pad(0.05 * own[2] / own[2].std(), RATE // 3).astype(np.float32) for own in spoken_script(path)]


@pytest.fixture(scope="module")
def target(speech):
    return TargetFilter(device="cpu")


class Stopwatch:
    """A recogniser whose one word lasts as long as the clip."""

    piece_seconds, batch_seconds, has_exact_times = 15.0, 60.0, False

    def recognize(self, clips):
        return [[Word("word", 0, len(clip) / RATE)] for clip in clips]


def share_of_each(words, speech):
    times, edges = np.arange(sum(map(len, speech))) / RATE, np.cumsum(list(map(len, speech)))[:-1]
    kept = sum(((word.start <= times) & (times < word.end) for word in words), 0 * times)
    return [round(part.mean()) if abs(part.mean() - 0.5) > 0.3 else part.mean() for part in np.split(kept, edges)]


def test_only_the_anchors_turns_reach_the_recogniser(speech, tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.concatenate(speech), RATE)
    soundfile.write(tmp_path / "her.wav", speech[1][: 2 * RATE], RATE)
    soundfile.write(tmp_path / "his.wav", speech[2], RATE)
    for anchor, shares in {Anchor((0, 2)): [1, 0, 1], Anchor(audio=tmp_path / "her.wav"): [0, 1, 0]}.items():
        (utterance,) = transcribe([tmp_path / "talk.wav"], Stopwatch(), anchor=anchor)
        assert share_of_each(utterance.words, speech) == shares
        stream = Stream(Stopwatch(), anchor=anchor)
        words = [word for part in np.array_split(np.concatenate(speech), 50) for word in stream.push(part)]
        assert words and share_of_each(words + stream.finish(), speech) == shares
    assert not next(transcribe([tmp_path / "his.wav"], Stopwatch(), anchor=Anchor(audio=tmp_path / "her.wav"))).words


def test_overlap_is_masked_at_any_level(speech, target):
    length = min(len(speech[1]), len(speech[2])) // FRAME * FRAME
    his, hers, prompt = speech[2][:length], speech[1][:length], target.voice(speech[0]).prompt
    heard = target.listen(his + hers, prompt)[1]
    assert np.square(heard - his).sum() < 0.4 * np.square(hers).sum()
    np.testing.assert_allclose(target.listen((his + hers) / 1024, prompt)[1] * 1024, heard, atol=1e-4)


@pytest.mark.parametrize("length", [1, 511, 513, 7 * RATE, 61 * RATE])
def test_turns_lie_within_audio_of_any_length(speech, target, length):
    turns = list(target.turns(Clip.of(np.resize(speech[2][RATE:], length)), target.voice(speech[0]), None))
    edges = [0, *(edge for start, samples in turns for edge in (start, start + len(samples))), length]
    assert edges == sorted(edges) and (length < RATE or sum(len(own) for _, own in turns) > 0.9 * length)


def test_the_command_with_parakeet(speech, parakeet, tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.concatenate(speech), RATE)
    command = "transcribe", tmp_path / "talk.wav", "--model", parakeet, "--anchor", "0:2"
    assert invoke(main, *command).stdout != invoke(main, *command[:-2]).stdout
    (tmp_path / "a.safetensors").write_bytes(SHIPPED.read_bytes()[:5000])
    assert "a.safetensors: is damaged" in refusal(main, *command, "--extractor", tmp_path / "a.safetensors")
    assert SHIPPED.stat().st_size < 10**7


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 6)), min_size=1, max_size=7))
def test_the_best_path_is_the_best(frames):
    scores, costs = np.array(frames, float).T

    def worth(kept):
        return scores @ kept - costs[1:] @ np.abs(np.diff(1 * kept))

    assert worth(best_path(scores, costs)) == max(map(worth, map(np.array, product((0, 1), repeat=len(frames)))))


def test_a_mask_of_ones_gives_the_audio_back():
    samples = torch.randn(2, 9 * FRAME, generator=torch.manual_seed(0))
    torch.testing.assert_close(masked(stft(samples), torch.ones(2, 18, BINS)), samples, atol=1e-4, rtol=0)


def test_the_combs_part_the_anchors_pitch_from_the_others():
    times = torch.arange(20 * FRAME) / RATE
    his, hers = (sum(torch.sin(2 * torch.pi * k * (f * times + 0.1 * k)) for k in range(1, 15)) for f in (125, 218.75))
    levels = (stft(torch.cat([his, his + hers])[None])[..., :128].abs() + 1).log() / 2
    combs = Harmonics(128, 31.25)(levels, 1.0 * (torch.arange(81) < 38))[0][0, 60]
    assert combs[4, 0] > 0 > combs[6, 0] and combs[7, 1] > 0 > combs[4, 1]


@given(st.integers(2, 20), st.integers(2, 20))
def test_muon_evens_out_the_singular_values(rows, columns):
    matrix = torch.eye(rows, columns) * torch.logspace(-1.5, 0, columns)
    values = torch.linalg.svdvals(orthogonal(matrix[None]))
    assert values.min() > 0.6 and values.max() < 1.3
