"""`gss utils split`: segments shared among jobs, so that no two jobs repeat a window."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gss.io.data import read_data
from gss.io.files import StrPath, is_zipped
from gss.io.manifests import cut_entry, parse_cut, read_json, recording_entry, write_manifest
from gss.io.records import Segment
from gss.settings import Settings
from gss.windows import Span, parts

Cut = tuple[Segment, dict[str, Any]]


def split(count: int, manifest: StrPath, out_dir: StrPath) -> list[Path]:
    """Write NAME.1.jsonl.gz and so on, about equal in seconds of speech. Jobs beyond the windows are empty."""
    manifest = Path(manifest)
    if manifest.is_dir():
        data = read_data(manifest)
        recordings = {name: recording_entry(recording) for name, recording in data.recordings.items()}
        cuts = [(segment, cut_entry(segment, recordings[segment.recording])) for segment in data.segments]
        stem, suffix = "cuts", ".jsonl.gz"
    else:
        cuts = list(read_json(manifest, lambda e, place: (parse_cut(e, place, True)[1][0], e), "Lhotse cut"))
        suffix = "".join(manifest.suffixes[-2:]) if is_zipped(manifest) else manifest.suffix
        stem = manifest.name.removesuffix(suffix)

    groups = list(_groups(cuts))
    jobs = share(groups, [sum(segment.duration for segment, _ in group) for group in groups], count)
    paths = [Path(out_dir, f"{stem}.{number}{suffix}") for number in range(1, count + 1)]
    for path, job in zip(paths, jobs, strict=True):
        write_manifest(path, (entry for _, entry in job))
    return paths


def share[T](groups: Sequence[list[T]], sizes: Sequence[float], count: int) -> list[list[T]]:
    """Whole groups, in order, as `count` lists of about equal size."""
    jobs: list[list[T]] = [[] for _ in range(count)]
    job, filled, left = 0, 0.0, sum(sizes)
    for index, (group, size) in enumerate(zip(groups, sizes, strict=True)):
        is_full = filled + size / 2 > (filled + left) / (count - job)
        if jobs[job] and job + 1 < count and (is_full or len(groups) - index < count - job):
            job, filled = job + 1, 0.0
        jobs[job] += group
        filled, left = filled + size, left - size
    return jobs


def _groups(cuts: list[Cut]) -> Iterator[list[Cut]]:
    """The cuts of each window of the default grid, or of each run of windows that a long segment ties together."""
    settings, placed = Settings(), []
    for segment, entry in cuts:
        rate = entry["recording"]["sampling_rate"]
        stop = min(round(segment.end * rate), entry["recording"]["num_samples"])
        cells = [cell for cell, _ in parts(Span(min(round(segment.start * rate), stop), stop, "", ()), rate, settings)]
        placed.append(((segment.recording, cells[0]), (segment.recording, cells[-1]), (segment, entry)))
    group: list[Cut] = []
    reach: tuple[str, tuple[int, ...]] = ("", ())
    for first, last, cut in sorted(placed, key=lambda item: (item[0], item[2][0].start)):
        if group and first > reach:
            yield group
            group = []
        group.append(cut)
        reach = max(reach, last)
    if group:
        yield group
