"""The names of separated segments: REC/REC-SPK-START_END.flac, in centiseconds."""

import re
from collections.abc import Callable
from pathlib import Path

from gss.errors import InputError
from gss.io.records import Segment

MAX_NAME_BYTES = 255


def segment_name(segment: Segment, to_int: Callable[[float], int] = round) -> str:
    return f"{segment.recording}-{segment.speaker}-{to_int(100 * segment.start):06d}_{to_int(100 * segment.end):06d}"


def segment_path(segment: Segment, to_int: Callable[[float], int] = round) -> Path:
    """A relative path that stays inside the output folder, whatever the names hold."""
    folder, file = escape_name(segment.recording), f"{escape_name(segment_name(segment, to_int))}.flac"
    if len(file.encode()) > MAX_NAME_BYTES:
        raise InputError(f"{segment.place}: the names of the recording and the speaker are too long for a file name")
    return Path(folder, file)


def escape_name(name: str) -> str:
    """As one part of a path."""
    return re.sub(r"^\.|[/\\%\x00-\x1f]", lambda match: f"%{ord(match[0]):02X}", name)
