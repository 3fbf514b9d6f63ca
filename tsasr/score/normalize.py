"""Text normalisation, applied alike to reference and hypothesis."""

import re
import runpy
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from whisper_normalizer.english import EnglishTextNormalizer

from gss.errors import InputError
from gss.io.files import StrPath

_WHISPER = EnglishTextNormalizer(compat="whisper")
_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc`", "''''")
# Whisper's rules would drop the words between parentheses too, and make a word of an ellipsis.
_TAGS = re.compile(r"[<\[][^>\]]*[>\]]|[()]|\.{2,}")
_FILLERS = re.compile(r"\b(?:uh[- ]huh|mm[- ]?hmm?|u+h+m*|u+m+|e+r|e+rm+|a+h+|e+h+|h+m+|m+h*m+)\b")
_OKAY = re.compile(r"\b(?:ok\b|o\.k\b\.?)")
_WORD = re.compile(r"([a-z]+)[.,?!]?")
_JOINING = {*_WHISPER.standardize_numbers.words, "a", "half", "been", "gone", "done", "got"}


def load_normalizer(name: StrPath) -> Callable[[str], list[str]]:
    if name in ("english", "none"):
        return normalize if name == "english" else str.split
    found = runpy.run_path(str(name)) if Path(name).suffix == ".py" and Path(name).is_file() else {}
    if not callable(found.get("normalize")):
        raise InputError(f"{name}: is not english, none, or a Python file that defines normalize(text)")

    def words_of(text: str) -> list[str]:
        words = found["normalize"](text)
        return (words if isinstance(words, str) else " ".join(words)).split()

    return words_of


def plain(text: str) -> str:
    """In lower case and NFKC, with one kind of apostrophe, and without tags, parentheses or ellipses."""
    return _TAGS.sub(" ", unicodedata.normalize("NFKC", text).lower().translate(_APOSTROPHES))


def normalize(text: str) -> list[str]:
    """Whisper's English normalisation, with more spellings of fillers and one apostrophe."""
    text = _OKAY.sub("okay", _FILLERS.sub(" ", plain(text)))
    # Whisper's rules are slow, and most words need no neighbours: those are normalised once each.
    words: list[str] = []
    for is_alone, run in groupby(re.sub(r"\s+'", "'", text).split(), _stands_alone):
        for part in (word.rstrip(".,?!") for word in run) if is_alone else [" ".join(run)]:
            words += _whisper(part)
    return words


@lru_cache(maxsize=1 << 18)
def _stands_alone(token: str) -> bool:
    word = _WORD.fullmatch(token)
    return word is not None and word[1] not in _JOINING


@lru_cache(maxsize=1 << 18)
def _whisper(text: str) -> tuple[str, ...]:
    # The closing space lets the last rule see a symbol that ends the text.
    return tuple(_WHISPER(text + " ").split())
