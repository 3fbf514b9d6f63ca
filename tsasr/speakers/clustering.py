"""Diarization of one microphone: find speech, and cluster its embeddings. It gives one speaker at a time."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import uniform_filter1d

from gss.command import progress
from gss.diarize.activity import LEAD, MAX_PAUSE, TRAIL, stretches
from gss.diarize.blocks import SPEECH, Framing, new_share
from gss.diarize.spatial import Turn
from gss.excerpts import divide
from gss.io.audio import Audio
from gss.windows import MAX_SPEAKERS
from tsasr.recognizers import RATE
from tsasr.speakers.encoder import VoiceEncoder, Windows, centroid

THRESHOLD, MIN_BURST, MIN_TURN = 0.045, 0.3, 0.8  # as in `stretches`
MIN_LOUD = 0.02  # share of the bins in some half second; with fewer, it is all noise
SIMILARITY = 0.66  # the mean cosine between two clusters' windows, at which they are one speaker
MIN_WINDOWS, MIN_SHARE = 8, 0.01  # to make a speaker
MAX_CLUSTERED = 3000  # windows; the others go to the nearest cluster
LONGEST = 60  # seconds embedded at once


def diarize_by_voice(audio: Audio, channel: int, encoder: VoiceEncoder, count: int | None) -> list[Turn]:
    """`audio` is at 16 kHz."""
    framing = Framing(audio.read, audio.length, RATE)
    shares = [np.zeros(1)]
    loud = 0.0
    for block in framing.spans:
        spectrum, frames = framing.around(block, (channel,))
        share, is_loud = new_share(np.abs(spectrum[..., 0]) ** 2, *SPEECH)
        shares.append(share[:, frames].mean(0))
        loud = max(loud, uniform_filter1d(is_loud.mean(0), 30).max())
    speech = stretches(
        uniform_filter1d(np.concatenate(shares), 3), framing.seconds, THRESHOLD, MIN_BURST, MIN_TURN, MAX_PAUSE
    )
    spans = []
    for start, end in speech:
        first, last = round(max(start - LEAD, 0) * RATE), min(round((end + TRAIL) * RATE), audio.length)
        spans += [(first + part.start, first + part.stop) for part in divide(last - first, LONGEST * RATE)]
    if not spans or loud < MIN_LOUD:
        return []

    windows = []
    with progress("diarizing", sum(stop - start for start, stop in spans) / RATE) as advance:
        for span, own in zip(spans, encoder.windows(audio.read(*span, [channel])[0] for span in spans), strict=True):
            windows.append(own)
            advance((span[1] - span[0]) / RATE)
    centres = _centres(np.concatenate([own.vectors for own in windows]), count)
    return [
        (str(speaker), first, last)
        for (start, stop), own in zip(spans, windows, strict=True)
        for speaker, first, last in cut_by_voice(start / RATE, stop / RATE, own, centres)
    ]


def thinning(count: int) -> slice:
    return slice(None, None, count // MAX_CLUSTERED + 1)


def _centres(vectors: np.ndarray, count: int | None) -> np.ndarray:
    vectors = vectors[thinning(len(vectors))]
    if len(vectors) < 2:
        return vectors
    if count is None:
        sizes = np.bincount(fcluster(linkage(vectors, "average", "cosine"), 1 - SIMILARITY, "distance"))
        count = int(np.clip((sizes >= max(MIN_WINDOWS, MIN_SHARE * len(vectors))).sum(), 1, MAX_SPEAKERS))
    return centres_of(vectors, partition(vectors, count))


def partition(vectors: np.ndarray, count: int) -> np.ndarray:
    """Labels of at most `count` compact clusters: Ward's, refined by k-means."""
    labels = fcluster(linkage(vectors, "ward"), count, "maxclust")
    for _ in range(3):
        labels = (vectors @ centres_of(vectors, labels).T).argmax(1)
    return np.asarray(labels)


def centres_of(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([centroid(vectors[labels == label]) for label in np.unique(labels)])


def cut_by_voice(start: float, end: float, windows: Windows, centres: np.ndarray) -> Iterator[tuple[int, float, float]]:
    """A stretch of speech as runs of the nearest centre."""
    labels: Sequence[int] = uniform_filter1d(windows.vectors @ centres.T, 3, axis=0).argmax(1).tolist()
    edges = [start, *(start + (windows.times[1:] + windows.times[:-1]) / 2).tolist(), end]
    first = 0
    for label, run in groupby(labels):
        last = first + len(list(run))
        yield label, edges[first], edges[last]
        first = last
