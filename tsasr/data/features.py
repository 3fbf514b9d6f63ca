"""Kaldi's archives, through kaldiio. Left to itself it would run commands and unpickle, so it sees only Kaldi's own."""

import re
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import kaldiio
import numpy as np

from gss.errors import InputError
from gss.io.kaldi import find_file

_ENTRY = re.compile(r"(?P<path>.+?)(?::(?P<offset>\d+))?(?P<range>\[[\d:,]*\])?")
_OPENINGS = (b"\0B", b"RIFF", b"fLaC", b"[")


def _parse(entry: str, place: str) -> re.Match[str]:
    parts = _ENTRY.fullmatch(entry)
    if not parts or parts["path"].strip().endswith("|") or parts["path"].startswith("|"):
        raise InputError(f"{place}: expected 'KEY ARCHIVE:OFFSET'; a command here is never run")
    return parts


def absolute_entry(entry: str, place: str, folder: Path) -> str:
    """The value of an scp line, so that it holds in any folder."""
    name = _parse(entry, place)["path"]
    path = None if name.startswith("/") else find_file(name, folder)
    return f"{path.absolute()}{entry[len(name) :]}" if path else entry


def load_entry(entry: str, place: str) -> Any:
    """The matrix or vector that an scp line points to, or the rate and samples of audio."""
    parts = _parse(entry, place)
    try:
        with open(parts["path"], "rb") as file:
            file.seek(int(parts["offset"] or 0))
            if file.read(8).lstrip(b" ").startswith(_OPENINGS):
                return kaldiio.load_mat(entry)
    except OSError as error:
        raise InputError(f"{place}: {parts['path']}: {error.strerror}") from None
    except AssertionError, EOFError, MemoryError, RuntimeError, ValueError, struct.error:
        pass
    raise InputError(f"{place}: {entry} is damaged, or does not point at a Kaldi matrix")


def write_archive(path: Path, final: Path, matrices: Iterable[tuple[str, np.ndarray]]) -> dict[str, str]:
    """Write an archive that will be moved to `final`, and return its scp."""
    entries = {}
    with path.open("wb") as file:
        for key, matrix in matrices:
            entries[key] = f"{final}:{file.tell() + len(key.encode()) + 1}"
            kaldiio.save_ark(file, {key: matrix})
    return entries
