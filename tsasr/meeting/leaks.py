"""Words that leak from one speaker's stream into another's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tsasr.data.utterance import Utterance
from tsasr.recognizers import RATE

TOLERANCE = 0.25  # seconds between a word's starts in the two streams
FAINTER = 10.0  # dB; two people do say the same word at once, so a lone one is a leak only if it is this much fainter
WHOLE = 20.0  # dB that count against a stream which holds nothing but the shared words
FRAME = RATE // 50


def without_leaks(utterances: Sequence[Utterance], read: Callable[[int], np.ndarray]) -> list[Utterance]:
    """Words that two speakers have at the same time stay with the one in whose stream they stand out more.

    The utterances are in order of their starts, and `read` gives the separated audio of one by its index.
    """

    @lru_cache(maxsize=16)
    def powers(index: int) -> np.ndarray:
        samples = read(index)
        return np.asarray(np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME).var(1) + 1e-12)

    def claim(index: int, run: Sequence[int]) -> float:
        own, power = utterances[index], powers(index)
        first, last = (
            int((t - own.segment.start) * RATE / FRAME) for t in (own.words[run[0]].start, own.words[run[-1]].end)
        )
        level = power[min(first, len(power) - 1) : last + 1].mean() / np.quantile(power, 0.9)
        return float(10 * np.log10(level)) - WHOLE * len(run) / len(own.words) * (len(run) > 1)

    dropped = defaultdict(set)
    for first, one in enumerate(utterances):
        for second in range(first + 1, len(utterances)):
            other = utterances[second]
            if other.segment.start >= one.segment.end:
                break
            for ours, theirs in _shared_runs(one, other) if one.segment.speaker != other.segment.speaker else ():
                lead = claim(first, ours) - claim(second, theirs)
                if len(ours) > 1 or abs(lead) > FAINTER:
                    dropped[second if lead >= 0 else first].update(theirs if lead >= 0 else ours)

    result = []
    for index, utterance in enumerate(utterances):
        words = [word for position, word in enumerate(utterance.words) if position not in dropped[index]]
        result.append(Utterance(replace(utterance.segment, text=" ".join(word.text for word in words)), words))
    return result


def _shared_runs(one: Utterance, other: Utterance) -> Iterator[tuple[list[int], list[int]]]:
    """The positions on each side of every run of words that both have at about the same time."""

    def bare(text: str) -> str:
        return re.sub(r"\W", "", text.lower())

    ours: list[int] = []
    theirs: list[int] = []
    nearest = 0
    for position, word in enumerate(one.words):
        while nearest < len(other.words) and other.words[nearest].start < word.start - TOLERANCE:
            nearest += 1
        for partner in range(nearest, len(other.words)):
            if other.words[partner].start > word.start + TOLERANCE:
                break
            if bare(other.words[partner].text) == bare(word.text):
                if ours and (position, partner) != (ours[-1] + 1, theirs[-1] + 1):
                    yield ours, theirs
                    ours, theirs = [], []
                ours.append(position)
                theirs.append(partner)
                nearest = partner + 1
                break
    if ours:
        yield ours, theirs
