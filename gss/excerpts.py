"""A sample of a recording, for choices that must hold over all of it."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gss.enhance import Reader

COUNT, SECONDS = 12, 4


def divide(length: int, longest: int) -> list[slice]:
    """Runs of about equal length."""
    edges = np.linspace(0, length, math.ceil(length / longest) + 1).round().astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def excerpts(read: Reader, length: int, rate: int, channels: Sequence[int]) -> np.ndarray:
    """Samples (channels, N) from evenly spread places, leaving out digital silence."""
    spans = divide(length, SECONDS * rate)
    found = []
    for group in np.array_split(np.arange(len(spans)), COUNT):
        blocks = (read(spans[index].start, spans[index].stop, channels) for index in group)
        found.append(next((block for block in blocks if block.any()), np.zeros((len(channels), 0), np.float32)))
    samples = np.concatenate(found, 1)
    return samples if samples.size else np.zeros((len(channels), 1), np.float32)
