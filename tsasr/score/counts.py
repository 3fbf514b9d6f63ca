"""Error counts, and the bootstrap interval of their rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 1000


@dataclass(frozen=True)
class Counts:
    words: int = 0  # in the reference
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.words + other.words,
            self.substitutions + other.substitutions,
            self.deletions + other.deletions,
            self.insertions + other.insertions,
        )

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate(self) -> float:
        """In percent; NaN when the reference has no words."""
        return 100 * self.errors / self.words if self.words else math.nan


def bootstrap_interval(units: Sequence[Counts]) -> tuple[float, float] | None:
    """The 95% percentile interval of the rate, resampling units (Bisani and Ney, 2004). None for a single unit."""
    if len(units) < 2:
        return None
    # Drawing how often each distinct pair occurs costs the same for a million units as for a thousand.
    pairs, repeats = np.unique([(unit.errors, unit.words) for unit in units], axis=0, return_counts=True)
    errors, words = (np.random.default_rng(0).multinomial(len(units), repeats / len(units), RESAMPLES) @ pairs).T
    if not words.any():
        return None
    low, high = np.percentile(100 * errors[words > 0] / words[words > 0], [2.5, 97.5])
    return float(low), float(high)
