"""The form of AMI's references in Kaldi and icefall: fillers count, and letters that are spelled out stand apart."""

from lhotse.recipes.utils import normalize_text_ami

from tsasr.score.normalize import plain
from tsasr.score.numerals import spell_numerals


def normalize(text: str) -> list[str]:
    words: str = normalize_text_ami(spell_numerals(plain(text)), normalize="kaldi")
    return words.split()
