"""Lhotse manifests, read as plain JSON: that names the line of a mistake, and spares importing torch."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gss.errors import InputError
from gss.io.audio import Audio
from gss.io.files import StrPath, format_of, parse_seconds, read_lines, read_text, write_atomically
from gss.io.records import Data, Recording, Segment

Entry = dict[str, Any]

_SEGMENT_FIELDS = {"id", "recording_id", "start", "duration", "channel", "text", "speaker"}


def read_json[T](path: StrPath, parse: Callable[[Entry, str], T], kind: str) -> Iterator[T]:
    """`parse(entry, place)` for each object of a JSON list, or of a file of JSON lines."""
    if format_of(path) == ".json":
        try:
            entries = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: not JSON: {error.msg}") from None
        if not isinstance(entries, list):
            raise InputError(f"{path}: expected a JSON list, with one {kind} per entry")
        found: Iterable[tuple[str, Any]] = ((f"{path}: entry {n}", entry) for n, entry in enumerate(entries, 1))
    else:
        found = ((place, _parse_line(line, place)) for place, line in read_lines(path))
    for place, entry in found:
        try:
            yield parse(entry, place)
        except KeyError as error:
            raise InputError(f"{place}: not a {kind}: it has no {error}") from None
        except (TypeError, AttributeError) as error:
            raise InputError(f"{place}: not a {kind}: {error}") from None


def _parse_line(line: str, place: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: not JSON: {error.msg}") from None


def write_manifest(path: StrPath, entries: Iterable[Entry]) -> None:
    """As JSON lines, or as one list if the name ends in .json or .json.gz."""
    lines = [json.dumps(entry, ensure_ascii=False) for entry in entries]
    as_list = format_of(path) == ".json"
    write_atomically(path, "[\n" + ",\n".join(lines) + "\n]\n" if as_list else "".join(f"{line}\n" for line in lines))


def parse_recording(entry: Entry, place: str) -> Recording:
    kinds = {source["type"] for source in entry["sources"]}
    if not kinds or not all(source["channels"] for source in entry["sources"]):
        raise InputError(f"{place}: recording {entry['id']} lists no audio")
    if "command" in kinds:
        raise InputError(f"{place}: the audio comes from a shell command, which is not run; save it to a file")
    plain = kinds == {"file"} and not entry.get("transforms")
    return Recording(entry["id"], tuple(Path(source["source"]) for source in entry["sources"] if plain), entry, place)


def parse_supervision(entry: Entry, place: str, offset: float = 0.0) -> Segment:
    if not isinstance(entry["start"], int | float):
        raise InputError(f"{place}: the start is {json.dumps(entry['start'])}, not a number such as 1.25")
    start = parse_seconds(round(offset + entry["start"], 8), "start", place)
    end = round(start + parse_seconds(entry["duration"], "duration", place), 8)
    extra = {key: value for key, value in entry.items() if key not in _SEGMENT_FIELDS}
    speaker = entry.get("speaker")
    name = "" if speaker is None else str(speaker)
    return Segment(
        entry["recording_id"], name, start, end, entry["id"], entry.get("text"), _channels(entry), place, extra
    )


def _channels(entry: Entry) -> tuple[int, ...]:
    channel = entry.get("channel", 0)
    return tuple(channel) if isinstance(channel, list) else (channel,)


def parse_cut(entry: Entry, place: str, one_segment: bool = False) -> tuple[Recording, list[Segment]]:
    """A cut's recording and supervisions; with `one_segment`, the cut itself as the only segment."""
    if entry["type"] not in ("MonoCut", "MultiCut"):
        raise InputError(f"{place}: expected a MonoCut or a MultiCut, found a {entry['type']}")
    recording = parse_recording(entry["recording"], place)
    start = parse_seconds(entry["start"], "start", place)
    supervisions = entry.get("supervisions", [])
    if one_segment:
        if not supervisions:
            raise InputError(f"{place}: cut {entry['id']} has no supervision to name its speaker")
        # Overlapping turns may have been kept: the cut's own is the one that fits it.
        own = min(supervisions, key=lambda s: abs(s["start"]) + abs(s["duration"] - entry["duration"]))
        if len(supervisions) > 1 and abs(own["start"]) + abs(own["duration"] - entry["duration"]) > 0.1:
            raise InputError(f"{place}: cut {entry['id']} is not one segment; use 'lhotse cut trim-to-supervisions'")
        supervisions = [{**own, "start": 0, "duration": entry["duration"], "channel": entry.get("channel", 0)}]
    return recording, [replace(parse_supervision(s, place, start), recording=recording.id) for s in supervisions]


def read_cuts(path: StrPath, one_segment_each: bool = False) -> Data:
    data = Data({}, [])
    for recording, segments in read_json(path, lambda e, p: parse_cut(e, p, one_segment_each), "Lhotse cut"):
        data.recordings.setdefault(recording.id, recording)
        data.segments.extend(segments)
    return data


def file_entry(name: str, path: Path, rate: int, length: int, width: int = 1) -> Entry:
    """A Lhotse recording that is one file."""
    return _recording_entry(name, [(path, list(range(width)))], rate, length)


def recording_entry(recording: Recording) -> Entry:
    if recording.manifest is not None:
        return recording.manifest
    audio = Audio(recording)
    numbers = iter(audio.channels)
    files = [
        (path, [next(numbers) for source in audio.sources if source.name == str(path) for _ in range(source.width)])
        for path in recording.paths
    ]
    return _recording_entry(recording.id, files, audio.rate, audio.length)


def _recording_entry(name: str, files: list[tuple[Path, list[int]]], rate: int, length: int) -> Entry:
    return {
        "id": name,
        "sources": [{"type": "file", "channels": channels, "source": str(path.absolute())} for path, channels in files],
        "sampling_rate": rate,
        "num_samples": length,
        "duration": length / rate,
        "channel_ids": [channel for _, channels in files for channel in channels],
    }


def channels_of(recording: Entry) -> tuple[int, ...]:
    return tuple(channel for source in recording["sources"] for channel in source["channels"])


def supervision_entry(segment: Segment) -> Entry:
    channels = list(segment.channels or (0,))
    entry = {
        "id": segment.id,
        "recording_id": segment.recording,
        "start": segment.start,
        "duration": segment.duration,
        "channel": channels if len(channels) > 1 else channels[0],
        "text": segment.text,
        "speaker": segment.speaker or None,
    }
    return {key: value for key, value in entry.items() if value is not None} | segment.extra


def cut_entry(segment: Segment, recording: Entry) -> Entry:
    """A Lhotse cut that holds just this segment."""
    channels = segment.channels or channels_of(recording)
    supervision = supervision_entry(replace(segment, start=0.0, end=segment.duration, channels=channels))
    return {
        "id": segment.id,
        "start": segment.start,
        "duration": segment.duration,
        "channel": supervision["channel"],
        "supervisions": [supervision],
        "recording": recording,
        "type": "MultiCut" if len(channels) > 1 else "MonoCut",
    }
