"""Scores as text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from gss.errors import InputError
from gss.io.files import read_text
from tsasr.score.counts import Counts
from tsasr.score.scoring import Row, Score


def format_table(metric: str, rows: Sequence[Row]) -> str:
    header = ["", f"{metric} %", "95% interval", unit_name(metric), "Sub", "Del", "Ins"]
    cells = [[r.name, format_rate(r), format_interval(r), *map(str, asdict(r.counts).values())] for r in rows]
    return markdown([header, *cells])


def unit_name(metric: str) -> str:
    return "Characters" if metric.endswith("CER") else "Words"


def format_rate(row: Row) -> str:
    return f"{row.counts.rate:.2f}" if row.counts.words else "-"


def format_interval(row: Row) -> str:
    return "{:.2f} - {:.2f}".format(*row.interval) if row.interval else "-"


def escape(text: str) -> str:
    return re.sub(r"[\\|<*`[]", r"\\\g<0>", " ".join(text.split()))


def markdown(cells: Sequence[Sequence[str]]) -> str:
    """A header and rows, as a Markdown table that also reads well in a terminal."""
    lines = [[escape(cell) for cell in line] for line in cells]
    widths = [max(2, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]])
    return "".join(
        "| " + " | ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) + " |\n" for line in lines
    )


def format_json(result: Score) -> str:
    def entry(row: Row) -> dict[str, Any]:
        rate = row.counts.rate if row.counts.words else None
        return {"name": row.name, "rate": rate, "interval": row.interval, **asdict(row.counts)}

    content = {"metric": result.metric, "total": entry(result.total), "rows": [entry(row) for row in result.rows]}
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def format_alignments(result: Score) -> Iterator[str]:
    """For each unit, the reference over the hypothesis, with S, D or I under each error."""
    for unit in result.units:
        columns = [
            (said or "*", heard or "*", "" if said == heard else "S" if said and heard else "D" if said else "I")
            for said, heard in unit.alignment
        ]
        yield f"{unit.name}\n"
        for index, label in enumerate(("REF", "HYP", "   ")):
            yield " ".join([label, *(column[index].ljust(max(map(len, column))) for column in columns)]).rstrip() + "\n"
        yield "\n"


def read_score(path: Path) -> Score:
    """What `format_json` wrote."""

    def row(entry: dict[str, Any]) -> Row:
        return Row(entry["name"], Counts(*(entry[field.name] for field in fields(Counts))), entry["interval"])

    text = read_text(path)
    try:
        content = json.loads(text)
        return Score(content["metric"], row(content["total"]), [row(entry) for entry in content["rows"]], [])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: not a file from 'tsasr score --json'") from None


def common_metric(paths: Sequence[Path], scores: Sequence[Score]) -> str:
    for path, result in zip(paths, scores, strict=True):
        if result.metric != scores[0].metric:
            raise InputError(f"{path}: its metric differs from that of {paths[0]}")
    return scores[0].metric


def compare(systems: Sequence[tuple[str, Path]]) -> str:
    """A table with a row for each system's name and its file from `format_json`."""
    names, paths = zip(*systems, strict=True)
    scores = [read_score(path) for path in paths]
    rows = [replace(result.total, name=name) for name, result in zip(names, scores, strict=True)]
    return format_table(common_metric(paths, scores), rows)
