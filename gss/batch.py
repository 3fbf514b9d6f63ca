"""Separation from files to files: `gss enhance recording` and `gss enhance cuts`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gss.backend import open_backend
from gss.command import progress
from gss.errors import InputError
from gss.io.data import read_data
from gss.io.files import StrPath, as_paths
from gss.io.manifests import cut_entry, file_entry, write_manifest
from gss.io.records import Recording, by_recording
from gss.io.rttm import read_turns, warn_if_assumed
from gss.settings import Settings
from gss.task import FileOptions, Output, Task


def enhance_recording(
    audio: StrPath | Sequence[StrPath],
    rttm: StrPath,
    out_dir: StrPath,
    recording_id: str | None = None,
    settings: Settings | None = None,
    options: FileOptions | None = None,
) -> list[Output]:
    """Write one file per turn of the RTTM. Several audio files are the channels of one recording."""
    paths = as_paths(audio)
    turns = read_turns(rttm, recording_id, paths[0].stem)
    recording = Recording(turns[0].recording, paths)
    task = Task(recording, turns, turns, Path(out_dir), settings or Settings(), options or FileOptions())
    if recording_id is None:
        warn_if_assumed(rttm, recording.id, paths)
    return run_tasks([task])


def enhance_cuts(
    recording_cuts: StrPath,
    segment_cuts: StrPath,
    out_dir: StrPath,
    settings: Settings | None = None,
    options: FileOptions | None = None,
) -> list[Output]:
    """Write one file per segment cut, guided by all the turns of its recording. Either may be a data directory."""
    whole, wanted = read_data(recording_cuts), read_data(segment_cuts, one_segment_each=True)
    turns = by_recording(whole.segments)
    tasks = []
    for name, segments in by_recording(wanted.segments).items():
        if name not in whole.recordings:
            raise InputError(f"{segments[0].place}: recording {name} is not in {recording_cuts}")
        recording, guide = wanted.recordings[name], turns.get(name, [])
        tasks.append(Task(recording, guide, segments, Path(out_dir), settings or Settings(), options or FileOptions()))
    outputs = run_tasks(tasks)
    for task in tasks:
        task.link_truncated_names()
    return outputs


def run_tasks(tasks: Sequence[Task]) -> list[Output]:
    if tasks:
        seconds = sum(task.seconds_to_do for task in tasks)
        with (
            open_backend(tasks[0].xp) as backend,
            progress("separating", seconds) as advance,
        ):
            for task in tasks:
                task.run(backend, advance)
    return [output for task in tasks for output in task.outputs]


def write_enhanced_manifest(path: StrPath, outputs: Iterable[Output]) -> None:
    """Lhotse cuts, one per segment, each with its supervision's ID, speaker and text."""
    entries = []
    for output in outputs:
        given, name = output.segment, output.path.stem
        origin = {"source_recording": given.recording, "source_start": given.start}
        extra = given.extra | {"custom": (given.extra.get("custom") or {}) | origin}
        extra.pop("alignment", None)  # its times count from the start of the source
        segment = replace(given, recording=name, start=0.0, end=output.length / output.rate, channels=(0,), extra=extra)
        entries.append(cut_entry(segment, file_entry(name, output.path, output.rate, output.length)))
    write_manifest(path, entries)
