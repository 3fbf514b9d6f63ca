import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gss
from gss.backend import gpu_count
from gss.channels import select_channels
from gss.windows import Plan, Span, join
from tests.support import strict_cupy
from tests.support.scenes import Scene


@pytest.mark.parametrize(("rate", "channels"), [(8000, 2), (16000, 4), (16000, 24), (22050, 3), (44100, 3), (48000, 4)])
def test_separates_at_any_rate_and_width(rate, channels):
    scene = Scene(rate=rate, channels=channels)
    assert scene.gain(gss.enhance(scene.samples, rate, scene.turns)) > 6


@pytest.mark.parametrize(
    "settings",
    [
        gss.PRESETS["reference"],
        gss.Settings(use_wpe=False),
        gss.Settings(use_garbage_class=False),
        gss.Settings(context_duration=0, max_segment_length=1),
        gss.Settings(best_channels=3),
    ],
)
def test_other_settings_separate(scene, settings):
    assert scene.gain(gss.enhance(scene.samples, scene.rate, scene.turns, settings)) > 3


def damage(samples, kind):
    samples = samples.copy()
    if kind == "dead":
        samples[0] = 0.01
    elif kind == "copy":
        samples[1] = -0.5 * samples[0]
    elif kind == "sum":
        samples[2] = samples[0] + samples[1]
    elif kind == "clipped":
        samples[0] = np.clip(30 * samples[0], -1, 1)
    elif kind == "nan":
        samples[1, 20_000:20_010], samples[2, 50_000] = np.nan, np.inf
    elif kind == "silence":
        samples[:, :8000] = samples[:, 88_000:96_000] = 0
    elif kind == "dropout":
        samples[3, 100_000:] = 0
    else:
        samples *= {"quiet": 1e-9, "loud": 2.0**31}[kind]
    return samples


@pytest.mark.parametrize("kind", ["dead", "copy", "sum", "clipped", "nan", "silence", "dropout", "quiet", "loud"])
def test_survives_damaged_audio(scene, kind):
    clips = gss.enhance(damage(scene.samples, kind), scene.rate, scene.turns)
    assert scene.gain([clip / np.abs(clip).max() for clip in clips]) > 6


@pytest.mark.parametrize(("kind", "kept"), [("dead", [1, 2, 3]), ("copy", [0, 2, 3]), ("clipped", [1, 2, 3])])
def test_leaves_out_useless_channels(scene, kind, kept):
    assert select_channels(damage(scene.samples, kind), scene.rate) == kept


def test_envelope_variance_prefers_clean_microphones(scene):
    samples = scene.samples.copy()
    samples[[0, 2]] += 0.03 * np.random.default_rng(0).standard_normal((2, samples.shape[1]), np.float32)
    assert select_channels(samples, scene.rate, best=2) == [1, 3]


def test_silence_and_tiny_recordings():
    assert not gss.enhance(np.zeros((2, 16000)), 16000, [("A", 0, 1)])[0].any()
    noise = np.random.default_rng(0).standard_normal((3, 100))
    assert [len(clip) for clip in gss.enhance(noise, 16000, [("A", 0, 1), ("B", 2, 3)])] == [100, 0]


def test_two_equal_channels_are_passed_on_with_a_warning(scene, caplog):
    clips = gss.enhance(scene.samples[[0, 0]], scene.rate, scene.turns)
    assert scene.gain(clips) > -1
    assert "not separated" in caplog.text


def test_without_processing_the_pieces_join_to_the_input():
    samples = np.random.default_rng(0).standard_normal((1, 8000 * 100)).astype(np.float32)
    settings = gss.Settings(use_wpe=False, use_beamformer=False, max_segment_length=7)
    (clip,) = gss.enhance(samples, 8000, [("A", 1.234, 99.5)], settings)
    np.testing.assert_allclose(clip, samples[0, 9872:796_000], atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1000), (1000,), (1000, 4)])
def test_refuses_what_is_not_an_array_recording(shape):
    with pytest.raises(gss.InputError):
        gss.enhance(np.ones(shape), 16000, [("A", 0, 0.01)])


spans = st.builds(
    lambda a, n, who: Span(a, a + n, who, (0, 1)),
    st.integers(0, 200_000),
    st.integers(1, 150_000),
    st.sampled_from("AB"),
)


@given(st.lists(spans, min_size=1, max_size=8), st.booleans(), st.sampled_from([0.5, 30]), st.sampled_from([0, 3]))
def test_a_turn_has_the_same_windows_whatever_else_is_wanted(turns, online, longest, context):
    plan = Plan(turns, 350_000, 1000, gss.Settings(online=online, max_segment_length=longest, context_duration=context))
    together = plan.windows(turns)
    for cell, alone in plan.windows(turns[:1]).items():
        assert (alone.start, alone.stop, alone.turns) == (
            together[cell].start,
            together[cell].stop,
            together[cell].turns,
        )
        assert all(alone.start <= piece.start < piece.stop <= alone.stop for piece in alone.pieces)
    ramp = np.arange(350_000, dtype=np.float32)
    joined = join([(piece, ramp[piece.start : piece.stop]) for _, piece in plan.pieces(turns[0])])
    np.testing.assert_array_equal(joined, ramp[turns[0].start : turns[0].stop])


def test_threads_do_not_change_the_samples(scene, monkeypatch):
    many = gss.enhance(scene.samples, scene.rate, scene.turns)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    np.testing.assert_array_equal(
        np.concatenate(gss.enhance(scene.samples, scene.rate, scene.turns)), np.concatenate(many)
    )


def assert_same_as_on_the_cpu(scene, samples, settings):
    cpu, cuda = (np.concatenate(gss.enhance(samples, scene.rate, scene.turns, settings, d)) for d in ("cpu", "cuda"))
    assert np.linalg.norm(cuda - cpu) < 0.01 * np.linalg.norm(cpu)


@pytest.mark.parametrize("preset", gss.PRESETS)
@pytest.mark.parametrize("free_bytes", [1 << 26, 1 << 33])
def test_cupy_path_keeps_its_arrays_on_the_device(scene, monkeypatch, preset, free_bytes):
    cupy = strict_cupy.make(free_bytes)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert_same_as_on_the_cpu(scene, scene.samples, gss.PRESETS[preset])
    assert sum(cupy.downloads) == 4 * scene.rate * sum(end - start for _, start, end in scene.turns)
    if preset == "default":
        assert sum(cupy.uploads) < 1.05 * scene.samples.nbytes


@pytest.mark.skipif(not gpu_count(), reason="needs CuPy and a GPU")
def test_gpu_matches_cpu(scene):
    assert_same_as_on_the_cpu(scene, damage(scene.samples, "silence"), gss.Settings())


def test_cuda_does_not_fall_back(scene, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(gss.InputError, match="CuPy"):
        gss.enhance(scene.samples, scene.rate, scene.turns, device="cuda")
