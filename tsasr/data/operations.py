"""`tsasr data subset`, `split`, `combine` and `import-rttm`."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gss.errors import InputError, log
from gss.io.files import StrPath
from gss.io.kaldi import read_table
from gss.io.manifests import recording_entry
from gss.io.records import Recording, Segment, by_recording, channels_in
from gss.io.rttm import read_rttms, write_rttm
from gss.split import share
from tsasr.data.directory import Directory, check_new, new_folder


@dataclass(frozen=True)
class Selection:
    """Applied in this order. Each file lists keys in its first column."""

    utterances: Path | None = None
    speakers: Path | None = None
    recordings: Path | None = None
    min_duration: float = 0.0
    max_duration: float | None = None
    seed: int | None = None  # with one, the next two draw at random instead of taking the first
    per_speaker: int | None = None
    count: int | None = None
    invert: bool = False


def subset(source: StrPath, out: StrPath, selection: Selection, force: bool = False) -> Directory:
    with new_folder(out, [source], force) as draft:
        whole = Directory.read(source)
        longest = math.inf if selection.max_duration is None else selection.max_duration
        chosen = [segment for segment in whole.segments if selection.min_duration <= segment.duration <= longest]
        lists = {"id": selection.utterances, "speaker": selection.speakers, "recording": selection.recordings}
        for field, path in lists.items():
            if path:
                wanted, known = read_table(path), whole.keys(field)
                for key, (_, place) in wanted.items():
                    if key not in known:
                        raise InputError(f"{place}: {key} is not in {source}")
                chosen = [segment for segment in chosen if getattr(segment, field) in wanted]
        if selection.seed is not None:
            random.Random(selection.seed).shuffle(chosen)
        taken: Counter[str] = Counter()
        kept: set[str] = set()
        for segment in chosen:
            if taken[segment.speaker] != selection.per_speaker and len(kept) != selection.count:
                taken[segment.speaker] += 1
                kept.add(segment.id)
        if selection.count and len(kept) < selection.count:
            raise InputError(f"{source}: has {len(kept)} such utterances, not {selection.count}")
        part = whole.only(segment for segment in whole.segments if (segment.id in kept) != selection.invert)
        if not part.segments:
            raise InputError(f"{source}: no utterance is left")
        part.write(draft)
    return part


def split(count: int, source: StrPath, out: StrPath, by: str = "utterance", force: bool = False) -> list[Path]:
    """Write OUT/1 to OUT/COUNT, about equal in seconds, keeping each 'utterance', 'speaker' or 'recording' whole."""
    out = Path(out)
    check_new(out, [source], force)
    if (out / str(count + 1)).exists():
        raise InputError(f"{out}: holds a split into more parts, which would be mixed with this one; remove it first")
    whole = Directory.read(source)
    groups = defaultdict(list)
    for segment in whole.segments:
        groups[getattr(segment, "id" if by == "utterance" else by)].append(segment)
    if len(groups) < count:
        raise InputError(f"{source}: has {len(groups)} {by}(s), too few for {count} parts")
    sizes = [sum(segment.duration for segment in group) for group in groups.values()]
    folders = [out / str(number) for number in range(1, count + 1)]
    for folder, segments in zip(folders, share(list(groups.values()), sizes, count), strict=True):
        with new_folder(folder, [source], force) as draft:
            whole.only(segments).write(draft)
    return folders


def combine(sources: Sequence[StrPath], out: StrPath, force: bool = False) -> Directory:
    """What two directories both hold is kept once, and must be the same in both."""
    with new_folder(out, sources, force) as draft:
        parts = [Directory.read(source) for source in sources]
        recordings: dict[str, Recording] = {}
        segments: dict[str, Segment] = {}
        for part in parts:
            for recording in part.recordings.values():
                if _identity(first := recordings.setdefault(recording.id, recording)) != _identity(recording):
                    raise InputError(f"{recording.place}: recording {recording.id} is other audio at {first.place}")
            for segment in part.segments:
                if (other := segments.setdefault(segment.id, segment)) != segment:
                    raise InputError(f"{segment.place}: utterance {segment.id} differs from that at {other.place}")

        whole = Directory(recordings, list(segments.values()))
        for name in sorted({name for part in parts for name in part.tables}):
            if lacking := [source for source, part in zip(sources, parts, strict=True) if name not in part.tables]:
                log.warning(f"{lacking[0]}: has no {name}, so the result has none")
                continue
            table = whole.tables[name] = {}
            for key, (value, place) in (row for part in parts for row in part.tables[name].items()):
                if table.setdefault(key, (value, place))[0] != value:
                    raise InputError(f"{place}: {key} has another value at {table[key][1]}")
        whole.write(draft)
    return whole


def import_rttm(
    source: StrPath, rttms: Sequence[StrPath], out: StrPath, crop: bool = False, force: bool = False
) -> Directory:
    """A turn is on the channels of its recording's segments in `source`. Turns of other recordings are left out."""
    with new_folder(out, [source], force) as draft:
        whole = Directory.read(source)
        true, turns = by_recording(whole.segments), read_rttms(rttms)
        if turns and not any(turn.recording in whole.recordings for turn in turns):
            raise InputError(f"{turns[0].place}: neither {turns[0].recording} nor any other recording is in {source}")
        segments = []
        for name, group in by_recording(turns).items():
            if name in whole.recordings:
                own, first, last = true.get(name, []), 0.0, recording_entry(whole.recordings[name])["duration"]
                if crop and own:
                    first, last = min(s.start for s in own), max(s.end for s in own)
                channels = channels_in(own)
                cut = (replace(t, start=max(t.start, first), end=min(t.end, last), channels=channels) for t in group)
                segments += [turn for turn in cut if turn.duration > 0]
        result = Directory(whole.recordings, segments)
        result.write(draft)
        write_rttm(draft / "turns.rttm", segments)
    return result


def _identity(recording: Recording) -> object:
    return [path.absolute() for path in recording.paths] or recording.manifest
