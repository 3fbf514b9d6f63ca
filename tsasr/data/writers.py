"""Writing transcripts."""

import html
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gss.io.files import write_atomically
from gss.io.records import Segment
from tsasr.data.utterance import Utterance


def format_seglst(utterances: Sequence[Utterance]) -> str:
    """MeetEval's SegLST, with the time of each word as well."""
    entries = [
        {
            "session_id": u.segment.recording,
            "speaker": u.segment.speaker,
            "start_time": u.segment.start,
            "end_time": u.segment.end,
            "words": u.text,
            "id": u.segment.id,
            "word_times": u.words,
        }
        for u in utterances
    ]
    return "[\n" + ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries) + "\n]\n"


def format_stm(segments: Sequence[Segment]) -> str:
    lines = (f"{s.recording} 1 {s.speaker} {s.start:.3f} {s.end:.3f} {s.text or ''}" for s in segments)
    return "".join(f"{line.rstrip()}\n" for line in lines)


def format_vtt(segments: Sequence[Segment]) -> str:
    escape = partial(html.escape, quote=False)
    cues = (
        f"{clock(s.start)} --> {clock(s.end)}\n<v {escape(s.speaker)}>{escape(s.text)}\n" for s in segments if s.text
    )
    return "\n".join(["WEBVTT\n", *cues])


def format_plain(segments: Sequence[Segment]) -> str:
    return "".join(f"[{clock(s.start)[:-4]}] {s.speaker}: {s.text}\n" for s in segments if s.text)


def write_transcripts(folder: Path, utterances: Sequence[Utterance]) -> None:
    write_atomically(folder / "transcript.json", format_seglst(utterances))
    for suffix, render in (("stm", format_stm), ("vtt", format_vtt), ("txt", format_plain)):
        write_atomically(folder / f"transcript.{suffix}", render([utterance.segment for utterance in utterances]))


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"
