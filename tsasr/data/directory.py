"""A whole data directory: its manifests, and tables such as spk2age and feats.scp beside them."""

import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from gss.errors import InputError
from gss.io.data import read_data
from gss.io.files import StrPath
from gss.io.kaldi import Table, find_file, read_table, write_table
from gss.io.manifests import channels_of, recording_entry, supervision_entry, write_manifest
from gss.io.records import Data, Recording, Segment
from tsasr.data.features import absolute_entry

DERIVED = frozenset({"utt2spk", "spk2utt", "utt2dur", "reco2dur"})  # these follow from the manifests
ARCHIVES = {"feats.scp": "id", "vad.scp": "id", "cmvn.scp": "speaker"}
_KEYS = {"utt": "id", "spk": "speaker", "reco": "recording"}
_CORE = re.compile(r"wav\.scp|segments|text|(cuts|recordings|supervisions)\.jsonl(\.gz)?")


def key_field(name: str) -> str | None:
    """The field of a segment that this file is keyed by, if it is a table."""
    prefix = re.fullmatch(r"(utt|spk|reco)2\w+", name)
    return _KEYS[prefix[1]] if prefix else ARCHIVES.get(name)


@dataclass(frozen=True)
class Directory:
    recordings: dict[str, Recording]
    segments: list[Segment]
    tables: dict[str, Table] = field(default_factory=dict)

    @classmethod
    def read(cls, path: StrPath, data: Data | None = None) -> Directory:
        """In Lhotse's form or Kaldi's. `data` is its recordings and segments, if they have been read."""
        path = Path(path)
        data = data or read_data(path)
        first: dict[str, Segment] = {}
        for segment in data.segments:
            if first.setdefault(segment.id, segment) is not segment:
                raise InputError(f"{segment.place}: {segment.id} is there already, at {first[segment.id].place}")
        files = sorted(path.iterdir()) if path.is_dir() else []
        tables = {f.name: read_table(f) for f in files if key_field(f.name) and f.name not in DERIVED and f.is_file()}
        for name in tables.keys() & ARCHIVES.keys():
            tables[name] = {key: (absolute_entry(*row, path), row[1]) for key, row in tables[name].items()}
        for key, (value, place) in tables.get("utt2anchor", {}).items():
            if value and (audio := find_file(value, path)) and audio.is_file():
                tables["utt2anchor"][key] = str(audio.absolute()), place
        return cls(data.recordings, data.segments, tables)

    def keys(self, name: str) -> dict[str, None]:
        """The segments' IDs, speakers or recordings, in order."""
        return dict.fromkeys(getattr(segment, name) for segment in self.segments)

    def only(self, segments: Iterable[Segment]) -> Directory:
        """With just these segments, and the recordings and rows that they use."""
        part = Directory({}, list(segments))
        part.recordings.update({key: self.recordings[key] for key in part.keys("recording")})
        for name, table in self.tables.items():
            part.tables[name] = {key: table[key] for key in part.keys(key_field(name) or "") if key in table}
        return part

    def write(self, folder: Path) -> None:
        entries = {name: recording_entry(recording) for name, recording in self.recordings.items()}
        write_manifest(folder / "recordings.jsonl.gz", entries.values())
        # Lhotse has no word for all the channels.
        segments = (s if s.channels else replace(s, channels=channels_of(entries[s.recording])) for s in self.segments)
        write_manifest(folder / "supervisions.jsonl.gz", map(supervision_entry, segments))
        for name, table in self.tables.items():
            write_table(folder / name, {key: value for key, (value, _) in table.items()})


def check_new(out: Path, inputs: Sequence[StrPath], force: bool) -> None:
    if out.exists() and any(Path(path).exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out}: is an input too, and would be lost")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is not a folder")
    if out.exists() and any(out.iterdir()) and not force:
        raise InputError(f"{out}: is not empty; give a new folder, or --force to replace the data in it")


@contextmanager
def new_folder(out: StrPath, inputs: Sequence[StrPath] = (), force: bool = False) -> Iterator[Path]:
    """A draft that becomes `out` if the block succeeds. With `force`, its files replace the data that is there."""
    out = Path(out).resolve()
    check_new(out, inputs, force)
    draft = out.with_name(f".{secrets.token_hex(8)}.tmp")
    draft.mkdir(parents=True)
    try:
        yield draft
        if not out.exists():
            draft.rename(out)
            return
        for old in out.iterdir():
            if old.is_file() and (key_field(old.name) or _CORE.fullmatch(old.name)):
                old.unlink()
        for new in [path for path in draft.rglob("*") if path.is_file()]:
            (out / new.relative_to(draft)).parent.mkdir(parents=True, exist_ok=True)
            new.replace(out / new.relative_to(draft))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
