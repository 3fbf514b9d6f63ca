"""The diarization error rate, through pyannote.metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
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

UNSCORED = (2, "")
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
    for recording, segments in said.items():
        found = heard.get(recording, [])
        sides, clock = (core.Annotation(), core.Annotation()), 0.0
        for talking, seconds in _states(segments, found, collar).items():
            for side, speaker in talking:
                sides[side][core.Segment(clock, clock + seconds), speaker] = speaker
            clock += seconds
        parts = DiarizationErrorRate().compute_components(*sides, uem=core.Timeline([core.Segment(0, clock + 1)]))
        counts = Counts(*(round(1000 * parts[part]) for part in PARTS))
        yield Unit(recording, recording, "", counts, [], found, not found)


def _states(
    true: Sequence[Segment], found: Sequence[Segment], collar: float
) -> dict[frozenset[tuple[int, str]], float]:
    """The seconds for which each set of (side, speaker) talks, outside the collars.

    The rate depends on nothing else, and the library's time grows with the square of the segments that it is given.
    """
    spans = [((side, s.speaker), s.start, s.end) for side, turns in enumerate((true, found)) for s in turns]
    spans += [(UNSCORED, time - collar, time + collar) for s in true for time in (s.start, s.end) if collar]
    events = sorted((time, step, key) for key, start, end in spans for time, step in ((start, 1), (end, -1)))
    depth: Counter[tuple[int, str]] = Counter()
    seconds: dict[frozenset[tuple[int, str]], float] = defaultdict(float)
    for (time, step, key), (later, _, _) in pairwise(events):
        depth[key] += step
        if later > time and not depth[UNSCORED]:
            seconds[frozenset(+depth)] += later - time
    return seconds
