"""Kaldi's data directories and 'KEY value' tables."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from gss.errors import InputError
from gss.io.audio import Audio
from gss.io.files import StrPath, parse_span, read_lines, write_atomically
from gss.io.records import Data, Recording, Segment

Table = dict[str, tuple[str, str]]  # key: (value, FILE:LINE)


def read_table(path: StrPath) -> Table:
    table: Table = {}
    for place, line in read_lines(path):
        key, *rest = line.split(maxsplit=1)
        if key in table:
            raise InputError(f"{place}: {key} is there already, at {table[key][1]}")
        table[key] = ("".join(rest), place)
    return table


def write_table(path: StrPath, rows: Mapping[str, str]) -> None:
    """In Kaldi's order, that of the keys' bytes."""
    write_atomically(path, "".join(f"{key} {rows[key]}".rstrip() + "\n" for key in sorted(rows)))


def find_file(name: str, folder: Path) -> Path | None:
    """Kaldi reads paths from the working directory; corpora ship them relative to the directory or its parent."""
    return next(
        (base / name for base in (Path(), folder, folder.absolute().parent) if os.path.exists(base / name)), None
    )


def find_audio(key: str, value: str, place: str, folder: Path) -> Path:
    """The file that a line of wav.scp names."""
    if not value:
        raise InputError(f"{place}: expected 'RECORDING PATH'")
    if value.endswith("|"):
        raise InputError(
            f"{place}: the audio comes from a shell command, which is not run. "
            "If you trust it, 'tsasr data import-kaldi --run-commands' saves its output"
        )
    if (path := find_file(value, folder)) is None:
        raise InputError(f"{place}: no such file: {value}")
    return path


def read_kaldi(folder: Path, locate: Callable[[str, str, str, Path], Path] = find_audio) -> Data:
    """`wav.scp`, and `segments`, `utt2spk` and `text` where they exist."""
    recordings = {
        key: Recording(key, (locate(key, value, place, folder),), place=place)
        for key, (value, place) in read_table(folder / "wav.scp").items()
    }
    speakers, texts = (read_table(folder / name) if (folder / name).exists() else None for name in ("utt2spk", "text"))
    spans = {}
    if (folder / "segments").exists():
        for key, (value, place) in read_table(folder / "segments").items():
            fields = value.split()
            if len(fields) != 3:
                raise InputError(f"{place}: expected 'UTTERANCE RECORDING START END'")
            if fields[0] not in recordings:
                raise InputError(f"{place}: recording {fields[0]} is not in wav.scp")
            to_the_end = fields[2] in ("-1", "-1.0", "-1.00")
            end = Audio(recordings[fields[0]]).duration if to_the_end else fields[2]
            spans[key] = (fields[0], *parse_span(fields[1], end, place), place)
    else:
        spans = {key: (key, 0.0, Audio(r).duration, r.place) for key, r in recordings.items()}

    segments = []
    for key, (recording, start, end, place) in spans.items():
        if speakers is not None and len(speakers.get(key, ("",))[0].split()) != 1:
            raise InputError(f"{speakers.get(key, ('', folder / 'utt2spk'))[1]}: expected one speaker for {key}")
        speaker, text = speakers[key][0] if speakers else key, texts[key][0] if texts and key in texts else None
        segments.append(Segment(recording, speaker, start, end, key, text, place=place))
    return Data(recordings, segments)
