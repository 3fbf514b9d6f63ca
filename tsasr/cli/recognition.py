"""`tsasr transcribe`, `meeting` and `download`."""

from pathlib import Path

import click

from gss import command
from gss.io.files import write_atomically
from tsasr.cli.speakers import speaker_options
from tsasr.data.writers import format_seglst
from tsasr.meeting import meeting as run_meeting
from tsasr.recognizers import DEFAULT_MODEL, ModelOptions
from tsasr.speakers.diarize import Diarizer
from tsasr.transcribe import transcribe as run_transcribe

model_options = command.stack(
    click.option("--model", default=DEFAULT_MODEL, help="Parakeet TDT, Whisper or wav2vec2: a hub name or a folder."),
    click.option("--language", metavar="CODE", help="Such as en. Holds the model to this language's script."),
    click.option("--precision", type=click.Choice(["auto", "float32", "bfloat16"]), default="auto"),
    command.device_option,
)


@click.command()
@click.argument("inputs", metavar="AUDIO...|DATA_DIR", type=Path, nargs=-1, required=True)
@click.option("-o", "--output", type=Path, help="Write the lines to this file instead.")
@click.option("--json", "json_path", type=Path, help="Also write SegLST, with the time of each word.")
@command.channels_option
@command.tolerance_option
@model_options
def transcribe(
    inputs: tuple[Path, ...],
    output: Path | None,
    json_path: Path | None,
    channels: tuple[int, ...] | None,
    duration_tolerance: float,
    **model: str,
) -> None:
    """Print 'ID words' for each audio file or utterance. A file's ID is its stem."""
    for path in filter(None, (output, json_path)):
        command.check_output(path, inputs)
    utterances, lines = [], []
    for utterance in run_transcribe(inputs, ModelOptions(**model), channels, json_path is not None, duration_tolerance):
        utterances.append(utterance)
        lines.append(f"{utterance.segment.id} {utterance.text}".rstrip() + "\n")
        if output is None:
            click.echo(lines[-1], nl=False)
    if output:
        write_atomically(output, "".join(lines))
    if json_path:
        write_atomically(json_path, format_seglst(utterances))


@click.command()
@click.argument("audio", type=Path, nargs=-1, required=True)
@click.option("-o", "--out-dir", type=Path, required=True, help="For transcript.{json,stm,vtt,txt} and report.html.")
@click.option("--rttm", type=Path, help="Who speaks when.  [default: found from the audio]")
@click.option("--reference", type=Path, help="A true transcript, for the word errors in the report.")
@speaker_options
@command.channels_option
@command.recording_option
@model_options
def meeting(
    audio: tuple[Path, ...],
    out_dir: Path,
    rttm: Path | None,
    reference: Path | None,
    num_speakers: int | None,
    enroll: dict[str, Path],
    voices: bool,
    channels: tuple[int, ...] | None,
    recording_id: str | None,
    **model: str,
) -> None:
    """Transcribe each speaker in a recording of a meeting.

    Several AUDIO files are the channels of one recording. Run it again to resume.
    """
    if rttm and num_speakers:
        raise click.UsageError("the RTTM decides the number of speakers; leave out one of the two")
    for name in ("transcript.txt", "transcript.stm", "transcript.json"):
        command.check_output(out_dir / name, filter(None, (*audio, rttm, reference)))
    diarizer = Diarizer("auto", num_speakers, enroll, voices, model["device"])
    run_meeting(audio, rttm, out_dir, ModelOptions(**model), channels, recording_id, None, reference, diarizer)
    click.echo(out_dir / "transcript.txt")


@click.command()
@click.argument("model", default=DEFAULT_MODEL)
@click.option("--voices", is_flag=True, help="Fetch the speaker encoder instead.")
def download(model: str, voices: bool) -> None:
    """Fetch a model unless it is cached, and print its folder, which works as --model without a network."""
    from tsasr.recognizers.hub import download as run_download
    from tsasr.speakers.weights import voice_weights

    click.echo(voice_weights() if voices else run_download(model))
