"""`tsasr transcribe`, `latency`, `meeting` and `download`."""

import json
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import click

from gss import command
from gss.io.files import parse_span, write_atomically
from tsasr.cli.speakers import speaker_options
from tsasr.data.anchors import Anchor, read_anchors
from tsasr.data.writers import format_seglst
from tsasr.meeting import meeting as run_meeting
from tsasr.recognizers import DEFAULT_MODEL, RATE, ModelOptions, SearchOptions
from tsasr.recognizers.base import SEARCHES, WIDEST_BEAM, load_for_stream
from tsasr.speakers.diarize import Diarizer
from tsasr.stream import transcribe_pipe
from tsasr.transcribe import transcribe as run_transcribe

SEARCH = SearchOptions()
_search_options = command.stack(
    click.option("--search", "method", type=click.Choice(SEARCHES), default="auto", help="auto: greedy if it can be."),
    click.option("--beam", type=click.IntRange(1, WIDEST_BEAM), default=SEARCH.beam, help="Hypotheses to keep."),
    click.option("--phrases", type=Path, help="Words or phrases to favour, one on each line."),
    click.option("--phrase-weight", default=SEARCH.phrase_weight, help="The bonus for each letter of a phrase."),
    click.option("--lm", type=Path, help="An n-gram model in ARPA format, over words or the model's units."),
    click.option("--lm-weight", default=SEARCH.lm_weight),
    click.option("--lm-bonus", default=SEARCH.lm_bonus, help="For each word of --lm."),
)
model_options = command.stack(
    click.option("--model", default=DEFAULT_MODEL, help="A hub name, or a folder: trained, exported or downloaded."),
    click.option("--language", metavar="CODE", help="Such as en. Holds the model to this language's script."),
    click.option("--precision", type=click.Choice(["auto", "float32", "bfloat16", "int8"]), default="auto"),
    command.device_option,
    _search_options,
)


adapter_scale_option = click.option(
    "--adapter-scale", type=click.FloatRange(0), default=1.0, help="The residual factor; 0 gives the base model."
)


def _model(options: dict[str, Any]) -> ModelOptions:
    """From the values of `model_options`."""
    search = {field.name: options.pop(field.name) for field in fields(SearchOptions)}
    return ModelOptions(**options, search=SearchOptions(**search))


@click.command()
@click.argument("inputs", metavar="AUDIO...|DATA_DIR", type=Path, nargs=-1)
@click.option("-o", "--output", type=Path, help="Write the lines to this file instead.")
@click.option("--json", "json_path", type=Path, help="Also write SegLST, with the time of each word.")
@click.option("--stream", "streaming", is_flag=True, help="Decode as a live stream; with no AUDIO, standard input.")
@click.option("--rate", type=click.IntRange(1000, 384_000), default=RATE, help="Of bare samples on standard input.")
@click.option("--anchor", "span", metavar="START:END", help="Write only the words of who speaks in these seconds.")
@click.option("--enroll", type=Path, metavar="AUDIO", help="Write only the words of who speaks in this file.")
@click.option("--anchor-text", metavar="WORD", help="Write only the words of who first says this, from there on.")
@click.option("--utt2anchor", type=Path, help="Each utterance's anchor.  [default: the one in DATA_DIR, if any]")
@click.option("--no-anchor", is_flag=True, help="Pass over the utt2anchor in DATA_DIR.")
@click.option("--extractor", type=Path, help="One that 'tsasr train' made.  [default: the built-in one]")
@click.option("--adapter", type=Path, metavar="FILE|DIR", help="From 'tsasr adapt': one for all, or one per speaker.")
@adapter_scale_option
@command.channels_option
@command.tolerance_option
@model_options
def transcribe(
    inputs: tuple[Path, ...],
    output: Path | None,
    json_path: Path | None,
    rate: int,
    channels: tuple[int, ...] | None,
    duration_tolerance: float,
    extractor: Path | None,
    adapter: Path | None,
    adapter_scale: float,
    **options: Any,
) -> None:
    """Print 'ID words' for each audio file or utterance. A file's ID is its stem."""
    read = [
        *inputs,
        *filter(None, (extractor, adapter, *(options[key] for key in ("enroll", "utt2anchor", "phrases", "lm")))),
    ]
    anchor = _anchor(*map(options.pop, ("span", "enroll", "anchor_text", "utt2anchor", "no_anchor")))
    model = _model(options)
    if model.streaming and inputs in ((), (Path("-"),)):
        if output or json_path or channels or isinstance(anchor, dict):
            raise click.UsageError("a stream on standard input takes no -o, --json, --channels or --utt2anchor")
        if adapter and adapter.is_dir():
            raise click.UsageError("a stream on standard input has no speaker's name; give --adapter one file")
        return _print_stream(
            model, rate, anchor if isinstance(anchor, Anchor) else None, extractor, adapter, adapter_scale
        )
    if not inputs:
        raise click.UsageError("give AUDIO files or a DATA_DIR, or --stream for standard input")
    for path in filter(None, (output, json_path)):
        command.check_output(path, read)
    utterances, lines = [], []
    timed = json_path is not None
    for utterance in run_transcribe(
        inputs,
        model,
        channels,
        timed,
        duration_tolerance,
        anchor=anchor,
        extractor=extractor,
        adapter=adapter,
        adapter_scale=adapter_scale,
    ):
        utterances.append(utterance)
        lines.append(f"{utterance.segment.id} {utterance.text}".rstrip() + "\n")
        if output is None:
            click.echo(lines[-1], nl=False)
    if output:
        write_atomically(output, "".join(lines))
    if json_path:
        write_atomically(json_path, format_seglst(utterances))


