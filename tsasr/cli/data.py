"""`tsasr data`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gss import command

if TYPE_CHECKING:
    from tsasr.data.directory import Directory

source_and_out = command.stack(click.argument("source", type=Path), click.argument("out", type=Path))
force_option = click.option("--force", is_flag=True, help="Replace the data in OUT.")


@click.group()
def data() -> None:
    """Check and rearrange data directories, in Lhotse's form or Kaldi's."""


def describe(path: Path, directory: Directory) -> None:
    hours = sum(segment.duration for segment in directory.segments) / 3600
    counts = len(directory.segments), len(directory.keys("speaker")), len(directory.recordings)
    click.echo("{}: {} utterances, {} speakers, {} recordings, {:.2f} hours".format(path, *counts, hours))


@data.command()
@click.argument("source", type=Path)
@click.option("--read-audio", is_flag=True, help="Decode all the audio, not only its headers.")
@command.tolerance_option
def validate(source: Path, **options: Any) -> None:
    """Name the file, line and cause of the first mistake."""
    from tsasr.data import validation

    describe(source, validation.validate(source, **options))


@data.command()
@source_and_out
@click.option("--utterances", type=Path, help="Keep those in this file's first column.")
@click.option("--speakers", type=Path, help="Likewise.")
@click.option("--recordings", type=Path, help="Likewise.")
@click.option("--min-duration", type=command.Seconds(), default=0.0)
@click.option("--max-duration", type=command.Seconds())
@click.option("--per-speaker", type=click.IntRange(1), help="Keep at most this many of each speaker.")
@click.option("--count", type=click.IntRange(1), help="Keep this many in all.")
@click.option("--seed", type=int, help="Draw those at random, instead of taking the first.")
@click.option("--invert", is_flag=True, help="Keep all the others instead.")
@force_option
def subset(source: Path, out: Path, force: bool, **selection: Any) -> None:
    """Keep some of the utterances."""
    from tsasr.data import operations

    describe(out, operations.subset(source, out, operations.Selection(**selection), force))


@data.command()
@click.argument("count", type=click.IntRange(1, 100_000))
@source_and_out
@click.option("--by", type=click.Choice(["utterance", "speaker", "recording"]), default="utterance", help="Kept whole.")
@force_option
def split(**options: Any) -> None:
    """Write OUT/1 to OUT/COUNT, about equal in duration."""
    from tsasr.data import operations

    operations.split(**options)


@data.command()
@click.argument("sources", type=Path, nargs=-1, required=True)
@click.option("-o", "--out", type=Path, required=True)
@force_option
def combine(sources: tuple[Path, ...], out: Path, force: bool) -> None:
    """Join data directories."""
    from tsasr.data import operations

    describe(out, operations.combine(sources, out, force))


@data.command("import-kaldi")
@source_and_out
@click.option("--run-commands", is_flag=True, help="Run the shell commands in wav.scp, and save their audio.")
@force_option
def import_kaldi(out: Path, **options: Any) -> None:
    """Write a Kaldi directory as Lhotse manifests."""
    from tsasr.data import from_kaldi

    describe(out, from_kaldi.import_kaldi(out=out, **options))


@data.command("import-rttm")
@click.argument("source", type=Path)
@click.argument("rttms", type=Path, nargs=-1, required=True)
@click.option("-o", "--out", type=Path, required=True)
@click.option("--crop", is_flag=True, help="Keep only the time from a recording's first turn in SOURCE to its last.")
@force_option
def import_rttm(out: Path, **options: Any) -> None:
    """Write the recordings of SOURCE with the turns of the RTTMs, and those turns as OUT/turns.rttm."""
    from tsasr.data import operations

    describe(out, operations.import_rttm(out=out, **options))


@data.command("export-kaldi")
@source_and_out
@command.channels_option
@click.option("--pipes", is_flag=True, help="Write sox commands instead of WAV copies of audio that Kaldi cannot read.")
@click.option("--fbank", metavar="BINS", type=click.IntRange(1, 128), help="Compute log-mel features into feats.scp.")
@command.tolerance_option
@force_option
def export_kaldi(**options: Any) -> None:
    """Write a Kaldi directory."""
    from tsasr.data import to_kaldi

    to_kaldi.export_kaldi(**options)


@data.command("export-icefall")
@source_and_out
@click.option("--channel", type=click.IntRange(0), help="[default: each segment's first]")
def export_icefall(**options: Any) -> None:
    """Write the manifests that decode.py of icefall's AMI recipe reads."""
    from tsasr.data import icefall

    icefall.export_icefall(**options)


@data.command("import-icefall")
@click.argument("recogs", type=Path, nargs=-1, required=True)
def import_icefall(recogs: tuple[Path, ...]) -> None:
    """Print 'ID words' from the recogs-*.txt files of icefall."""
    from tsasr.data import icefall

    for key, text in sorted(row for path in recogs for row in icefall.import_icefall(path).items()):
        click.echo(f"{key} {text}".rstrip())
