"""`tsasr adapt`, and the pages that compare its results."""

from pathlib import Path
from typing import Any

import click

from gss import command
from tsasr.adapt import AdaptOptions
from tsasr.adapt import adapt as run_adapt
from tsasr.cli.scoring import normalize_option
from tsasr.methods.adapters import METHODS
from tsasr.recognizers import DEFAULT_MODEL, ModelOptions

DEFAULTS = AdaptOptions()


@click.command()
@click.argument("data", metavar="DATA_DIR", type=Path)
@click.option("-o", "--out", type=Path, required=True, help="The folder for SPEAKER.safetensors.")
@click.option("--model", default=DEFAULT_MODEL, help="Parakeet, or a folder from 'tsasr train'.")
@click.option("--language", metavar="CODE", help="Such as en. Give the same one in decoding.")
@click.option("--method", type=click.Choice(list(METHODS), False), help="[default: residual]")
@click.option("--init", type=Path, metavar="FILE", help="Start from this adapter, with its method and sizes.")
@click.option("--share", is_flag=True, help="Start from an adapter that is first trained on everyone.")
@click.option("--share-only", is_flag=True, help="Train just that one, as OUT/shared/everyone.safetensors.")
@click.option("--unsupervised", is_flag=True, help="Learn from the first pass, even where there are transcripts.")
@click.option("--layers", type=int, help="How many of the top layers to adapt.")
@click.option("--size", type=int, help="Of the bottleneck, the code or the pool.  [default: by method]")
@click.option("--epochs", type=int, help="Over a speaker's utterances, at most.")
@click.option("--share-epochs", type=int, help="Over everyone's utterances, at most.")
@click.option("--learning-rate", type=float, help="[default: by method]")
@click.option("--kl", default=DEFAULTS.kl, help="The weight of the divergence from the base model.")
@click.option("--bank", default=DEFAULTS.bank, help="Speakers that train at once.")
@click.option("--seed", default=DEFAULTS.seed)
@click.option("--cache", type=Path, metavar="DIR", help="Keep the first pass here, for other runs on the same audio.")
@click.option("--force", is_flag=True, help="Replace adapters that were made from other data or settings.")
@click.option("--precision", type=click.Choice(["auto", "float32", "bfloat16"]), default="auto")
@command.device_option
@command.tolerance_option
def adapt(data: Path, out: Path, duration_tolerance: float, **options: Any) -> None:
    """Train an adapter for each speaker of a data directory. Run it again to resume."""
    model = ModelOptions(*map(options.pop, ("model", "language", "device", "precision")))
    run_adapt(data, out, model, AdaptOptions(**options), duration_tolerance, click.echo)


@click.group()
def adapters() -> None:
    """Compare and look at what 'tsasr adapt' made."""


@adapters.command()
@click.argument("data", type=Path)
@click.option("-o", "--out", type=Path, required=True, help="The Markdown page.")
@click.option("--title", default="Results")
@click.option(
    "--system",
    "systems",
    metavar="LABEL COUNT TEXT ADAPTERS",
    type=(str, click.IntRange(0), Path, str),
    multiple=True,
    required=True,
    help="The utterances enrolled, the decoded text, and its --adapter or -. The first is the base model.",
)
@normalize_option
def table(data: Path, out: Path, systems: list[tuple[str, int, Path, str]], **options: Any) -> None:
    """Write and print each system's WER on the speakers of DATA, with its size and its training time."""
    from tsasr.report.adapters import System
    from tsasr.report.adapters import table as run_table

    chosen = [System(label, count, text, None if path == "-" else Path(path)) for label, count, text, path in systems]
    command.check_output(out, [system.text for system in chosen])
    click.echo(run_table(data, chosen, out, **options), nl=False)


@adapters.command()
@click.argument("folder", metavar="ADAPTERS", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("data", type=Path)
@click.option("-o", "--out", type=Path, required=True, help="The PNG file.")
def plot(folder: Path, data: Path, out: Path) -> None:
    """Plot the speakers' embeddings by the spk2age and spk2gender of DATA, and print a classifier's accuracy."""
    from tsasr.report.embeddings import plot as run_plot

    command.check_output(out, [data / "spk2age", data / "spk2gender"])
    click.echo(run_plot(folder, data, out), nl=False)