def _anchor(
    span: str | None, enroll: Path | None, text: str | None, table: Path | None, is_off: bool
) -> Anchor | dict[str, Anchor] | Literal["auto"] | None:
    if sum(value is not None for value in (span, enroll, text, table)) + is_off > 1:
        raise click.UsageError("give only one of --anchor, --enroll, --anchor-text, --utt2anchor and --no-anchor")
    if span is not None:
        if span.count(":") != 1:
            raise click.UsageError(f"--anchor takes START:END in seconds, such as 0:2, not {span!r}")
        return Anchor(parse_span(*span.partition(":")[::2], "--anchor"))
    if enroll is not None or text is not None:
        return Anchor(audio=enroll, text=text)
    return read_anchors(table) if table else None if is_off else "auto"


def _print_stream(
    model: ModelOptions, rate: int, anchor: Anchor | None, extractor: Path | None, adapter: Path | None, scale: float
) -> None:
    """One 'stdin words' line, which grows as the words are heard."""
    if sys.stdin.isatty():
        raise click.UsageError("pipe audio into --stream, or name a file")
    pipe: Any = sys.stdin.buffer
    recognizer: Any = load_for_stream(model, anchor is not None)
    if adapter:
        from tsasr.recognizers.personal import Personalized

        recognizer = Personalized(recognizer, adapter, scale=scale)
    opening, is_parted = "stdin", True
    for piece in transcribe_pipe(pipe, recognizer, rate, anchor=anchor, extractor=extractor):
        if text := piece.text.strip():
            click.echo(opening + " " * (is_parted or piece.text[0] == " ") + text, nl=False)
            opening = ""
        is_parted = not text or piece.text[-1] == " "
    click.echo(opening)


@click.command()
@click.argument("data", type=Path)
@click.option("--json", "json_path", type=Path, help="Also write the figures here.")
@model_options
def latency(data: Path, json_path: Path | None, **options: Any) -> None:
    """Print how long after the end of speech a stream gives its last token, over the utterances of DATA."""
    from tsasr.latency import format_latencies
    from tsasr.latency import latency as run_latency

    if json_path:
        command.check_output(json_path, [data])
    result = run_latency(data, model := _model(options))
    if json_path:
        write_atomically(json_path, json.dumps(result._asdict(), indent=2) + "\n")
    click.echo(format_latencies([(model.model, result)]), nl=False)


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
    **options: Any,
) -> None:
    """Transcribe each speaker in a recording of a meeting.

    Several AUDIO files are the channels of one recording. Run it again to resume.
    """
    if rttm and num_speakers:
        raise click.UsageError("the RTTM decides the number of speakers; leave out one of the two")
    for name in ("transcript.txt", "transcript.stm", "transcript.json"):
        command.check_output(out_dir / name, filter(None, (*audio, rttm, reference)))
    model = _model(options)
    diarizer = Diarizer("auto", num_speakers, enroll, voices, model.device)
    run_meeting(audio, rttm, out_dir, model, channels, recording_id, None, reference, diarizer)
    click.echo(out_dir / "transcript.txt")


@click.command()
@click.argument("model", default=DEFAULT_MODEL)
@click.option("--voices", is_flag=True, help="Fetch the speaker encoder instead.")
def download(model: str, voices: bool) -> None:
    """Fetch a model unless it is cached, and print its folder, which works as --model without a network."""
    from tsasr.recognizers.hub import download as run_download
    from tsasr.speakers.weights import voice_weights

    click.echo(voice_weights() if voices else run_download(model))
