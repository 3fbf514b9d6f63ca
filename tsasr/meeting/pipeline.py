"""`tsasr meeting`: diarize, separate, decode, write the transcripts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import soundfile

from gss.batch import run_tasks
from gss.errors import log
from gss.io.audio import Audio
from gss.io.files import StrPath
from gss.io.records import Recording, Segment
from gss.io.rttm import read_turns, recording_name, warn_if_assumed
from gss.settings import Settings
from gss.task import FileOptions, Output, Task
from tsasr.data.utterance import Utterance
from tsasr.data.writers import write_transcripts
from tsasr.meeting.journal import Journal
from tsasr.meeting.leaks import without_leaks
from tsasr.meeting.turns import found_turns, named_turns
from tsasr.recognizers import RATE, ModelOptions, Recognizer, load_recognizer
from tsasr.speakers.diarize import UNSEPARATED, Diarizer, microphones
from tsasr.transcribe import transcribe_segments


def meeting(
    audio: Sequence[StrPath],
    rttm: StrPath | None,
    out_dir: StrPath,
    model: ModelOptions | None = None,
    channels: Sequence[int] | None = None,
    recording_id: str | None = None,
    settings: Settings | None = None,
    reference: StrPath | None = None,
    diarizer: Diarizer | None = None,
) -> list[Utterance]:
    """Write transcript.{json,stm,vtt,txt}, report.html and the separated audio. A second run does what is left to do.

    Without an `rttm`, the `diarizer` finds the turns. With a `reference` transcript, the report shows word errors.
    """
    from gss.devices import align
    from tsasr.report.meeting import find_errors, read_reference
    from tsasr.report.page import Entry, write_page

    paths, out_dir, model = tuple(map(Path, audio)), Path(out_dir), model or ModelOptions()
    diarizer = diarizer or Diarizer(device=model.device)
    turns = read_turns(rttm, recording_id, paths[0].stem) if rttm else []
    name = turns[0].recording if rttm else recording_name(recording_id, paths[0])
    said = read_reference(reference, name) if reference else None
    journal, recognizer = Journal(out_dir / "decoded.jsonl", model), cache(lambda: load_recognizer(model))
    recording = Recording(name, align(paths, out_dir / "aligned", channels))
    opened = Audio(recording, RATE, math.inf)
    chosen = microphones(opened, channels)
    if not journal.words:
        recognizer()  # a wrong model name fails before the work

    if len(chosen) == 1:
        log.warning(f"{opened.name}: has one microphone, or copies of one, so GSS is skipped and overlaps stay mixed")
        settings = UNSEPARATED
    if rttm:
        turns = named_turns(diarizer, opened, chosen, turns)
    else:
        turns = found_turns(diarizer, name, opened, chosen, out_dir / "diarization.rttm")
    options = FileOptions(chosen, RATE, math.inf, device=model.device)
    task = Task(recording, turns, turns, out_dir / "audio", settings or Settings(), options)
    if rttm and recording_id is None:
        warn_if_assumed(rttm, name, paths)
    run_tasks([task])

    outputs = list({output.path: output for output in task.outputs}.values())
    if pending := [output for output in outputs if output.stamp not in journal.words]:
        _decode(pending, recognizer(), journal)
    utterances = [
        Utterance.of(
            replace(o.segment, end=min(o.segment.end, opened.duration), channels=chosen), journal.words[o.stamp]
        )
        for o in outputs
    ]
    if not rttm:
        utterances = without_leaks(utterances, lambda index: soundfile.read(outputs[index].path)[0])
    kept = [(utterance, o) for utterance, o in zip(utterances, outputs, strict=True) if rttm or utterance.words]
    if not kept:
        log.warning(f"{opened.name}: no speech was found")

    write_transcripts(out_dir, [utterance for utterance, _ in kept])
    entries = [Entry(u.segment, Recording(o.stamp, (o.path,)) if len(chosen) > 1 else None) for u, o in kept]
    errors = find_errors(said, [entry.segment for entry in entries]) if said else None
    write_page(out_dir / "report.html", name, opened, entries, errors)
    return [utterance for utterance, _ in kept]


def _decode(outputs: Sequence[Output], recognizer: Recognizer, journal: Journal) -> None:
    clips = [(Recording(o.stamp, (o.path,)), Segment(o.stamp, "", 0.0, o.length / o.rate, o.stamp)) for o in outputs]
    for utterance in transcribe_segments(clips, recognizer):
        journal.add(utterance.segment.id, utterance.words)
