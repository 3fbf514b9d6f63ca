import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsasr.recognizers import RATE
from tsasr.recognizers.batching import Clip
from tsasr.train.augment import Augmenter, rms
from tsasr.train.config import AugmentConfig, MixingConfig
from tsasr.train.extraction import Reel
from tsasr.train.mixing import TARGET, Mixer

QUIET = Augmenter(AugmentConfig(speed=0, noise=0, room=0))


def note(who):
    return Clip.of(np.sin(np.arange(RATE // 2, dtype=np.float32) * (0.2 + 0.3 * who)))


def test_neither_level_nor_order_tells_who_the_target_is():
    mixer, rng, first, louder, orders = Mixer(MixingConfig(alone=0), QUIET), np.random.default_rng(0), [], [], set()
    for _ in range(300):
        cast = mixer.cast(3, rng)
        scene = mixer.mix([(who, note(who)) for who in cast], note(TARGET), rng)
        first.append(cast[0] == TARGET)
        louder.append(np.abs(scene.audio - scene.others).max() > np.abs(scene.others).max())
        orders.add(tuple(map(bool, cast)))
    assert np.mean(first) == pytest.approx(0.5, abs=0.08) and np.mean(louder) == pytest.approx(0.5, abs=0.12)
    assert orders == {(False, True, False), (True, False, True)}


@given(st.integers(0, 999), st.sampled_from([None, RATE // 2, 3 * RATE]))
def test_the_labels_say_where_each_track_sounds(seed, length):
    mixer, rng = Mixer(MixingConfig(absent=0.2), QUIET), np.random.default_rng(seed)
    scene = mixer.mix([(who, note(who)) for who in mixer.cast(3, rng)], note(TARGET), rng, length)
    assert scene.audio.dtype == np.float32 and len(scene.audio) == (length or len(scene.audio))
    for track, active in zip((scene.audio - scene.others, scene.others), scene.active, strict=True):
        sounds = np.abs(track[: len(track) // 160 * 160]).reshape(-1, 160).max(1) > 1e-5
        assert (sounds != active[: len(sounds)]).sum() <= 4


@given(st.integers(0, 999))
def test_an_anchor_in_the_audio_is_mostly_the_target(seed):
    mixer, rng = Mixer(MixingConfig(alone=0, overlap=1, colour=0), QUIET), np.random.default_rng(seed)
    anchor = mixer.mix([(who, note(who)) for who in mixer.cast(3, rng)], (800, 4000), rng).anchor
    own = 2 * np.abs(np.mean(anchor * np.exp(0.2j * np.arange(len(anchor))))) ** 2
    assert len(anchor) == 3200 and own > 0.7 * rms(anchor) ** 2


@given(st.lists(st.integers(1, 9), min_size=2, max_size=5), st.integers(0, 99), st.integers(1, 99))
def test_a_reel_is_a_ring_and_can_leave_out_the_anchor(lengths, first, length):
    total = sum(lengths)
    reel = Reel([Clip.of(part) for part in np.split(np.arange(total), np.cumsum(lengths)[:-1])])
    np.testing.assert_array_equal(reel.cut(first, length).read(0, length), (first + np.arange(length)) % total)
    assert first % total not in reel.without(first, 1).cut(length, 50).read(0, 50)
