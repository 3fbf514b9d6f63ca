"""`tsasr transcribe`: the words in audio files or in the utterances of a data directory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from gss.command import progress
from gss.errors import InputError
from gss.io.audio import DURATION_TOLERANCE, Audio
from gss.io.data import is_data, read_data
from gss.io.files import StrPath
from gss.io.records import Recording, Segment
from tsasr.data.utterance import Utterance
from tsasr.recognizers import RATE, ModelOptions, Recognizer, load_recognizer
from tsasr.recognizers.batching import Clip, recognize_all


def transcribe(
    inputs: Sequence[StrPath],
    model: ModelOptions | Recognizer | None = None,
    channels: Sequence[int] | None = None,
    word_times: bool = True,
    duration_tolerance: float = DURATION_TOLERANCE,
) -> Iterator[Utterance]:
    """Transcribe the mean of the channels, in the order given. Every input is checked before the model is loaded."""
    pairs = [pair for path in inputs for pair in _utterances(Path(path))]
    return transcribe_segments(pairs, model, channels, word_times, duration_tolerance)


def transcribe_segments(
    pairs: Sequence[tuple[Recording, Segment]],
    model: ModelOptions | Recognizer | None = None,
    channels: Sequence[int] | None = None,
    word_times: bool = True,
    duration_tolerance: float = DURATION_TOLERANCE,
) -> Iterator[Utterance]:
    open_audio = lru_cache(maxsize=64)(partial(Audio, rate=RATE, tolerance=duration_tolerance))

    def read(recording: Recording, chosen: Sequence[int], offset: int, start: int, stop: int) -> np.ndarray:
        return np.asarray(open_audio(recording).read(offset + start, offset + stop, chosen).mean(0))

    segments: dict[str, Segment] = {}
    clips = []
    for recording, segment in pairs:
        if segment.id in segments:
            raise InputError(f"{segment.place}: has the ID {segment.id}, and so has {segments[segment.id].place}")
        audio = open_audio(recording)
        if segment.start > audio.duration:
            raise InputError(f"{segment.place}: starts after the end of {audio.name} ({audio.duration:.2f} s)")
        segments[segment.id] = replace(segment, end=min(segment.end, audio.duration))
        first, last = round(segment.start * RATE), round(segments[segment.id].end * RATE)
        chosen = audio.check_channels(channels or segment.channels)
        clips.append(Clip(last - first, partial(read, recording, chosen, first)))
    if not clips:
        return

    recognizer = load_recognizer(model, word_times) if isinstance(model, ModelOptions | None) else model
    with progress("decoding", sum(clip.length for clip in clips) / RATE) as advance:
        for segment, words in zip(segments.values(), recognize_all(recognizer, clips, advance), strict=True):
            yield Utterance.of(segment, words)


def _utterances(path: Path) -> list[tuple[Recording, Segment]]:
    if is_data(path):
        data = read_data(path)
        return [(data.recordings[segment.recording], segment) for segment in data.segments]
    name = "_".join(path.stem.split())  # an ID ends at the first space
    return [(Recording(name, (path,)), Segment(name, name, 0.0, np.inf, name, place=str(path)))]
