"""As Kaldi's CHiME-6 recipe scores, and CHiME-7 for DiPCo: no tags or punctuation, and one spelling of hmm."""

import re

from tsasr.score.normalize import plain
from tsasr.score.numerals import spell_numerals


def normalize(text: str) -> list[str]:
    words = re.findall(r"\w[\w'-]*", spell_numerals(plain(text)))
    return [re.sub(r"\b(mhm|mm|mmm)\b", "hmm", word) for word in words]
