"""Contextual biasing: a bonus for each letter of a listed phrase, which is taken back if the phrase is not finished.

Matching is on letters, so a phrase counts in any letter case and however the model cuts it into tokens.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from gss.errors import InputError, log
from gss.io.files import StrPath, read_lines
from tsasr.search.spelling import fold

LONGEST = 200  # characters in a phrase
FREE = 1  # letters that earn nothing, since nearly any word begins like some phrase


class Match(NamedTuple):
    text: str  # the longest end of the transcript that begins a phrase, from the space before it; or "" within a word
    kept: int  # of its characters, those in finished phrases
    credit: float  # the bonus for the rest


class Phrases:
    start = Match(" ", 1, 0.0)

    def __init__(self, phrases: Iterable[str], pieces: Sequence[str], weight: float) -> None:
        self.whole = {f" {' '.join(fold(phrase).split())} " for phrase in phrases}
        self.ordered, self.pieces, self.weight = sorted(self.whole), pieces, weight
        self._read = lru_cache(maxsize=2**16)(self._read_piece)

    @classmethod
    def read(cls, path: StrPath, pieces: Sequence[str], weight: float) -> Phrases:
        """One phrase on each line."""
        letters, phrases, foreign = set(fold("".join(pieces))), [], []
        for place, line in read_lines(path):
            if len(line) > LONGEST:
                raise InputError(
                    f"{place}: has {len(line)} characters; give one phrase of up to {LONGEST} on each line"
                )
            if not fold(line).strip():
                raise InputError(f"{place}: has no word")
            if lacking := set(fold(line)) - letters - {" "}:
                foreign.append(f"{place}: the model cannot write {min(lacking)!r}")
            phrases.append(line)
        if foreign:
            log.warning("%s; %d of the %d phrases can never be recognised", foreign[0], len(foreign), len(phrases))
        return cls(phrases, pieces, weight)

    def step(self, state: Match, token: int) -> tuple[Match, float]:
        return self._read(state, self.pieces[token])

    def end(self, state: Match) -> float:
        after, gain = self._read(state, " ")
        return gain - after.credit

    def _read_piece(self, state: Match, piece: str) -> tuple[Match, float]:
        (text, kept, _), earned = state, 0.0
        for char in fold(piece):
            if char == " " and text.endswith(" "):
                continue
            text += char
            if char == " " and (start := self._finished(text)) is not None:
                earned += self._bonus(text[start:-1]) - self._bonus(text[start : max(kept - 1, start)])
                kept = len(text)
            while text and not self._begins(text):
                cut = text.find(" ", 1) if " " in text[1:] else len(text)
                text, kept = text[cut:], max(kept - cut, 1)
        credit = self._bonus(text.rstrip()) - self._bonus(text[: kept - 1])
        return Match(text, kept, credit), earned + credit - state.credit

    def _bonus(self, text: str) -> float:
        return self.weight * max(len(text) - 1 - FREE, 0)

    def _finished(self, text: str) -> int | None:
        """Where the longest phrase that the text ends with starts."""
        return next((start for start, char in enumerate(text) if char == " " and text[start:] in self.whole), None)

    def _begins(self, text: str) -> bool:
        index = bisect_left(self.ordered, text)
        return index < len(self.ordered) and self.ordered[index].startswith(text)
