"""WER over paired utterances, and cpWER and tcpWER over paired speakers, of normalised transcripts."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import jiwer
import kaldialign

from gss.errors import InputError
from gss.io.names import segment_name
from gss.io.records import Segment, by_recording
from tsasr.data.transcripts import Transcript
from tsasr.score.counts import Counts

MAX_SPEAKERS = 20  # MeetEval's limit
MAX_CELLS = 1_000_000  # of a full table of edit distances

Alignment = list[tuple[str, str]]  # reference and hypothesis words; "" where there is none


@dataclass(frozen=True)
class Unit:
    """What is scored as a whole: an utterance, or all that one speaker says in a recording."""

    name: str
    recording: str
    speaker: str
    counts: Counts
    alignment: Alignment
    heard: list[Segment]  # whose words, in this order, are the alignment's second side
    is_missing: bool = False


def align(reference: list[str], hypothesis: list[str]) -> Alignment:
    if not reference or not hypothesis:
        return [(word, "") for word in reference] + [("", word) for word in hypothesis]
    pairs: Alignment = []
    for chunk in jiwer.process_words(" ".join(reference), " ".join(hypothesis)).alignments[0]:
        said, heard = (
            reference[chunk.ref_start_idx : chunk.ref_end_idx],
            hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx],
        )
        pairs += zip(said or [""] * len(heard), heard or [""] * len(said), strict=True)
    # Of equally short alignments, sclite takes a deletion and an insertion around a match over two substitutions.
    if (counts := count(pairs)).substitutions > 1 and len(reference) * len(hypothesis) <= MAX_CELLS:
        theirs: Alignment = kaldialign.align(reference, hypothesis, "", sclite_mode=True)
        if count(theirs).errors == counts.errors:
            return theirs
    return pairs


def count(alignment: Alignment) -> Counts:
    insertions = sum(not said for said, _ in alignment)
    deletions = sum(not heard for _, heard in alignment)
    wrong = sum(said != heard for said, heard in alignment)
    return Counts(len(alignment) - insertions, wrong - insertions - deletions, deletions, insertions)


def utterance_units(reference: Transcript, hypothesis: Transcript) -> Iterator[Unit]:
    """Pairs by ID where both sides have them, and otherwise by recording, speaker and times."""
    by_id = reference.has_ids and hypothesis.has_ids
    if not by_id and not (reference.has_times and hypothesis.has_times):
        raise InputError("one transcript has only utterance IDs and the other only times, so they cannot be paired")
    said, heard = _index(reference.segments, by_id), _index(hypothesis.segments, by_id)
    for name, segment in heard.items():
        if name not in said:
            hint = "" if by_id else "; if the segments or speaker names differ, use --metric cpwer"
            raise InputError(f"{segment.place}: {name} is not in the reference{hint}")
    for name, segment in said.items():
        partner = [heard[name]] if name in heard else []
        alignment = align(_words([segment]), _words(partner))
        yield Unit(name, segment.recording, segment.speaker, count(alignment), alignment, partner, not partner)


def _index(segments: list[Segment], by_id: bool) -> dict[str, Segment]:
    index: dict[str, Segment] = {}
    for s in segments:
        name = s.id if by_id else segment_name(s)
        if name in index:
            raise InputError(f"{s.place}: {name} is there already, at {index[name].place}")
        index[name] = s
    return index


def speaker_units(reference: Transcript, hypothesis: Transcript, collar: float | None) -> Iterator[Unit]:
    """cpWER's units, or with a collar tcpWER's. A hypothesis speaker left over gives insertions."""
    if not (reference.has_times and hypothesis.has_times):
        raise InputError("cpWER and tcpWER need speakers and times: give STM, SegLST or a data directory")
    said, heard = by_recording(reference.segments), by_recording(hypothesis.segments)
    for recording, segments in heard.items():
        if recording not in said:
            raise InputError(f"{segments[0].place}: recording {recording} is not in the reference")
    for recording, segments in said.items():
        ours, theirs = _streams(segments), _streams(heard.get(recording, []))
        for speaker, match in _assign(ours, theirs, collar):
            alignment = _align_streams(ours.get(speaker, []), theirs.get(match, []), collar)
            name = f"extra:{match}" if speaker is None else speaker
            partner, is_missing = theirs.get(match, []), recording not in heard
            yield Unit(f"{recording}-{name}", recording, name, count(alignment), alignment, partner, is_missing)


Stream = list[Segment]  # one speaker's, in order of time


def _streams(segments: list[Segment]) -> dict[str | None, Stream]:
    streams: dict[str | None, Stream] = defaultdict(list)
    for s in sorted(segments, key=lambda s: s.start):
        streams[s.speaker].append(s)
        if len(streams) > MAX_SPEAKERS:
            raise InputError(f"{s.place}: recording {s.recording} has more than {MAX_SPEAKERS} speakers")
    return dict(streams)


def _seglst(segments: Iterable[Segment]) -> Any:
    entries = [{"speaker": s.speaker, "start_time": s.start, "end_time": s.end, "words": s.text} for s in segments]
    return _meeteval().io.SegLST(entries)


@cache
def _meeteval() -> Any:
    try:
        import meeteval
    except ImportError:
        raise InputError("cpWER and tcpWER need MeetEval: run 'pip install meeteval', with a C++ compiler") from None
    # It suspects times that are not in seconds, but takes the length of a segment for that of its words.
    logging.getLogger("preprocess").addFilter(lambda record: "mean word length" not in record.getMessage())
    return meeteval


def _assign(
    ours: dict[str | None, Stream], theirs: dict[str | None, Stream], collar: float | None
) -> Iterable[tuple[str | None, str | None]]:
    meeteval = _meeteval()
    if not theirs:
        return [(speaker, None) for speaker in ours]
    sides = [_seglst(segment for stream in side.values() for segment in stream) for side in (ours, theirs)]
    if collar is None:
        return list(meeteval.wer.cp_word_error_rate(*sides).assignment)
    return list(meeteval.wer.wer.time_constrained.tcp_word_error_rate(*sides, collar=collar).assignment)


def _align_streams(said: Stream, heard: Stream, collar: float | None) -> Alignment:
    words = _words(said), _words(heard)
    if collar is None or not all(words):
        return align(*words)
    pairs = _meeteval().wer.wer.time_constrained.align(_seglst(said), _seglst(heard), collar=collar, style="seglst")
    return [(first["words"] if first else "", second["words"] if second else "") for first, second in pairs]


def _words(segments: list[Segment]) -> list[str]:
    return [word for segment in segments for word in (segment.text or "").split()]
