"""A transcript in the casing, punctuation and numerals of the model's own first pass."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from tsasr.score.normalize import normalize, plain

_PARTS = re.compile(r"(\W*)(.*?)(\W*)", re.DOTALL)
_TAGS = re.compile(r"[<\[][^>\]]*[>\]]")


def is_bare(text: str) -> bool:
    """In one case, or without the punctuation of sentences."""
    return _is_in_one_case(text) or unpunctuated(text) == text


def unpunctuated(text: str) -> str:
    return re.sub(r"[.,?!;:]+(?=\s|$)", "", text)


def restyle(transcript: str, heard: str) -> str:
    """Words that were heard right stay as the model wrote them. The others take the style of what they replace."""
    text = unpunctuated(_TAGS.sub(" ", transcript))
    said = (re.sub(r"(?<!\S)i(?=['\s]|$)", "I", text.lower()) if _is_in_one_case(text) else text).split()
    written = [word for word in heard.split() if _core(word)]
    ours, others = ([_core(plain(word)) for word in words] for words in (said, written))
    words: list[str] = []
    for kind, first, last, start, stop in SequenceMatcher(None, ours, others, autojunk=False).get_opcodes():
        own, theirs = said[first:last], written[start:stop]
        if kind == "equal" or (own and theirs and _has_digits(theirs) and _means(own) == _means(theirs)):
            words += theirs
        else:
            words += _like(own, theirs)
    if not words:
        return ""
    if not written or written[0][0].isupper():
        words[0] = _capital(words[0])
    closing = _closing(written[-1]) if written else "."
    return " ".join([*words[:-1], words[-1].removesuffix(_closing(words[-1])) + closing])


def _like(own: Sequence[str], theirs: Sequence[str]) -> list[str]:
    words = list(own)
    if len(own) == len(theirs):
        words = [_capital(word) if other[0].isupper() else word for word, other in zip(words, theirs, strict=True)]
    if words and theirs:
        words[-1] += _closing(theirs[-1])
    return words


def _is_in_one_case(text: str) -> bool:
    return text in (text.upper(), text.lower())


def _core(word: str) -> str:
    return _PARTS.sub(r"\2", word)


def _closing(word: str) -> str:
    return word[len(word.rstrip(".,?!;:")) :]


def _capital(word: str) -> str:
    return word[:1].upper() + word[1:]


def _has_digits(words: Sequence[str]) -> bool:
    return any(map(str.isdigit, "".join(words)))


def _means(words: Sequence[str]) -> str:
    return "".join(normalize(" ".join(words)))
