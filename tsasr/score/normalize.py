"""The one text normalisation, applied alike to reference and hypothesis."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from whisper_normalizer.english import EnglishTextNormalizer

_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc`", "''''")
_FILLERS = re.compile(r"\b(?:uh[- ]huh|mm[- ]?hmm?|u+h+m*|u+m+|e+r|e+rm+|a+h+|e+h+|h+m+|m+h*m+)\b")
_OKAY = re.compile(r"\b(?:ok\b|o\.k\b\.?)")


@cache
def _whisper() -> Callable[[str], str]:
    normalizer: Callable[[str], str] = EnglishTextNormalizer()
    return normalizer


def normalize(text: str) -> list[str]:
    """Whisper's English normalisation, with more spellings of fillers and one apostrophe."""
    text = unicodedata.normalize("NFKC", text).lower().translate(_APOSTROPHES)
    text = text.replace("(", " ").replace(")", " ")  # Whisper's rules would drop the words between them
    text = _OKAY.sub("okay", _FILLERS.sub(" ", text))
    # The closing space lets Whisper's last rule see a symbol that ends the text.
    return _whisper()(text + " ").split()
