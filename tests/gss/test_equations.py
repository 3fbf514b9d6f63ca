import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nara_wpe.wpe import wpe_v6

import gss
from tests.support import oracles
from tests.support.scenes import complex_noise

seeds = st.integers(0, 10_000)


def error(ours, truth):
    return np.linalg.norm(ours - truth) / np.linalg.norm(truth)


@given(seeds, st.integers(1, 300))
def test_stft_is_the_windowed_dft(seed, length):
    samples = complex_noise(seed, 2, length).real
    assert error(gss.stft(samples, 32, 8)[..., 1], oracles.stft(samples[1], 32, 8)) < 1e-12


@given(seeds, st.integers(1, 5000), st.sampled_from(["hann", "blackman"]), st.sampled_from([16, 128, 704]))
def test_istft_inverts_stft(seed, length, taper, hop):
    samples = complex_noise(seed, 3, length).real.astype(np.float32)
    restored = gss.istft(gss.stft(samples, 4 * hop, hop, taper), hop, taper)
    assert restored.dtype == np.float32
    np.testing.assert_allclose(restored[:, :length], samples, atol=1e-5)


@given(seeds, st.integers(1, 4), st.integers(1, 5), st.integers(1, 3), st.sampled_from([0.5, 1]), st.integers(1, 2))
def test_wpe_matches_its_equations(seed, channels, taps, delay, exponent, stride):
    spectrum = complex_noise(seed, 2, 201, channels)
    ours = gss.wpe(spectrum.astype(np.complex64), taps, delay, 2, exponent, stride)
    assert error(ours[1], oracles.wpe(spectrum[1], taps, delay, 2, exponent, stride)) < 1e-4


def test_wpe_matches_nara_wpe(scene):
    spectrum = gss.stft(scene.samples)[250:500:25]
    theirs = np.stack([wpe_v6(y.T.astype(complex), taps=10, delay=2, iterations=3).T for y in spectrum])
    assert error(spectrum, theirs) > 0.1
    assert error(gss.wpe(spectrum, taps=10, delay=2, iterations=3), theirs) < 0.02


def two_sources(seed, channels):
    activity = np.ones((3, 240))
    activity[0, 140:], activity[1, :80], activity[1, 200:] = 0, 0, 0
    sources = complex_noise(seed, 240, 2) ** 2 * activity[:2].T
    return sources @ complex_noise(seed + 1, 2, channels) + 0.7 * complex_noise(seed + 2, 240, channels), activity


@given(seeds, st.integers(2, 7), st.integers(1, 4), st.integers(1, 3))
def test_cacgmm_matches_its_equations(seed, channels, iterations, stride):
    frames, activity = two_sources(seed, channels)
    masks = gss.cacgmm(frames[None].astype(np.complex64), activity, iterations, stride).masks[0]
    np.testing.assert_allclose(masks.sum(0), 1, atol=1e-5)
    assert np.abs(masks - oracles.cacgmm(frames, activity, iterations, stride)).mean() < 2e-3


def test_cacgmm_covariances_are_weighted_by_the_squared_masks():
    frames, activity = two_sources(0, 3)
    mixture = gss.cacgmm(frames[None], activity)
    for weights, ours in zip(mixture.masks[0] ** 2 * activity, mixture.covariances[0], strict=True):
        assert error(ours, oracles.covariance(frames, weights / weights.sum())) < 1e-3


@given(seeds, st.integers(2, 8), st.booleans())
def test_beamformer_matches_its_equations(seed, channels, sharpen):
    spectrum, mask = complex_noise(seed, 1, 90, channels), np.random.default_rng(seed).random((1, 90))
    target, noise = (gss.covariance(spectrum.astype(np.complex64), m) for m in (mask, 1 - mask))
    assert error(target[0], oracles.covariance(spectrum[0], mask[0])) < 1e-5
    columns = oracles.souden_mvdr(target[0], noise[0], 1 + sharpen).T
    best = max(columns, key=lambda w: (w.conj() @ target[0] @ w).real / (w.conj() @ noise[0] @ w).real)
    filters = gss.mvdr(target, noise, sharpen, normalize=True)
    assert error(filters[0], best * oracles.blind_analytic_gain(best, noise[0])) < 1e-4
    assert error(gss.beamform(spectrum, filters)[0], spectrum[0] @ filters[0].conj()) < 1e-12


@pytest.mark.parametrize("sharpen", [False, True])
def test_mvdr_does_not_distort_a_point_source(sharpen):
    steering, noise = complex_noise(0, 1, 5, 1), gss.covariance(complex_noise(1, 1, 50, 5), np.ones((1, 50)))
    filters = gss.souden_mvdr(steering @ steering.conj().swapaxes(1, 2), noise, sharpen)
    np.testing.assert_allclose(filters[0].conj().T @ steering[0], steering[0], rtol=1e-6)


@given(seeds, st.integers(1, 30))
def test_post_mask_matches_its_equations(seed, frames):
    target, rivals, _ = np.random.default_rng(seed).dirichlet([1, 1, 1], (6, frames)).transpose(2, 0, 1)
    arguments = complex_noise(seed, 6, frames), target, rivals, np.linspace(0, 2, 6), 0.1
    np.testing.assert_allclose(gss.post_mask(*arguments), oracles.post_mask(*arguments), atol=1e-9)


def test_silence_gives_silence():
    spectrum = np.zeros((3, 100, 4), np.complex64)
    masks = gss.cacgmm(gss.wpe(spectrum), np.ones((2, 100))).masks
    filters = gss.mvdr(*(gss.covariance(spectrum, masks[:, k]) for k in range(2)), sharpen=True, normalize=True)
    assert np.isfinite(masks).all()
    np.testing.assert_array_equal(gss.beamform(spectrum, filters), 0)
