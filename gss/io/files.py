"""Text in, and atomic files out."""

import gzip
import math
import os
import re
import secrets
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gss.errors import InputError

StrPath = str | os.PathLike[str]


def as_paths(given: StrPath | Sequence[StrPath]) -> tuple[Path, ...]:
    return tuple(map(Path, [given] if isinstance(given, str | os.PathLike) else given))


def is_zipped(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".gz"


def format_of(path: StrPath) -> str:
    """The suffix in lower case, after taking off .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_text(path: StrPath) -> str:
    """The whole of a UTF-8 file, which is unzipped if its name ends in .gz."""
    try:
        data = Path(path).read_bytes()
        return (gzip.decompress(data) if is_zipped(path) else data).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_lines(path: StrPath) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, stripped, after its place as 'FILE:LINE'."""
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        # Joining files with `cat` leaves their byte-order marks at the start of a line.
        if line := line.lstrip("\ufeff").strip():
            if "\0" in line:
                raise InputError(f"{path}:{number}: not UTF-8 text; save it as UTF-8")
            yield f"{path}:{number}", line


def parse_seconds(value: str | float, what: str, place: str) -> float:
    """A time that is finite and not negative."""
    try:
        seconds = float(value)
    except TypeError, ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise InputError(f"{place}: the {what} is {value!r}, not a number of seconds such as 1.25")
    if seconds < 0:
        raise InputError(f"{place}: the {what} is negative ({value})")
    return seconds


def parse_span(start: str | float, end: str | float, place: str) -> tuple[float, float]:
    """Two times, in order."""
    span = parse_seconds(start, "start", place), parse_seconds(end, "end", place)
    if span[1] < span[0]:
        raise InputError(f"{place}: the end ({end}) is before the start ({start})")
    return span


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Leave either the old file or the whole new one, zipped if its name ends in .gz."""
    path = Path(path)
    data = content.encode() if isinstance(content, str) else content
    if is_zipped(path):
        data = gzip.compress(data, compresslevel=3, mtime=0)
    if path.is_char_device() or path.is_fifo() or path.parent in (Path("/dev"), Path("/dev/fd")):
        with path.open("ab") as stream:  # /dev/stdout must be written to, not replaced
            stream.write(data)
    else:
        make_atomically(path, lambda draft: draft.write_bytes(data))


def link_atomically(path: Path, target: str) -> None:
    make_atomically(path, lambda draft: draft.symlink_to(target))


def make_atomically(path: Path, make: Callable[[Path], object]) -> None:
    """Have `make` write a draft, which then takes the path's place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        make(draft)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
