"""The places that speech comes from, found by clustering the spatial covariances of short stretches."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls

from gss.diarize.blocks import Block
from gss.linalg import TINY
from gss.windows import MAX_SPEAKERS

CHUNK_FRAMES = 12
MIN_WEIGHT = 0.0075  # the mean over a chunk's bins, for it to count
MIN_LOUD = 0.1  # of a place's weight; with less, it is a source of steady noise
MIN_CHUNKS = 3  # in one block, to make a place
CHUNK_SIMILARITY, PLACE_SIMILARITY = 0.3, 0.45  # the mean cosine at which clusters of each are joined
DIRECTION_SIMILARITY, DIRECTION_BINS = 0.6, 9
TOGETHER, RELATED = 0.35, 0.15
UNSEEN = 0.4  # chunks; two places seen in few may share no frequencies, which lowers their cosine
EXPLAINED = 0.67  # the cosine with a blend of other places, at which a place is only their overlap or echo
BLEND = 2  # places
DOUBT = 2  # chunks; a place seen in few is noisy, so less of it can be explained
MAX_PLACES = 64


class Places(NamedTuple):
    sums: np.ndarray  # (K, F, D²), the weighted sums of their features
    chunks: np.ndarray  # (K,), how many went into each

    def take(self, rows: np.ndarray | list[int]) -> Places:
        return Places(self.sums[rows], self.chunks[rows])


def places_in(block: Block) -> Places:
    bins, size, frames = block.features.shape
    count = frames // CHUNK_FRAMES
    weights = block.weights[:, : count * CHUNK_FRAMES].reshape(bins, count, CHUNK_FRAMES)
    features = block.features[..., : count * CHUNK_FRAMES].reshape(bins, size, count, CHUNK_FRAMES)
    sums = (features.swapaxes(1, 2) @ weights[..., None])[..., 0].swapaxes(0, 1)
    is_heard = weights.mean((0, 2)) > MIN_WEIGHT
    found, members = _join(Places(sums, np.ones(count, int)).take(is_heard), CHUNK_SIMILARITY, 1)
    loud = block.loud[: count * CHUNK_FRAMES].reshape(count, CHUNK_FRAMES).sum(1)
    is_speech = members @ loud[is_heard] > MIN_LOUD * (members @ weights.sum((0, 2))[is_heard])
    return found.take(is_speech & (found.chunks >= MIN_CHUNKS))


def pool(parts: list[Places]) -> Places:
    """The places of several blocks, each once."""
    joined = _join(Places(*map(np.concatenate, zip(*parts, strict=True))), PLACE_SIMILARITY, 3)[0]
    return joined.take(np.argsort(-joined.chunks, kind="stable")[:MAX_PLACES])


def _centred(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without the part that is alike in all directions; and the traces (K, F), which are the sums of the weights."""
    width = round(sums.shape[-1] ** 0.5)
    identity = np.eye(width, dtype=sums.dtype).ravel()
    traces = sums @ identity
    return sums - traces[..., None] * (identity / width), traces


def _cosines(places: Places, softness: float, bins: int = 1) -> np.ndarray:
    """(K, K). Frequencies count alike, once they hold more weight than `softness`, and are averaged over `bins`."""
    centred, traces = _centred(places.sums)
    shapes = centred / (traces[..., None] + softness)
    flat = (uniform_filter1d(shapes, bins, axis=1) if bins > 1 else shapes).reshape(len(shapes), -1)
    flat /= np.linalg.norm(flat, axis=1, keepdims=True) + TINY
    return np.asarray(flat @ flat.T)


def cluster(cosines: np.ndarray, similarity: float) -> np.ndarray:
    """Labels from 0, by joining clusters while the mean cosine between their members reaches `similarity`."""
    if len(cosines) < 2:
        return np.zeros(len(cosines), int)
    distances = np.maximum(1 - cosines[np.triu_indices(len(cosines), 1)], 0)
    return np.asarray(fcluster(linkage(distances, "average"), 1 - similarity, "distance") - 1)


def _join(places: Places, similarity: float, softness: float) -> tuple[Places, np.ndarray]:
    """The clusters, and which of the places are in each."""
    labels = cluster(_cosines(places, softness), similarity) if len(places.chunks) else np.zeros(0)
    members = labels == np.unique(labels)[:, None]
    return Places(np.tensordot(members.astype(places.sums.dtype), places.sums, 1), members @ places.chunks), members


def prune(places: Places, at_least: int = 1) -> Places:
    """Without those that are two talkers at once, or one talker's low or high frequencies alone."""
    centred, traces = _centred(places.sums)
    units = (centred / (np.linalg.norm(centred, axis=2, keepdims=True) + TINY)).swapaxes(0, 1)
    cosines = (units @ units.swapaxes(1, 2)).astype(float)
    grams = np.tensordot(traces / (traces + 5), cosines, 1)  # each over the frequencies that its own place has

    def explained(place: int) -> float:
        rows = [other for other in kept if other != place and 3 * places.chunks[other] > places.chunks[place]]
        if not rows:
            return 0.0
        rows = sorted(rows, key=lambda other: -grams[place, place, other])[:BLEND]
        gram = grams[place][np.ix_([*rows, place], [*rows, place])] / grams[place][place, place]
        vectors = np.linalg.cholesky(gram + 1e-4 * np.eye(len(gram))).T
        cosine = max(1 - nnls(vectors[:, :-1], vectors[:, -1])[1] ** 2, 0) ** 0.5
        return float(cosine * (1 + DOUBT / places.chunks[place]))

    kept = list(range(len(places.chunks)))
    while len(kept) > at_least and max(scores := [explained(place) for place in kept]) > EXPLAINED:
        kept.pop(int(np.argmax(scores)))
    return places.take(kept)


def speakers_of(places: Places, together: np.ndarray, count: int | None) -> np.ndarray:
    """Each place's speaker, of whom there are `count` if there are that many places.

    A head that moves a little changes its echoes and not its direction, and averaging over frequency keeps only that.
    Places that are somewhat alike and mostly heard `together` are one talker's vowels and hisses.
    """
    cosines = _cosines(places, 3, DIRECTION_BINS)
    unseen = UNSEEN / np.minimum.outer(places.chunks, places.chunks)
    cosines += (together + unseen) * ((together > TOGETHER) & (cosines + unseen > RELATED))
    for similarity in np.linspace(DIRECTION_SIMILARITY, 1, 41):
        labels = cluster(cosines, similarity)
        if labels.max() + 1 >= (count or 1):
            break
    # A direction beyond the count goes to the speaker that it is most like.
    kept = np.isin(labels, np.argsort(-np.bincount(labels, places.chunks), kind="stable")[: count or MAX_SPEAKERS])
    nearest = np.flatnonzero(kept)[cosines[:, kept].argmax(1)]
    return np.where(kept, labels, labels[nearest])
