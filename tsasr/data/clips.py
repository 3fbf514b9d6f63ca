"""Utterances as mono audio at 16 kHz, checked at once and read when needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from gss.errors import InputError, log
from gss.io.audio import DURATION_TOLERANCE, Audio
from gss.io.data import is_data, read_data
from gss.io.records import Recording, Segment
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip


def utterances_in(path: Path) -> list[tuple[Recording, Segment]]:
    """Those of a data directory, or an audio file as one."""
    if is_data(path):
        data = read_data(path)
        return [(data.recordings[segment.recording], segment) for segment in data.segments]
    name = "_".join(path.stem.split())  # an ID ends at the first space
    return [(Recording(name, (path,)), Segment(name, name, 0.0, np.inf, name, place=str(path)))]


def open_clips(
    pairs: Sequence[tuple[Recording, Segment]],
    channels: Sequence[int] | None = None,
    duration_tolerance: float = DURATION_TOLERANCE,
) -> list[tuple[Segment, Clip]]:
    """Each segment, ending with its audio at the latest, and the mean of its channels."""
    open_audio = lru_cache(maxsize=64)(partial(Audio, rate=RATE, tolerance=duration_tolerance))

    def read(recording: Recording, chosen: Sequence[int], offset: int, start: int, stop: int) -> np.ndarray:
        return np.asarray(open_audio(recording).read(offset + start, offset + stop, chosen).mean(0))

    clips: dict[str, tuple[Segment, Clip]] = {}
    for recording, segment in pairs:
        if segment.id in clips:
            raise InputError(f"{segment.place}: has the ID {segment.id}, and so has {clips[segment.id][0].place}")
        audio = open_audio(recording)
        if segment.start > audio.duration:
            raise InputError(f"{segment.place}: starts after the end of {audio.name} ({audio.duration:.2f} s)")
        segment = replace(segment, end=min(segment.end, audio.duration))
        first, last = round(segment.start * RATE), round(segment.end * RATE)
        chosen = audio.check_channels(channels or segment.channels)
        clips[segment.id] = segment, Clip(last - first, partial(read, recording, chosen, first))
    return list(clips.values())


def leave_out(bad: Sequence[Segment], total: int, fault: str) -> None:
    """Leaving out a few utterances is usual. Leaving out most means that something is set wrongly."""
    if bad:
        message = f"{bad[0].place}: {len(bad)} of {total} utterances, first {bad[0].id}, {fault}"
        if 2 * len(bad) > total:
            raise InputError(message)
        log.warning("%s. They are left out", message)
