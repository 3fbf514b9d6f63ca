"""Which microphones to use."""

import numpy as np

from gss.stft import hop_at, stft

DEAD = 1e-7  # of the median channel's variance: 70 dB down
CLIPPED = 2e-3  # share of a channel's samples at its peak
BANDS = 20


def usable_channels(samples: np.ndarray) -> list[int]:
    """The rows of samples (D, N) that are not dead or a copy of another, nor clipped while half of them are not."""
    probe = samples[:, :: samples.shape[1] // 50_000 + 1].astype(np.float64)
    probe -= probe.mean(1, keepdims=True)
    products = probe @ probe.T
    energy = products.diagonal()
    if not energy.any():
        return [row for row in range(len(samples)) if samples[row].any()][:1]
    kept: list[int] = []
    for row in np.flatnonzero(energy > DEAD * np.median(energy[energy > 0])).tolist():
        if all(products[row, other] ** 2 < (1 - 1e-6) * energy[row] * energy[other] for other in kept):
            kept.append(row)
    at_peak = np.maximum(*((probe == pick(probe, 1, keepdims=True)).sum(1) for pick in (np.max, np.min)))
    clean = [row for row in kept if at_peak[row] <= max(CLIPPED * probe.shape[1], 2)]
    return clean if len(clean) >= max(2, len(kept) / 2) else kept


def envelope_variance(samples: np.ndarray, rate: int) -> np.ndarray:
    """A score (D,) that is higher for microphones with less reverberation and noise (Wolf and Nadeu 2014)."""
    hop = hop_at(rate)
    mels = np.linspace(np.log1p(100 / 700), np.log1p(min(rate / 2, 8000) / 700), BANDS + 1)
    edges = np.round(700 * np.expm1(mels) * 2 * hop / rate).astype(int)
    variances = []
    for row in samples:
        power = np.abs(stft(row[None], 2 * hop, hop)[: edges[-1], :, 0]) ** 2
        bands = np.add.reduceat(power[:, power.any(0)], edges[:-1])
        levels = np.log(bands + 1e-6 * bands.mean(1, keepdims=True) + 1e-30)
        variances.append(np.exp((levels - levels.mean(1, keepdims=True)) / 3).var(1))
    return np.asarray((variances / (np.max(variances, 0) + 1e-30)).mean(1))


def select_channels(samples: np.ndarray, rate: int, best: int | None = None) -> list[int]:
    """The usable rows of samples (D, N); at most the `best` of them, by envelope variance."""
    rows = usable_channels(samples)
    if best is None or best >= len(rows):
        return rows
    ranking = np.argsort(-envelope_variance(samples[rows], rate), kind="stable")
    return sorted(rows[index] for index in ranking[:best])
