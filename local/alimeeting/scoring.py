"""Simplified characters and Latin letters, without punctuation. Whisper often writes traditional ones, and digits."""

import re
import warnings

import cn2an
from opencc import OpenCC

from tsasr.score.normalize import plain

SIMPLIFIED = OpenCC("t2s")


def normalize(text: str) -> list[str]:
    text = SIMPLIFIED.convert(plain(text))
    if re.search(r"\d", text):
        with warnings.catch_warnings(action="ignore"):  # about numerals that it leaves as they are
            text = cn2an.transform(text, "an2cn")
    return re.findall(r"[^\W_]", text)
