"""`tsasr data validate`: the first mistake in a data directory, by file and line."""

from collections.abc import Iterable
from pathlib import Path

from gss.errors import InputError
from gss.io.audio import DURATION_TOLERANCE, Audio
from gss.io.files import StrPath
from gss.io.kaldi import Table, read_table
from gss.io.records import Recording, Segment, by_recording
from tsasr.data.anchors import TABLE, parse_anchors
from tsasr.data.clips import open_clips
from tsasr.data.directory import ARCHIVES, Directory, key_field
from tsasr.data.features import load_entry

BLOCK = 1 << 20  # samples
_NAMES = {"id": "utterance", "speaker": "speaker", "recording": "recording"}


def validate(path: StrPath, read_audio: bool = False, duration_tolerance: float = DURATION_TOLERANCE) -> Directory:
    directory = Directory.read(path)
    check(directory, Path(path), read_audio, duration_tolerance)
    return directory


def check(directory: Directory, path: Path, read_audio: bool, tolerance: float) -> None:
    if not directory.segments:
        raise InputError(f"{path}: has no utterances")
    segments = by_recording(directory.segments)
    for name, recording in directory.recordings.items():
        audio = _open(recording, read_audio, tolerance)
        for segment in segments.get(name, []):
            _check_segment(segment, audio, tolerance)
    if any(segment.text is not None for segment in directory.segments):
        for segment in directory.segments:
            if segment.text is None:
                raise InputError(f"{segment.place}: utterance {segment.id} has no text, though others have")

    for name, table in directory.tables.items():
        _check_keys(table, directory, key_field(name) or "", path / name)
        if name in ARCHIVES:
            _check_matrices(table)
    if anchors := parse_anchors(directory.tables.get(TABLE, {}), path):
        pairs = [(directory.recordings[segment.recording], segment) for segment in directory.segments]
        for segment, clip in open_clips(pairs, None, tolerance):
            (anchors[segment.id].read if read_audio else anchors[segment.id].open)(clip, f"utterance {segment.id}")
    if (path / "wav.scp").exists():
        _check_kaldi(directory, path)


def _open(recording: Recording, read_audio: bool, tolerance: float) -> Audio:
    try:
        audio = Audio(recording, tolerance=tolerance)
        for start in range(0, audio.length, BLOCK) if read_audio else ():
            audio.read(start, min(start + BLOCK, audio.length))
    except InputError as error:
        raise InputError(f"{recording.place}: {error}") from None
    if listed := recording.manifest:
        rate, seconds = listed.get("sampling_rate"), listed.get("duration")
        if rate != audio.rate or not isinstance(seconds, int | float) or abs(seconds - audio.duration) > tolerance:
            raise InputError(
                f"{recording.place}: says {seconds} s at {rate} Hz, "
                f"but {audio.name} has {audio.duration:.2f} s at {audio.rate} Hz"
            )
    return audio


def _check_segment(segment: Segment, audio: Audio, tolerance: float) -> None:
    try:
        audio.check_channels(segment.channels)
        if not isinstance(segment.id, str) or segment.id.split() != [segment.id]:
            raise InputError(f"an utterance's ID is one word, not {segment.id!r}")
        if not segment.duration:
            raise InputError(f"utterance {segment.id} has no length")
        if segment.start >= audio.duration or segment.end > audio.duration + tolerance:
            raise InputError(f"{segment.id} ends at {segment.end} s, but {audio.name} has {audio.duration:.2f} s")
    except InputError as error:
        raise InputError(f"{segment.place}: {error}") from None


def _check_keys(table: Table, directory: Directory, field: str, path: Path) -> None:
    used = directory.keys(field)
    known: Iterable[str] = directory.recordings if field == "recording" else used
    for key, (_, place) in table.items():
        if key not in known:
            raise InputError(f"{place}: there is no {_NAMES[field]} {key}")
    for segment in directory.segments:
        if getattr(segment, field) not in table:
            raise InputError(f"{segment.place}: {_NAMES[field]} {getattr(segment, field)} is not in {path}")


def _check_matrices(table: Table) -> None:
    width = None
    for entry, place in table.values():
        shape = getattr(load_entry(entry, place), "shape", ())[1:]
        width = shape if width is None else width
        if shape != width:
            raise InputError(f"{place}: its rows have the shape {shape}, and earlier ones {width}")


def _check_kaldi(directory: Directory, path: Path) -> None:
    for name in ("text", "utt2spk"):
        if (path / name).exists():
            _check_keys(read_table(path / name), directory, "id", path / name)
    if (path / "spk2utt").exists():
        table = read_table(path / "spk2utt")
        listed = {key: (speaker, place) for speaker, (keys, place) in table.items() for key in keys.split()}
        _check_keys(listed, directory, "id", path / "spk2utt")
        for segment in directory.segments:
            if listed[segment.id][0] != segment.speaker:
                raise InputError(f"{listed[segment.id][1]}: utt2spk gives {segment.id} to {segment.speaker}")
