"""The `Recognizer` interface, and the choice of a backend for a model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from gss.errors import InputError
from gss.io.files import StrPath

DEFAULT_MODEL = "nvidia/parakeet-tdt-0.6b-v3"
OUR_FORMAT = "tsasr-conformer"
RUN_RECORD = "training/run.json"  # in a model's folder from the start of its training
RATE = 16000
SEARCHES = ("auto", "greedy", "beam", "fast_beam")
WIDEST_BEAM = 256


class Word(NamedTuple):
    text: str
    start: float  # seconds
    end: float


class Recognizer(Protocol):
    """One with a true `keeps_level` gets audio as it was recorded, and one with a true `is_streaming` has `listen`.

    One with a true `is_anchored` has `embed`, whose results go to `recognize(voices=)` and `listen(voice=)`.
    """

    piece_seconds: float  # the longest piece that audio of over 30 s is cut into
    batch_seconds: float  # of a batch, padding included
    has_exact_times: bool  # word times are good to about 0.1 s

    def recognize(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        """The words in each clip of float32 samples at 16 kHz, at most 30 s long."""


@dataclass(frozen=True)
class SearchOptions:
    """For transducers."""

    method: str = "auto"  # beam if there are phrases or a language model, and otherwise greedy
    beam: int = 4  # hypotheses
    phrases: StrPath | None = None  # a file with one on each line
    phrase_weight: float = 1.6  # nats for each letter
    lm: StrPath | None = None  # an ARPA file
    lm_weight: float = 0.2
    lm_bonus: float = 1.0  # nats for each of its words

    def __post_init__(self) -> None:
        if self.method not in SEARCHES or not 1 <= self.beam <= WIDEST_BEAM:
            raise InputError(f"the search is one of {', '.join(SEARCHES)}, with a beam from 1 to {WIDEST_BEAM}")
        if not all(map(math.isfinite, (self.phrase_weight, self.lm_weight, self.lm_bonus))):
            raise InputError("the weights of the search must be finite")
        if (self.phrases or self.lm) and self.chosen != "beam":
            raise InputError(f"--phrases and --lm need --search beam, not {self.method}")

    @property
    def chosen(self) -> str:
        return self.method if self.method != "auto" else "beam" if self.phrases or self.lm else "greedy"


@dataclass(frozen=True)
class ModelOptions:
    model: str = DEFAULT_MODEL  # a hub name or a folder
    language: str | None = None  # an ISO 639-1 code
    device: str = "auto"
    precision: str = "auto"
    search: SearchOptions = SearchOptions()
    streaming: bool = False  # hear no more of the future than a live stream would


def load_recognizer(options: ModelOptions | None = None, word_times: bool = True) -> Recognizer:
    """Our Conformer, an ONNX transducer, Parakeet TDT, Whisper or wav2vec2. Whisper is faster without `word_times`."""
    options = options or ModelOptions()
    folder = Path(options.model)
    if _is_trained(folder):
        from tsasr.recognizers.conformer import Conformer

        return Conformer(options)
    if any(folder.glob("anchor*.onnx")):
        from tsasr.recognizers.exported import Exported

        return Exported(options)
    if _is_onnx(folder):
        from tsasr.recognizers.sherpa import Sherpa

        return Sherpa(options)
    if options.streaming:
        cause = "cannot stream without an anchor; --model must be a folder from 'tsasr train' or in ONNX"
        raise InputError(f"{options.model}: {cause}")
    from tsasr.recognizers.pretrained import Pretrained

    source = Pretrained(options)
    if source.kind == "parakeet_tdt":
        from tsasr.recognizers.parakeet import Parakeet

        return Parakeet(source, options.search)
    if options.search.chosen != "greedy":
        raise InputError(f"{options.model}: is not a transducer, so it takes no --search, --phrases or --lm")
    if source.kind == "whisper":
        from tsasr.recognizers.whisper import Whisper

        return Whisper(source, word_times)
    from tsasr.recognizers.ctc import Ctc

    return Ctc(source)


def load_for_stream(options: ModelOptions, has_anchor: bool) -> Recognizer:
    """With an anchor a pretrained model streams too, from pause to pause."""
    folder = Path(options.model)
    return load_recognizer(replace(options, streaming=not has_anchor or _is_trained(folder) or _is_onnx(folder)))


def _is_trained(folder: Path) -> bool:
    config = folder / "config.json"
    return (folder / RUN_RECORD).is_file() or (config.is_file() and OUR_FORMAT.encode() in config.read_bytes())


def _is_onnx(folder: Path) -> bool:
    return any(folder.glob("joiner*.onnx")) or (folder / "tokens.txt").is_file()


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
