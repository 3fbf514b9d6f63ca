"""`tsasr score`: a total, and a row for each speaker or group."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gss.errors import InputError, log
from gss.io.data import read_data
from gss.io.files import StrPath
from gss.io.kaldi import read_table
from gss.io.records import Segment, by_recording
from tsasr.data.transcripts import Transcript, place_in_time, read_transcript
from tsasr.score.counts import Counts, bootstrap_interval
from tsasr.score.metrics import Unit, speaker_units, utterance_units
from tsasr.score.normalize import load_normalizer

METRICS = {"wer": "WER", "cer": "CER", "cpwer": "cpWER", "cpcer": "cpCER", "tcpwer": "tcpWER", "der": "DER"}
PAIRED = ("wer", "cer")  # these pair utterances, and the others speakers


@dataclass(frozen=True)
class Row:
    name: str
    counts: Counts
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, name: str, units: Sequence[Unit]) -> Row:
        counts = [unit.counts for unit in units]
        return cls(name, sum(counts, Counts()), bootstrap_interval(counts))


@dataclass(frozen=True)
class Score:
    metric: str
    total: Row
    rows: list[Row]
    units: list[Unit]


def score(
    reference: StrPath,
    hypothesis: StrPath,
    metric: str = "wer",
    by: Sequence[StrPath] = (),
    collar: float | None = None,
    normalize: StrPath = "english",
    segments: StrPath | None = None,
) -> Score:
    """Score two transcripts. Each of `by` is 'speaker', 'recording', or a file of 'KEY GROUP' lines.

    The `collar` is by default 5 s for tcpWER, and none for DER.
    `normalize` is 'english', 'none', or a Python file that defines `normalize(text) -> list of words`.
    `segments` is a data directory with the speakers and times of a hypothesis that has only IDs.
    """
    groupings = [_grouping(choice) for choice in by]
    if metric == "der":
        from tsasr.score.der import read_speech, recording_units

        if not (turns := read_speech(reference)):
            raise InputError(f"{reference}: has no turns")
        units = list(recording_units(turns, read_speech(hypothesis), collar or 0.0))
    else:
        said, heard = read_transcript(reference), read_transcript(hypothesis)
        if not said.segments:
            raise InputError(f"{reference}: has no utterances")
        if segments is not None and not heard.has_times and not (said.has_ids and metric in PAIRED):
            heard = place_in_time(heard, read_data(segments).segments, segments)
        units = align_transcripts(said, heard, metric, collar, normalize)
    if missing := [unit.name for unit in units if unit.is_missing]:
        log.warning(
            f"{hypothesis}: has nothing for {len(missing)} of {len(units)}, such as {missing[0]}; counted as deletions"
        )

    rows = []
    for group_of in groupings:
        groups = defaultdict(list)
        for unit in units:
            groups[group_of(unit)].append(unit)
        rows += [Row.of(name, members) for name, members in sorted(groups.items())]
    return Score(METRICS[metric], Row.of("all", units), rows, units)


def align_transcripts(
    said: Transcript, heard: Transcript, metric: str, collar: float | None = None, normalize: StrPath = "english"
) -> list[Unit]:
    words_of = load_normalizer(normalize)

    def normalized(transcript: Transcript) -> Transcript:
        def tokens(text: str) -> str:
            return " ".join("".join(words_of(text)) if metric.endswith("cer") else words_of(text))

        return replace(transcript, segments=[replace(s, text=tokens(s.text or "")) for s in transcript.segments])

    sides = normalized(said), normalized(_without(heard, said.ignored))
    if metric in PAIRED:
        return list(utterance_units(*sides))
    return list(
        speaker_units(*sides, {"cpwer": None, "cpcer": None, "tcpwer": 5.0 if collar is None else collar}[metric])
    )


def _without(hypothesis: Transcript, ignored: list[Segment]) -> Transcript:
    """Without the segments that lie wholly in a stretch that the reference does not score."""
    spans = {name: np.array([(s.start, s.end) for s in group]).T for name, group in by_recording(ignored).items()}

    def is_scored(s: Segment) -> bool:
        return (
            s.recording not in spans
            or not ((spans[s.recording][0] <= s.start) & (s.end <= spans[s.recording][1])).any()
        )

    return (
        replace(hypothesis, segments=list(filter(is_scored, hypothesis.segments)))
        if hypothesis.has_times
        else hypothesis
    )


def _grouping(by: StrPath) -> Callable[[Unit], str]:
    if by == "recording":
        return lambda unit: unit.recording
    if by == "speaker":
        return _speaker_of
    table = read_table(by)
    for group, place in table.values():
        if not group:
            raise InputError(f"{place}: expected 'KEY GROUP'")

    def group_of(unit: Unit) -> str:
        for key in (unit.name, unit.speaker, unit.recording):
            if key in table:
                return " ".join(table[key][0].split())
        if unit.speaker.startswith("extra:"):
            return "extra speakers"
        raise InputError(f"{by}: gives no group for {unit.name}, its speaker or its recording")

    return group_of


def _speaker_of(unit: Unit) -> str:
    if not unit.speaker:
        raise InputError("no speakers to group by: give the reference's data directory, or --by a file; DER has none")
    return unit.speaker
