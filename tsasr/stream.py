"""Recognition while the audio arrives."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import soundfile
import soxr

from gss.errors import InputError
from gss.io.audio import finite
from gss.io.files import StrPath
from tsasr.data.anchors import Anchor
from tsasr.recognizers.anchored import Anchored
from tsasr.recognizers.base import RATE, ModelOptions, Recognizer, Word, load_for_stream
from tsasr.recognizers.listeners import AnchoredListener

BLOCK = 2**16  # bytes read at once, at most
OTHER_FORMATS = (b"fLaC", b"OggS", b"ID3", b"FORM", b"NIST", b"RF64", b"\x1aE\xdf\xa3")


class Stream:
    """Takes audio in pieces of any size, in constant memory, and gives pieces of text that never change.

    A piece that starts a word starts with a space. Several streams can share a recogniser.
    """

    def __init__(
        self,
        model: ModelOptions | Recognizer,
        rate: int = RATE,
        *,
        anchor: Anchor | None = None,
        extractor: StrPath | None = None,
    ) -> None:
        recognizer: Any = load_for_stream(model, anchor is not None) if isinstance(model, ModelOptions) else model
        self._listener: Any
        if anchor is not None:
            device = model.device if isinstance(model, ModelOptions) else "auto"
            self._listener = AnchoredListener(Anchored(recognizer, extractor, device), anchor)
        elif extractor:
            raise InputError("--extractor needs an anchor")
        elif getattr(recognizer, "is_streaming", False):
            self._listener = recognizer.listen()
        else:
            raise InputError("this recogniser does not stream; load it with ModelOptions(..., streaming=True)")
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1)

    def push(self, samples: np.ndarray) -> list[Word]:
        """The text that is newly certain after these mono samples, which are floats within [-1, 1] or 16-bit."""
        samples = np.asarray(samples)
        if samples.ndim != 1 or (samples.dtype.kind != "f" and samples.dtype != np.int16):
            raise InputError(f"a stream takes one channel of floats or int16, not {samples.dtype} {samples.shape}")
        return self._hear(finite(samples / 2**15 if samples.dtype == np.int16 else samples), is_last=False)

    def finish(self) -> list[Word]:
        """The rest of the text."""
        pieces = self._hear(np.zeros(0), is_last=True) + self._listener.finish()
        self._listener = None
        return list(pieces)

    def _hear(self, samples: np.ndarray, is_last: bool) -> list[Word]:
        if self._listener is None:
            raise InputError("this stream has finished; start another")
        samples = samples.astype(np.float32)
        return list(
            self._listener.push(self._resampler.resample_chunk(samples, is_last) if self._resampler else samples)
        )


def transcribe_pipe(
    pipe: io.BufferedReader,
    model: ModelOptions | Recognizer,
    rate: int = RATE,
    *,
    anchor: Anchor | None = None,
    extractor: StrPath | None = None,
) -> Iterator[Word]:
    """Pieces of text for a 16-bit WAV stream, or for bare little-endian 16-bit mono samples at `rate`."""
    held, channels = pipe.read(4), 1
    if held == b"RIFF":
        held, (rate, channels) = b"", _read_wav_header(pipe)
    elif held.startswith(OTHER_FORMATS):
        raise InputError("standard input: is neither WAV nor bare samples; convert it, or give the file's name")
    stream = Stream(model, rate, anchor=anchor, extractor=extractor)
    while True:
        whole = len(held) - len(held) % (2 * channels)
        yield from stream.push(np.frombuffer(held[:whole], "<i2").reshape(-1, channels).mean(1) / 2**15)
        if not (more := pipe.read1(BLOCK)):
            break
        held = held[whole:] + more
    yield from stream.finish()


def _read_wav_header(pipe: io.BufferedReader) -> tuple[int, int]:
    """The rate and the channels, reading from after RIFF up to the samples. The lengths in a live header are false."""
    header = pipe.read(8)[4:]
    while len(opening := pipe.read(8)) == 8 and opening[:4] != b"data" and len(header) < BLOCK:
        size = int.from_bytes(opening[4:], "little")
        header += opening + pipe.read(min(size + size % 2, BLOCK))
    body = header + opening[:4] + bytes(4)
    with suppress(soundfile.LibsndfileError):
        found = soundfile.info(io.BytesIO(b"RIFF" + len(body).to_bytes(4, "little") + body))
        if found.subtype == "PCM_16" and found.samplerate >= 1000:
            return found.samplerate, found.channels
    raise InputError("standard input: is not a WAV stream of 16-bit PCM; convert it, or give the file's name")
