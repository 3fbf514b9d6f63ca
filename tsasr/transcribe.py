"""`tsasr transcribe`: the words in audio files or in the utterances of a data directory."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from gss.command import progress
from gss.io.audio import DURATION_TOLERANCE
from gss.io.files import StrPath
from gss.io.records import Recording, Segment
from tsasr.data.clips import open_clips, utterances_in
from tsasr.data.utterance import Utterance
from tsasr.recognizers import RATE, ModelOptions, Recognizer, Word, load_recognizer
from tsasr.recognizers.base import join_pieces
from tsasr.recognizers.batching import WHOLE_SECONDS, Clip, Progress, recognize_all
from tsasr.stream import Stream


def transcribe(
    inputs: Sequence[StrPath],
    model: ModelOptions | Recognizer | None = None,
    channels: Sequence[int] | None = None,
    word_times: bool = True,
    duration_tolerance: float = DURATION_TOLERANCE,
) -> Iterator[Utterance]:
    """Transcribe the mean of the channels, in the order given. Every input is checked before the model is loaded."""
    pairs = [pair for path in inputs for pair in utterances_in(Path(path))]
    return transcribe_segments(pairs, model, channels, word_times, duration_tolerance)


def transcribe_segments(
    pairs: Sequence[tuple[Recording, Segment]],
    model: ModelOptions | Recognizer | None = None,
    channels: Sequence[int] | None = None,
    word_times: bool = True,
    duration_tolerance: float = DURATION_TOLERANCE,
) -> Iterator[Utterance]:
    opened = open_clips(pairs, channels, duration_tolerance)
    if not opened:
        return
    segments, clips = zip(*opened, strict=True)
    recognizer = load_recognizer(model, word_times) if isinstance(model, ModelOptions | None) else model
    with progress("decoding", sum(clip.length for clip in clips) / RATE) as advance:
        for segment, words in zip(segments, _recognize(recognizer, clips, advance), strict=True):
            yield Utterance.of(segment, words)


def _recognize(recognizer: Recognizer, clips: Sequence[Clip], advance: Progress) -> Iterator[list[Word]]:
    """A streaming model hears long audio as one stream, and needs no cuts."""
    streams, block = getattr(recognizer, "is_streaming", False), round(WHOLE_SECONDS * RATE)
    for is_stream, group in groupby(clips, lambda clip: streams and clip.length > block):
        if not is_stream:
            yield from recognize_all(recognizer, group, advance)
            continue
        for clip in group:
            stream, pieces = Stream(recognizer), []
            for start in range(0, clip.length, block):
                pieces += stream.push(samples := clip.read(start, min(start + block, clip.length)))
                advance(len(samples) / RATE)
            yield join_pieces(pieces + stream.finish())
