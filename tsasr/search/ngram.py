"""Shallow fusion with a back-off n-gram model in ARPA format, over words or over the recogniser's own units."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gss.errors import InputError
from gss.io.files import StrPath, is_zipped, read_lines
from tsasr.search.spelling import fold

MOST_NGRAMS = 5_000_000
MOST_BYTES = 300e6  # of text; a third of that if zipped
UNLIKELY = math.log(1e-7)  # a word that the model lacks, if <unk> is not rarer
Words = tuple[str, ...]


class Arpa:
    """Natural logs, with the words in lower case unless they are sentencepiece units."""

    def __init__(self, path: StrPath) -> None:
        limit = f"the limit is {MOST_NGRAMS:,} n-grams, so prune it"
        if Path(path).is_file() and Path(path).stat().st_size > MOST_BYTES / (3 if is_zipped(path) else 1):
            raise InputError(f"{path}: is too large; {limit}")
        lines = read_lines(path)
        if not any(line.lower() == "\\data\\" for _, line in lines):
            raise InputError(f"{path}: is not in ARPA format: it has no \\data\\ line")
        self.entries: dict[str, tuple[float, float]] = {}  # words with spaces between: probability and back-off
        promised: dict[int, int] = {}
        order = found = 0
        for place, line in lines:
            if not order and (header := re.fullmatch(r"ngram\s+(\d+)\s*=\s*(\d+)", line, re.IGNORECASE)):
                promised[int(header[1])] = int(header[2])
                if sum(promised.values()) > MOST_NGRAMS:
                    raise InputError(f"{place}: {limit}")
            elif line[0] == "\\":
                if found != promised.get(order, 0):
                    raise InputError(f"{place}: {found} {order}-grams end here, not the header's {promised.get(order)}")
                if line.lower() == "\\end\\":
                    break
                order, found = order + 1, 0
                if line.lower() != f"\\{order}-grams:":
                    raise InputError(f"{place}: expected \\{order}-grams:")
            else:
                self._add(line.split(), order, place)
                found += 1
        else:
            raise InputError(f"{path}: is cut short: it has no \\end\\ line")
        self.order = order
        self.is_of_units = any(key.startswith("▁") for key in self.entries)
        if not self.is_of_units:  # of two that differ only in case, the likelier stays
            self.entries = {key.casefold(): value for key, value in sorted(self.entries.items(), key=lambda e: e[1])}
        self.vocabulary = sorted(key for key in self.entries if " " not in key)
        self.unknown = min(self.entries.pop("<unk>", (UNLIKELY,))[0], UNLIKELY)

    def _add(self, fields: list[str], order: int, place: str) -> None:
        try:
            chance, back_off = float(fields[0]), float(fields[order + 1]) if len(fields) > order + 1 else 0.0
        except ValueError:
            chance = back_off = math.nan
        if not (order and order < len(fields) <= order + 2 and chance < 1e-3 and back_off < math.inf):
            raise InputError(f"{place}: expected a log probability, {order} word(s), and perhaps a back-off weight")
        self.entries[" ".join(fields[1 : order + 1])] = (
            max(chance, -99) * math.log(10),
            max(back_off, -99) * math.log(10),
        )

    def score(self, history: Words, word: str) -> tuple[Words, float]:
        """The history after the word, and its log probability."""
        total = 0.0
        for start in range(len(history) + 1):
            if entry := self.entries.get(" ".join((*history[start:], word))):
                return (*history, word)[max(len(history) + 2 - self.order, 0) :], total + entry[0]
            total += self.entries.get(" ".join(history[start:]), (0.0, 0.0))[1]
        return (), total + self.unknown

    def can_begin(self, letters: str) -> bool:
        index = bisect_left(self.vocabulary, letters)
        return index < len(self.vocabulary) and self.vocabulary[index].startswith(letters)


class Context(NamedTuple):
    history: Words
    letters: str | None  # of the word so far; None once it is known not to be in the model, and has been paid for


class Fusion:
    """`bonus` for each word or unit offsets the model's taste for short transcripts."""

    def __init__(self, model: Arpa, pieces: Sequence[str], weight: float, bonus: float) -> None:
        self.model, self.pieces, self.weight, self.bonus = model, pieces, weight, bonus
        self.start = Context(("<s>",)[: model.order - 1], "")
        self._read = lru_cache(maxsize=2**16)(self._read_piece)

    def step(self, state: Context, token: int) -> tuple[Context, float]:
        if self.model.is_of_units:
            return self._word(state.history, self.pieces[token].replace(" ", "▁"))
        return self._read(state, self.pieces[token])

    def end(self, state: Context) -> float:
        state, gain = self._read(state, " ")
        return gain + self.weight * self.model.score(state.history, "</s>")[1]

    def _word(self, history: Words, word: str) -> tuple[Context, float]:
        history, score = self.model.score(history, word)
        return Context(history, ""), self.weight * score + self.bonus

    def _read_piece(self, state: Context, piece: str) -> tuple[Context, float]:
        total = 0.0
        for char in fold(piece):
            gain = 0.0
            if char == " ":
                state, gain = self._word(state.history, state.letters) if state.letters else (Context(state[0], ""), 0)
            elif state.letters is not None and self.model.can_begin(state.letters + char):
                state = Context(state.history, state.letters + char)
            elif state.letters is not None:
                state, gain = Context((), None), self._word(state.history, "<unk>")[1]
            total += gain
        return state, total
