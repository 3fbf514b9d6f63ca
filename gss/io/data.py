"""A data directory, in Lhotse's form or Kaldi's."""

from pathlib import Path

from gss.errors import InputError
from gss.io.files import StrPath, format_of
from gss.io.kaldi import read_kaldi
from gss.io.manifests import parse_recording, parse_supervision, read_cuts, read_json
from gss.io.records import Data, Recording


def read_data(path: StrPath, one_segment_each: bool = False) -> Data:
    """Read a data directory or a manifest of cuts. With `one_segment_each`, every cut stands for one segment."""
    path = Path(path)
    if not path.is_dir():
        return read_cuts(path, one_segment_each)
    found = {
        name: file
        for name in ("cuts", "recordings", "supervisions")
        for file in (path / f"{name}.jsonl", path / f"{name}.jsonl.gz")
        if file.exists()
    }
    if "recordings" in found and "supervisions" in found:
        recordings: dict[str, Recording] = {}
        for recording in read_json(found["recordings"], parse_recording, "Lhotse recording"):
            if (first := recordings.setdefault(recording.id, recording)) is not recording:
                raise InputError(f"{recording.place}: {recording.id} is there already, at {first.place}")
        segments = list(read_json(found["supervisions"], parse_supervision, "Lhotse supervision"))
        for segment in segments:
            if segment.recording not in recordings:
                raise InputError(f"{segment.place}: recording {segment.recording} is not in {found['recordings']}")
        return Data(recordings, segments)
    if "cuts" in found:
        return read_cuts(found["cuts"])
    if (path / "wav.scp").exists():
        return read_kaldi(path)
    raise InputError(
        f"{path}: not a data directory. It needs recordings.jsonl.gz and supervisions.jsonl.gz, "
        "or cuts.jsonl.gz, or Kaldi's wav.scp"
    )


def is_data(path: Path) -> bool:
    """Whether `read_data` is the reader for this path."""
    return path.is_dir() or format_of(path) == ".jsonl"
