"""CHiME-8's rules: Whisper's, with numbers written out rather than made digits, and without fillers."""

import re
from functools import lru_cache

from whisper_normalizer.english import EnglishTextNormalizer

from tsasr.score.normalize import plain
from tsasr.score.numerals import spell_numerals

WHISPER = EnglishTextNormalizer(compat="whisper")
WHISPER.standardize_numbers = str
WHISPER.replacers = {
    old: new for old, new in WHISPER.replacers.items() if not re.search("kinda|sorta|dunno|cause", old)
}
FILLER = re.compile(r"hm+|mhm|mm+|m+h|uh?m+|a+h+|ha+|u+h+|h+u+h*|eh")
SPELLINGS = {"okay": "ok", "setup": "set up", "everyday": "every day", "goin": "going", "aint": "ain not"}


@lru_cache(maxsize=1 << 17)  # every array of a meeting has the same references
def normalize(text: str) -> list[str]:
    words = (re.sub(r"^(o+h+|h+o+)$", "oh", word) for word in WHISPER(spell_numerals(plain(text)) + " ").split())
    return " ".join(SPELLINGS.get(word, word) for word in words if not FILLER.fullmatch(word)).split()
