"""`tsasr meeting`: separate, decode, write the transcripts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gss.batch import run_tasks
from gss.io.audio import DURATION_TOLERANCE
from gss.io.files import StrPath
from gss.io.records import Recording, Segment
from gss.settings import Settings
from gss.task import FileOptions, Task
from tsasr.data.utterance import Utterance
from tsasr.data.writers import write_transcripts
from tsasr.meeting.journal import Journal
from tsasr.recognizers import RATE, ModelOptions, load_recognizer
from tsasr.transcribe import transcribe_segments


def meeting(
    audio: Sequence[StrPath],
    rttm: StrPath,
    out_dir: StrPath,
    model: ModelOptions | None = None,
    channels: Sequence[int] | None = None,
    recording_id: str | None = None,
    duration_tolerance: float = DURATION_TOLERANCE,
    settings: Settings | None = None,
    reference: StrPath | None = None,
) -> list[Utterance]:
    """Write transcript.{json,stm,vtt,txt}, report.html and the separated audio. A second run does what is left to do.

    With a `reference` transcript, the report shows the word errors.
    """
    from tsasr.report.meeting import find_errors, read_reference
    from tsasr.report.page import Entry, write_page

    out_dir, model = Path(out_dir), model or ModelOptions()
    options = FileOptions(channels, RATE, duration_tolerance, device=model.device)
    task = Task.from_rttm(audio, rttm, recording_id, out_dir / "audio", settings or Settings(), options)
    outputs = list({output.path: output for output in task.outputs}.values())
    name = task.turns[0].recording
    said = read_reference(reference, name) if reference else None
    journal = Journal(out_dir / "decoded.jsonl", model)
    pending = [output for output in outputs if output.stamp not in journal.words]
    recognizer = load_recognizer(model) if pending else None  # a wrong model name fails before the separation

    run_tasks([task])
    if recognizer:
        clips = [
            (Recording(o.stamp, (o.path,)), Segment(o.stamp, "", 0.0, o.length / o.rate, o.stamp)) for o in pending
        ]
        for utterance in transcribe_segments(clips, recognizer):
            journal.add(utterance.segment.id, utterance.words)

    utterances = [
        Utterance.of(replace(o.segment, end=min(o.segment.end, task.audio.duration)), journal.words[o.stamp])
        for o in outputs
    ]
    write_transcripts(out_dir, utterances)
    heard = [replace(utterance.segment, channels=task.audio.check_channels(channels)) for utterance in utterances]
    entries = [Entry(s, Recording(o.stamp, (o.path,))) for s, o in zip(heard, outputs, strict=True)]
    write_page(out_dir / "report.html", name, task.audio, entries, find_errors(said, heard) if said else None)
    return utterances
