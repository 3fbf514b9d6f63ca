"""Text as scorers compare it: words without case or punctuation, each followed by a space."""

import re
import unicodedata

_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # kana and Han characters count as words


def fold(text: str) -> str:
    """All that is not part of a word becomes a space. A token's piece folds as it does within its word."""
    text = unicodedata.normalize("NFKC", text.replace("\u2019", "'")).casefold()
    text = "".join(char if char == "'" or unicodedata.category(char)[0] in "LMN" else " " for char in text)
    return _UNSPACED.sub(r" \g<0> ", text)
