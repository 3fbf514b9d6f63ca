"""The form of LibriSpeech's transcripts: letters and apostrophes, with numbers and titles written out."""

import re

from tsasr.score.normalize import plain
from tsasr.score.numerals import spell_numerals

TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor"}


def normalize(text: str) -> list[str]:
    return [TITLES.get(word, word) for word in re.findall(r"\w+(?:'\w+)*", spell_numerals(plain(text)))]
