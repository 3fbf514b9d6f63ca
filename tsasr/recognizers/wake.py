"""Finding a wake word among recognised words, and its place in the audio."""

import unicodedata
from collections.abc import Sequence

from tsasr.recognizers.base import RATE, Recognizer, Word, shift
from tsasr.recognizers.batching import Clip, cut, recognize_all
from tsasr.recognizers.pauses import bursts

MARGIN = RATE // 12  # samples around the word
# Where times are not exact, a token can come so many samples after its word begins, or before it ends.
LATE, EARLY = 7 * RATE // 10, 4 * RATE // 10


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
    start, end = (round(time * RATE) for time in (words[found[0]].start, words[found[-1]].end))
    if not is_exact:
        offset = min(max(start - LATE, 0), audio.length)
        if sounds := bursts(audio.read(offset, min(end + EARLY, audio.length))):

            def nearest(time: int) -> tuple[int, int]:
                return min(sounds, key=lambda sound: max(sound[0] - time, time - sound[1]))

            start, end = offset + nearest(start - offset)[0], offset + nearest(end - offset)[1]
    last = min(end + MARGIN, audio.length)
    return max(min(start - MARGIN, last - 4 * MARGIN), 0), last


def find(recognizer: Recognizer, clip: Clip, text: str) -> tuple[int, int] | None:
    """The samples in which the text is first said. Nothing after that piece of the audio is decoded."""
    for piece in cut(clip, recognizer.piece_seconds):
        words = shift(next(recognize_all(recognizer, [Clip.of(piece.samples, clip.speaker)])), piece.offset / RATE)
        if found := match(words, text):
            return locate(words, found, clip, recognizer.has_exact_times)
    return None
