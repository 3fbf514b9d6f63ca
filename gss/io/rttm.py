"""NIST's RTTM format: who speaks when."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gss.errors import InputError, log
from gss.io.files import StrPath, parse_seconds, read_lines, write_atomically
from gss.io.records import Segment, by_recording

OTHER_TYPES = frozenset(
    "SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P SPKR-INFO".split()
)


def read_rttm(path: StrPath) -> list[Segment]:
    """The SPEAKER lines, sorted by recording and time. The channel column is not used."""
    turns = []
    for place, line in read_lines(path):
        fields = line.split(";;")[0].split()
        if not fields or fields[0].startswith("#") or fields[0].upper() in OTHER_TYPES:
            continue
        if fields[0].upper() != "SPEAKER":
            raise InputError(f"{place}: an RTTM line starts with SPEAKER and a space, not {fields[0][:40]!r}")
        if not 8 <= len(fields) <= 10 or not all(map(_is_number_or_absent, fields[8:])):
            hint = "; names cannot hold spaces" if len(fields) > 8 else ""
            raise InputError(
                f"{place}: expected 'SPEAKER RECORDING CHANNEL START DURATION <NA> <NA> NAME <NA> <NA>', "
                f"found {len(fields)} fields{hint}"
            )
        if fields[7].upper() == "<NA>":
            raise InputError(f"{place}: the speaker's name, in the eighth field, is missing")
        start = parse_seconds(fields[3], "start", place)
        end = round(start + parse_seconds(fields[4], "duration", place), 8)
        turns.append(Segment(fields[1], fields[7], start, end, place=place))
    return [
        replace(turn, id=f"{recording}-{index:06d}")
        for recording, group in sorted(by_recording(turns).items())
        for index, turn in enumerate(sorted(group, key=lambda turn: (turn.start, turn.end, turn.speaker)))
    ]


def read_rttms(paths: Iterable[StrPath]) -> list[Segment]:
    """Several files, each with recordings of its own."""
    turns: dict[str, Segment] = {}
    for turn in (turn for path in paths for turn in read_rttm(path)):
        if (first := turns.setdefault(turn.id, turn)) is not turn:
            raise InputError(f"{turn.place}: recording {turn.recording} is in another file too: {first.place}")
    return list(turns.values())


def read_turns(rttm: StrPath, name: str | None, stem: str) -> list[Segment]:
    """One recording's turns: those under `name`, else the RTTM's only ones, else those under the audio's `stem`."""
    groups = by_recording(read_rttm(rttm))
    if not groups:
        raise InputError(f"{rttm}: no SPEAKER lines")
    name = name or (stem if len(groups) > 1 else next(iter(groups)))
    if name not in groups:
        listed = ", ".join(list(groups)[:10]) + (", ..." if len(groups) > 10 else "")
        raise InputError(f"{rttm}: no turns for recording {name}; it has {listed}. Choose one with --recording-id")
    return groups[name]


def recording_name(given: str | None, audio: Path) -> str:
    """By default the audio's stem. A field of an RTTM cannot hold a space, or the ;; of a comment."""
    return re.sub(r"\s+|;(?=;)", "_", given or audio.stem)


def warn_if_assumed(rttm: StrPath, name: str, audio: Sequence[Path]) -> None:
    if len(audio) == 1 and name not in audio[0].stem:
        log.warning(f"{rttm}: taking its only recording, {name}, to be {audio[0]}")


def write_rttm(path: StrPath, turns: Iterable[Segment]) -> None:
    lines = (f"SPEAKER {t.recording} 1 {t.start:.3f} {t.duration:.3f} <NA> <NA> {t.speaker} <NA> <NA>\n" for t in turns)
    write_atomically(path, "".join(lines))


def _is_number_or_absent(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return field.upper() in ("<NA>", "NA", "N/A", "-")
    return True
