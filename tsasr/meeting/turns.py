"""Who speaks when in a meeting: from an RTTM, or found once and kept."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gss.io.audio import Audio
from gss.io.files import read_text, write_atomically
from gss.io.records import Recording, Segment
from gss.io.rttm import read_rttm, write_rttm
from gss.task import digest
from tsasr.speakers.diarize import Diarizer

REVISION = 1  # raise it when the same options come to give other turns


def found_turns(diarizer: Diarizer, name: str, audio: Audio, channels: tuple[int, ...], path: Path) -> list[Segment]:
    """Those in `path`, after diarizing into it unless it was made from this audio with these options."""
    people = {person: Audio(Recording(person, (Path(file),))).stamp for person, file in diarizer.enroll.items()}
    stamp = digest(REVISION, replace(diarizer, enroll={}, device=""), people, name, audio.stamp, channels)
    record = path.with_name(f".{path.name}.stamp")
    if not (path.exists() and record.exists() and read_text(record) == stamp):
        from gss.diarize.spatial import as_segments

        turns = as_segments(name, diarizer.diarize(audio, channels))
        record.unlink(missing_ok=True)
        write_rttm(path, turns)
        write_atomically(record, stamp)
    return read_rttm(path)


def named_turns(diarizer: Diarizer, audio: Audio, channels: tuple[int, ...], turns: Sequence[Segment]) -> list[Segment]:
    named = diarizer.name(audio, channels, [(turn.speaker, turn.start, turn.end) for turn in turns])
    return [replace(turn, speaker=speaker) for turn, (speaker, _, _) in zip(turns, named, strict=True)]
