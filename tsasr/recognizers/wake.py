"""Finding a wake word among recognised words, and its place in the audio."""

import unicodedata
from collections.abc import Sequence

from tsasr.recognizers.base import RATE, Recognizer, Word, shift
from tsasr.recognizers.batching import Clip, cut, recognize_all
from tsasr.recognizers.pauses import speech_span

MARGIN = 0.1  # seconds around the word
LATE = 0.8  # seconds by which a token can follow the start of its sound, where times are not exact


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def match(words: Sequence[Word], text: str) -> range | None:
    """The first whole words that spell the text, whatever their case, punctuation and spacing."""
    wanted, spelt = _letters(text), [_letters(word.text) for word in words]
    for first in range(len(words)):
        stop, so_far = first, ""
        while stop < len(words) and spelt[first] and wanted.startswith(so_far := so_far + spelt[stop]):
            stop += 1
            if so_far == wanted:
                return range(first, stop)
    return None


def locate(words: Sequence[Word], found: range, audio: Clip, is_exact: bool) -> tuple[int, int]:
    """The samples of the words that were found."""
    start, end = words[found[0]].start - (MARGIN if is_exact else LATE), words[found[-1]].end + MARGIN
    if found[0] and not is_exact:
        start = max(start, min(words[found[0] - 1].end, end - 4 * MARGIN))
    last = min(round(end * RATE), audio.length)
    first = max(min(round(start * RATE), last - round(3 * MARGIN * RATE)), 0)
    if not is_exact:
        first += max(speech_span(audio.read(first, last))[0] - round(MARGIN * RATE), 0)
    return first, last


def find(recognizer: Recognizer, clip: Clip, text: str) -> tuple[int, int] | None:
    """The samples in which the text is first said. Nothing after that piece of the audio is decoded."""
    for piece in cut(clip, recognizer.piece_seconds):
        words = shift(next(recognize_all(recognizer, [Clip.of(piece.samples)])), piece.offset / RATE)
        if found := match(words, text):
            return locate(words, found, clip, recognizer.has_exact_times)
    return None
