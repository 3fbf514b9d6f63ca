"""How much of each frame comes from each place, by the mixture model of separation; and turns from that."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from gss.cacgmm import likelihoods, precision_forms
from gss.diarize.blocks import Block
from gss.diarize.places import Places
from gss.linalg import TINY

LOADING = 0.03
ITERATIONS = 4

# Evidence is a share of a frame's bins. These were tuned for the lowest error rate.
THRESHOLD = 0.0045
LEAK = (0.02, 0.7)  # the least and the most of the others' evidence that a silent speaker is taken to get
LEAK_QUANTILE, LEAK_MARGIN = 0.22, 4.0
MIN_BURST, MIN_TURN = 0.04, 0.36  # evidence summed over frames
MAX_PAUSE, LEAD, TRAIL = 1.05, 0.1, 0.07  # seconds


def class_forms(places: Places, width: int) -> np.ndarray:
    """The mixture's classes (F, 1 + K, D²): the background, which is white, and then the places."""
    white = np.eye(width, dtype=places.sums.dtype).ravel()
    sums = np.concatenate([np.zeros_like(places.sums[:1]), places.sums]).swapaxes(0, 1)
    return np.asarray(precision_forms(sums + white / width, width, LOADING))


def evidence(block: Block, forms: np.ndarray, width: int) -> np.ndarray:
    """(1 + K, T). The priors vary with time and are shared by all frequencies (Ito et al. 2013)."""
    likely = likelihoods(forms, block.features, width)[0]
    priors = np.ones(likely.shape[1:], likely.dtype)
    for _ in range(ITERATIONS + 1):
        shares = block.weights / (np.einsum("fkt,kt->ft", likely, priors) + TINY)
        counts = np.einsum("fkt,ft->kt", likely, shares) * priors
        priors = np.maximum(uniform_filter1d(counts, 3), 0) + 0.02
    return np.asarray(counts / len(likely))


def turns_from(shares: np.ndarray, step: float) -> Iterator[tuple[int, float, float]]:
    """Each speaker's number, start and end, from the evidence (1 + K, T) of frames `step` seconds apart."""
    smooth = uniform_filter1d(shares, 3)
    total = smooth.sum(0)
    second = round(1 / step)
    around = uniform_filter1d(total, second)
    for speaker, own in enumerate(smooth[1:]):
        # An array that resolves little lets more leak, which shows where the speaker's share is lowest.
        heard = (uniform_filter1d(own, second) / (around + TINY))[around > THRESHOLD]
        leak = np.clip(LEAK_MARGIN * np.quantile(heard, LEAK_QUANTILE) if len(heard) else 0, *LEAK)
        for start, end in stretches(own - leak * (total - own), step, THRESHOLD, MIN_BURST, MIN_TURN, MAX_PAUSE):
            yield speaker, max(start - LEAD, 0.0), end + TRAIL


def simultaneity(shares: np.ndarray, step: float) -> np.ndarray:
    """(K, K): the time in which both places are heard, over that in which either is."""
    active = np.zeros((len(shares) - 1, round(10 * shares.shape[1] * step) + 1), np.float32)
    for place, start, end in turns_from(shares, step):
        active[place, round(10 * start) : round(10 * end)] = 1
    both = active @ active.T
    return np.asarray(both / (both.diagonal() + both.diagonal()[:, None] - both + 1))


def stretches(
    values: np.ndarray, step: float, threshold: float, min_burst: float, min_total: float, max_pause: float
) -> list[tuple[float, float]]:
    """Bursts above the threshold, joined across pauses, in seconds. The two minima are sums of the values."""
    starts, stops = np.flatnonzero(np.diff(values > threshold, prepend=False, append=False)).reshape(-1, 2).T
    running = np.concatenate([[0], np.cumsum(values, dtype=float)])
    totals = running[stops] - running[starts]
    starts, stops, totals = (column[totals > min_burst] for column in (starts, stops, totals))
    if not len(starts):
        return []
    first = np.flatnonzero(np.concatenate([[True], (starts[1:] - stops[:-1]) * step > max_pause]))
    spans = np.stack([starts[first], stops[np.append(first[1:] - 1, -1)]], 1) * step
    return [(start, end) for start, end in spans[np.add.reduceat(totals, first) > min_total].tolist()]
