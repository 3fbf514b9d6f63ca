"""`tsasr results` and `tsasr report`."""

from pathlib import Path
from typing import Any

import click

from gss import command
from tsasr.cli.scoring import WORD_METRICS, normalize_option


@click.command()
@click.option("-o", "--out", type=Path, required=True, help="The Markdown page. Plots go beside it.")
@click.option("--title", default="Results")
@click.option("--system", "systems", metavar="KEY LABEL DIR", type=(str, str, Path), multiple=True, required=True)
@click.option("--published", type=Path, help="'KEY FIGURE' lines, and 'source WHOSE'.")
@click.option("--ablation", "ablations", metavar="AXIS COUNT DIR", type=(str, int, Path), multiple=True)
@click.option("--diarizer", "diarizers", metavar="LABEL TURNS DIR GSS_DIR", type=(str, Path, Path, Path), multiple=True)
@click.option("--latency", "latencies", metavar="LABEL FILE", type=(str, Path), multiple=True)
def results(out: Path, **options: Any) -> None:
    """Write the tables of a recipe from the folders that steps/score.sh wrote to, and print the main ones."""
    from tsasr.report.results import results as run_results

    command.check_output(out, filter(None, [options["published"]]))
    click.echo(run_results(out, **options), nl=False)


@click.command()
@click.argument("data", type=Path)
@click.argument("separated", type=Path)
@click.argument("text", type=Path)
@click.option("-o", "--out", type=Path, required=True, help="The HTML file.")
@click.option("--recording-id", help="[default: the first by name]")
@click.option("--reference", type=Path, help="STM, SegLST or a data directory.  [default: DATA's own text]")
@click.option(
    "--metric", type=click.Choice(WORD_METRICS, False), help="[default: wer, or cpwer if the segments differ]"
)
@normalize_option
@command.tolerance_option
def report(**options: Any) -> None:
    """Write a page to read and hear one recording of the data directory DATA.

    SEPARATED is what steps/separate.sh made of it, and TEXT has its 'ID words' lines.
    """
    from tsasr.report.meeting import report as run_report

    command.check_output(options["out"], filter(None, (options[key] for key in ("data", "text", "reference"))))
    run_report(**options)
