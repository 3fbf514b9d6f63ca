"""Numerals as words, for benchmarks whose references spell them out."""

import re
from functools import lru_cache

from num2words import num2words

MAX_DIGITS = 15
_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds"}
_NUMERAL = re.compile(
    r"(?<![\w.])(?P<currency>[$€£])?(?P<whole>[0-9]+(?:,[0-9]{3})*)(?:\.(?P<fraction>[0-9]+))?"
    r"(?:(?P<ordinal>st|nd|rd|th)\b|(?P<percent> ?%)|\b)"
)


def spell_numerals(text: str) -> str:
    """Cardinals, ordinals, years, decimals, sums and percentages in English. Numerals inside words stay."""
    return _NUMERAL.sub(lambda match: _spell(*match.groups()), text)


@lru_cache(maxsize=1 << 16)
def _spell(currency: str | None, whole: str, fraction: str | None, ordinal: str | None, percent: str | None) -> str:
    digits = whole.replace(",", "")
    if len(digits) > MAX_DIGITS or digits.startswith("0"):
        words = [num2words(int(digit)) for digit in digits]
    else:
        is_year = len(whole) == 4 and 1100 <= int(digits) < 2100 and not (currency or fraction or percent)
        words = [num2words(int(digits), to="ordinal" if ordinal else "year" if is_year else "cardinal")]
    if fraction:
        words += ["point", *(num2words(int(digit)) for digit in fraction)]
    words += [_CURRENCIES.get(currency or "", ""), "percent" if percent else ""]
    return " ".join(word for word in re.split(r"[ ,-]+", " ".join(words)) if word not in ("", "and"))
