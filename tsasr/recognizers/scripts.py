"""Holding a multilingual model to the script of one language."""

import unicodedata
from collections.abc import Sequence

from gss.errors import InputError

SCRIPTS = {
    **dict.fromkeys("cs da de en es et fi fr hr hu it lt lv mt nl pl pt ro sk sl sv".split(), "LATIN"),
    **dict.fromkeys("bg ru uk".split(), "CYRILLIC"),
    "el": "GREEK",
}


def foreign_tokens(tokens: Sequence[str], language: str | None) -> list[int]:
    """The indexes of the tokens with a letter from outside the language's script."""
    if language is None:
        return []
    if language not in SCRIPTS:
        raise InputError(f"--language {language}: with this model, choose from {', '.join(sorted(SCRIPTS))}")
    script = SCRIPTS[language]
    letters = {letter for token in tokens for letter in token if unicodedata.category(letter) in ("Lu", "Ll", "Lo")}
    foreign = {letter for letter in letters if not unicodedata.name(letter, "").startswith(script)}
    if foreign == letters:
        raise InputError(f"--language {language}: this model writes no {script.title()} letters")
    return [index for index, token in enumerate(tokens) if not foreign.isdisjoint(token)]
