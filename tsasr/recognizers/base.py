"""The `Recognizer` interface, and the choice of a backend for a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

DEFAULT_MODEL = "nvidia/parakeet-tdt-0.6b-v3"
RATE = 16000


class Word(NamedTuple):
    text: str
    start: float  # seconds
    end: float


class Recognizer(Protocol):
    piece_seconds: float  # the longest piece that audio of over 30 s is cut into
    batch_seconds: float  # of a batch, padding included
    has_exact_times: bool  # word times are good to about 0.1 s

    def recognize(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        """The words in each clip of float32 samples at 16 kHz, at most 30 s long."""


@dataclass(frozen=True)
class ModelOptions:
    model: str = DEFAULT_MODEL  # a hub name or a folder
    language: str | None = None  # an ISO 639-1 code
    device: str = "auto"
    precision: str = "auto"


def load_recognizer(options: ModelOptions | None = None, word_times: bool = True) -> Recognizer:
    """Parakeet TDT, Whisper or a CTC model such as wav2vec2. Whisper is faster without `word_times`."""
    from tsasr.recognizers.pretrained import Pretrained

    source = Pretrained(options or ModelOptions())
    if source.kind == "parakeet_tdt":
        from tsasr.recognizers.parakeet import Parakeet

        return Parakeet(source)
    if source.kind == "whisper":
        from tsasr.recognizers.whisper import Whisper

        return Whisper(source, word_times)
    from tsasr.recognizers.ctc import Ctc

    return Ctc(source)


def shift(words: Iterable[Word], seconds: float, limit: float = np.inf) -> list[Word]:
    """The words, held to end by `limit` and then moved later."""
    return [Word(text, *(round(seconds + min(time, limit), 3) for time in times)) for text, *times in words]


def join_pieces(pieces: Iterable[Word]) -> list[Word]:
    """Words from timed pieces of text, where white space parts words. Punctuation takes no time."""
    words: list[Word] = []
    is_open = False
    for text, start, end in pieces:
        for index, part in enumerate(text.split()):
            if is_open and index == 0 and not text[0].isspace():
                last = words.pop()
                words.append(Word(last.text + part, last.start, end if any(map(str.isalnum, part)) else last.end))
            else:
                words.append(Word(part, start, end))
        if text:
            is_open = not text[-1].isspace()
    return words
