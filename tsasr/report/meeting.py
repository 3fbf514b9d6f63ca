"""`tsasr report`: the page for one recording of a recipe's folders."""

from collections.abc import Sequence
from dataclasses import replace

from gss.errors import InputError
from gss.io.audio import DURATION_TOLERANCE, Audio
from gss.io.data import read_data
from gss.io.files import StrPath
from gss.io.names import segment_name
from gss.io.records import Segment, by_recording
from tsasr.data.transcripts import Transcript, place_in_time, read_transcript
from tsasr.recognizers import RATE
from tsasr.report.page import Entry, Errors, write_page
from tsasr.score.scoring import METRICS, align_transcripts


def report(
    data: StrPath,
    separated: StrPath,
    text: StrPath,
    out: StrPath,
    recording_id: str | None = None,
    reference: StrPath | None = None,
    metric: str | None = None,
    normalize: StrPath = "english",
    duration_tolerance: float = DURATION_TOLERANCE,
) -> None:
    """From a data directory, its separated audio and their 'ID words'. The reference is by default the first."""
    before, after = read_data(data), read_data(separated)
    recordings = by_recording(before.segments)
    name = recording_id or min(recordings, default="")
    if name not in recordings:
        raise InputError(f"{data}: has no utterances of recording {name}".rstrip())
    texts = {s.id: s.text for s in place_in_time(read_transcript(text), before.segments, data).segments}
    files = {s.id: after.recordings[s.recording] for s in after.segments}
    entries = [Entry(replace(s, text=texts.get(s.id, "")), files.get(s.id)) for s in recordings[name]]

    said = read_reference(reference, name) if reference else Transcript(recordings[name], True, True)
    has_words = all(segment.text is not None for segment in said.segments)
    errors = find_errors(said, [entry.segment for entry in entries], metric, normalize) if has_words else None
    write_page(out, name, Audio(before.recordings[name], RATE, duration_tolerance), entries, errors)


def read_reference(path: StrPath, recording: str) -> Transcript:
    whole = read_transcript(path)
    own = by_recording(whole.segments).get(recording) if whole.has_times else None
    if not own:
        raise InputError(f"{path}: has no timed words for recording {recording}; give STM, SegLST or a data directory")
    return replace(whole, segments=own, has_ids=False)


def find_errors(
    said: Transcript, heard: Sequence[Segment], metric: str | None = None, normalize: StrPath = "english"
) -> Errors:
    """By default WER if the segments are the reference's, and otherwise cpWER."""
    is_paired = set(map(segment_name, heard)) <= set(map(segment_name, said.segments))
    metric = metric or ("wer" if is_paired else "cpwer")
    units = align_transcripts(said, Transcript(list(heard), True, True), metric, normalize=normalize)
    return Errors(METRICS[metric], units)
