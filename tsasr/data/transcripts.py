"""Reading transcripts: Kaldi text, STM, SegLST and data directories."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gss.errors import InputError
from gss.io.data import is_data, read_data
from gss.io.files import StrPath, format_of, parse_span, read_lines
from gss.io.kaldi import read_table
from gss.io.manifests import parse_supervision, read_json
from gss.io.records import Segment

IGNORED = "ignore_time_segment_in_scoring"
_STM_LABEL = re.compile(r"<\S*>\s*")


@dataclass(frozen=True)
class Transcript:
    segments: list[Segment]
    has_ids: bool  # utterances are named, so that two transcripts can be paired by name
    has_times: bool  # recordings, speakers and times are real
    ignored: list[Segment] = field(default_factory=list)  # stretches that are not scored


def read_transcript(path: StrPath) -> Transcript:
    """By the name: .stm, .json (SegLST), .jsonl (Lhotse), a data directory, and otherwise 'ID words' lines."""
    path = Path(path)
    suffix = format_of(path)
    if suffix == ".rttm":
        raise InputError(f"{path}: an RTTM has no words; score it with --metric der")
    if suffix == ".stm":
        return _read_stm(path)
    if suffix == ".json":
        return Transcript(list(read_json(path, _parse_seglst, "SegLST segment")), has_ids=False, has_times=True)
    if (path / "text").is_file() and not (path / "segments").exists() and not any(path.glob("*.jsonl*")):
        return _read_text(path / "text", path / "utt2spk")
    if is_data(path):
        return _read_manifests(path)
    return _read_text(path)


def place_in_time(transcript: Transcript, segments: list[Segment], source: StrPath) -> Transcript:
    """A transcript that has only IDs, with the recordings, speakers and times of these segments."""
    known = {segment.id: segment for segment in segments}
    for segment in transcript.segments:
        if segment.id not in known:
            raise InputError(f"{segment.place}: {segment.id} is not in {source}")
    placed = [replace(known[s.id], text=s.text, place=s.place) for s in transcript.segments]
    return Transcript(placed, has_ids=True, has_times=True)


def _read_text(path: Path, utt2spk: Path | None = None) -> Transcript:
    speakers = read_table(utt2spk) if utt2spk and utt2spk.exists() else {}
    segments = [
        Segment(key, speakers.get(key, ("",))[0], 0.0, 0.0, key, text, place=place)
        for key, (text, place) in read_table(path).items()
    ]
    return Transcript(segments, has_ids=True, has_times=False)


def _read_manifests(path: Path) -> Transcript:
    if path.is_file() and "supervisions" in path.name:
        segments = list(read_json(path, parse_supervision, "Lhotse supervision"))
    else:
        segments = read_data(path).segments
    for segment in segments:
        if segment.text is None:
            raise InputError(f"{segment.place}: utterance {segment.id} has no text")
    return Transcript(segments, has_ids=True, has_times=True)


def _read_stm(path: Path) -> Transcript:
    transcript = Transcript([], has_ids=False, has_times=True)
    for place, line in read_lines(path):
        if line.startswith(";"):
            continue
        fields = line.split(maxsplit=5)
        if len(fields) < 5:
            raise InputError(f"{place}: expected 'RECORDING CHANNEL SPEAKER START END words'")
        text = "".join(fields[5:])
        if label := _STM_LABEL.match(text):
            text = text[label.end() :]
        segment = Segment(fields[0], fields[2], *parse_span(fields[3], fields[4], place), text=text, place=place)
        (transcript.ignored if text.lower() == IGNORED else transcript.segments).append(segment)
    return transcript


def _parse_seglst(entry: dict[str, Any], place: str) -> Segment:
    if not isinstance(entry["words"], str):
        raise InputError(f"{place}: its words are {entry['words']!r}, not a string")
    span = parse_span(entry["start_time"], entry["end_time"], place)
    return Segment(str(entry["session_id"]), str(entry["speaker"]), *span, text=entry["words"].strip(), place=place)
