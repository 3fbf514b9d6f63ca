"""Word error rates, with their uncertainty."""

from tsasr.score.counts import Counts
from tsasr.score.normalize import normalize
from tsasr.score.scoring import Row, Score, score

__all__ = ["Counts", "Row", "Score", "normalize", "score"]
