"""The diarization error rate, through pyannote.metrics."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pyannote import core
from pyannote.metrics.diarization import DiarizationErrorRate

from gss.errors import InputError
from gss.io.data import is_data, read_data
from gss.io.files import StrPath, format_of
from gss.io.records import Segment, by_recording
from gss.io.rttm import read_rttm
from tsasr.data.transcripts import read_transcript
from tsasr.score.counts import Counts
from tsasr.score.metrics import Unit

PARTS = ("total", "confusion", "missed detection", "false alarm")  # in the order of the fields of Counts


def read_speech(path: StrPath) -> list[Segment]:
    """From an RTTM, a data directory, or a transcript with times."""
    if format_of(path) == ".rttm":
        return read_rttm(path)
    if is_data(Path(path)):
        return read_data(path).segments
    transcript = read_transcript(path)
    if not transcript.has_times:
        raise InputError(f"{path}: DER needs speakers and times: give an .rttm, STM, SegLST or a data directory")
    return transcript.segments


def recording_units(reference: Sequence[Segment], hypothesis: Sequence[Segment], collar: float) -> Iterator[Unit]:
    """Counts in milliseconds, with overlap scored. `collar` seconds on each side of a true boundary are not."""
    said, heard = by_recording(reference), by_recording(hypothesis)
    for recording, segments in heard.items():
        if recording not in said:
            raise InputError(f"{segments[0].place}: recording {recording} is not in the reference")
    metric = DiarizationErrorRate(collar=2 * collar)
    for recording, segments in said.items():
        found = heard.get(recording, [])
        everything = core.Timeline([core.Segment(0, max(segment.end for segment in (*segments, *found)))])
        parts = metric.compute_components(_annotation(segments), _annotation(found), uem=everything)
        counts = Counts(*(round(1000 * parts[part]) for part in PARTS))
        yield Unit(recording, recording, "", counts, [], found, not found)


def _annotation(segments: Sequence[Segment]) -> core.Annotation:
    annotation = core.Annotation()
    for track, segment in enumerate(segments):
        annotation[core.Segment(segment.start, segment.end), track] = segment.speaker
    return annotation.support()  # no one overlaps with themselves
