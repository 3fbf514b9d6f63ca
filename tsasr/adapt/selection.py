"""Which of a speaker's utterances are learnt from, and which are set aside to judge by."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsasr.adapt.lessons import Lesson

ASIDE, MOST_ASIDE = 0.15, 40  # the share of the utterances, and their number
TRUSTED = 0.7  # the share of the first pass that is used, the most confident first


class Parts(NamedTuple):
    learnt: list[Lesson]
    aside: list[Lesson]  # none, if the speaker has too little


def choose(lessons: Sequence[Lesson], seed: int) -> Parts:
    """The IDs alone decide, so the choice is the same in every job. True transcripts are set aside before guesses."""
    doubts = {
        own.segment.id: own.loss / len(own.tokens)
        for own in lessons
        if own.is_guess and len(own.tokens) and not own.view
    }
    limit = np.quantile(list(doubts.values()), TRUSTED, method="higher") if doubts else 0
    usable = [own for own in lessons if not own.is_guess or doubts.get(own.segment.id, np.inf) <= limit]
    usable.sort(
        key=lambda own: (own.is_guess, zlib.crc32(f"{own.segment.id} {seed}".encode()), own.segment.id, own.view)
    )
    names = list(dict.fromkeys(own.segment.id for own in usable))
    aside = set(names[: min(max(round(ASIDE * len(names)), 1), MOST_ASIDE, len(names) - 1)])
    return Parts(*([own for own in usable if (own.segment.id in aside) == is_aside] for is_aside in (False, True)))
