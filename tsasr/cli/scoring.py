"""`tsasr score` and `tsasr table`."""

from pathlib import Path

import click

from gss import command
from gss.io.files import format_of, write_atomically

WORD_METRICS = ["wer", "cer", "cpwer", "cpcer", "tcpwer"]

normalize_option = click.option(
    "--normalize", metavar="english|none|FILE.py", default="english", help="FILE.py defines normalize(text)."
)


@click.command()
@click.argument("reference", type=Path)
@click.argument("hypothesis", type=Path)
@click.option(
    "--metric",
    type=click.Choice([*WORD_METRICS, "der"], case_sensitive=False),
    help="wer and cer pair utterances; the others pair speakers, whatever their names.  [default: wer; der for RTTM]",
)
@normalize_option
@click.option("--segments", type=Path, help="A data directory with the speakers and times of an 'ID words' HYPOTHESIS.")
@click.option("--collar", type=command.Seconds(), help="[default: 5 for tcpWER, 0 for DER]")
@click.option("--by", metavar="speaker|recording|FILE", multiple=True, help="Add rows. FILE has 'KEY GROUP' lines.")
@click.option("--alignments", type=Path, help="Write each reference over its hypothesis here.")
@click.option("--json", "json_path", type=Path, help="Also write the figures here.")
def score(
    reference: Path,
    hypothesis: Path,
    metric: str | None,
    normalize: str,
    segments: Path | None,
    collar: float | None,
    by: tuple[str, ...],
    alignments: Path | None,
    json_path: Path | None,
) -> None:
    """Print an error rate, with its 95% interval.

    Each transcript is 'ID words' lines, an .stm file, SegLST (.json) or a data directory; for DER, also an RTTM.
    """
    from tsasr.score import score as run_score
    from tsasr.score.tables import format_alignments, format_json, format_table

    for path in filter(None, (alignments, json_path)):
        command.check_output(path, (reference, hypothesis, *map(Path, by)))
    metric = metric or ("der" if ".rttm" in map(format_of, (reference, hypothesis)) else "wer")
    result = run_score(reference, hypothesis, metric, by, collar, normalize, segments)
    if alignments:
        write_atomically(alignments, "".join(format_alignments(result)))
    if json_path:
        write_atomically(json_path, format_json(result))
    click.echo(format_table(result.metric, [*result.rows, result.total]), nl=False)


@click.command()
@click.option("--row", "rows", metavar="NAME FILE", type=(str, Path), multiple=True, required=True)
def table(rows: tuple[tuple[str, Path], ...]) -> None:
    """Print one table from the totals that 'tsasr score --json' wrote."""
    from tsasr.score.tables import compare

    click.echo(compare(rows), nl=False)
