"""`tsasr diarize`: the turns of audio files, or of the recordings of a data directory."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gss.devices import align
from gss.diarize.spatial import as_segments
from gss.errors import InputError
from gss.io.audio import DURATION_TOLERANCE, Audio
from gss.io.data import is_data, read_data
from gss.io.files import StrPath
from gss.io.records import Recording, Segment, by_recording, channels_in
from gss.io.rttm import recording_name
from gss.split import share
from tsasr.recognizers import RATE
from tsasr.speakers.diarize import Diarizer


def diarize(
    inputs: Sequence[StrPath],
    diarizer: Diarizer | None = None,
    channels: Sequence[int] | None = None,
    recording_id: str | None = None,
    duration_tolerance: float = DURATION_TOLERANCE,
    job: tuple[int, int] = (1, 1),
) -> list[Segment]:
    """Several audio files are the channels of one recording. Job (n, N) does the n-th of N shares of a directory."""
    paths, diarizer = [Path(path) for path in inputs], diarizer or Diarizer()
    if len(paths) > 1 or not is_data(paths[0]):
        name = recording_name(recording_id, paths[0])
        with tempfile.TemporaryDirectory() as scratch:
            audio = Audio(Recording(name, align(paths, Path(scratch), channels)), RATE, math.inf)
            return as_segments(name, diarizer.diarize(audio, channels))

    data = read_data(paths[0])
    if recording_id not in (None, *data.recordings):
        raise InputError(f"{paths[0]}: has no recording {recording_id}")
    if not 1 <= job[0] <= job[1]:
        raise InputError(f"there is no job {job[0]} of {job[1]}")
    names, segments = [recording_id] if recording_id else list(data.recordings), by_recording(data.segments)
    sizes = [Audio(data.recordings[name], tolerance=duration_tolerance).duration for name in names]
    turns = []
    for name in share([[name] for name in names], sizes, job[1])[job[0] - 1]:
        audio = Audio(data.recordings[name], RATE, duration_tolerance)
        turns += as_segments(name, diarizer.diarize(audio, channels or channels_in(segments.get(name, []))))
    return turns
