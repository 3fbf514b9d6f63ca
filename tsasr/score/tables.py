"""Scores as text."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from gss.errors import InputError
from gss.io.files import read_text
from tsasr.score.counts import Counts
from tsasr.score.scoring import Row, Score


def format_table(metric: str, rows: Sequence[Row]) -> str:
    """A Markdown table that also reads well in a terminal."""
    lines = [["", f"{metric} %", "95% interval", "Words", "Sub", "Del", "Ins"]]
    for row in rows:
        name = "".join(f"\\{character}" if character in "\\|<*`[" else character for character in row.name)
        rate = f"{row.counts.rate:.2f}" if row.counts.words else "-"
        interval = "{:.2f} - {:.2f}".format(*row.interval) if row.interval else "-"
        lines.append([name, rate, interval, *map(str, asdict(row.counts).values())])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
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


def compare(systems: Sequence[tuple[str, Path]]) -> str:
    """A table with a row for each system's name and its file from `format_json`."""
    metrics, rows = set(), []
    for name, path in systems:
        text = read_text(path)
        try:
            content = json.loads(text)
            total = content["total"]
            metrics.add(content["metric"])
            rows.append(Row(name, Counts(*(total[field.name] for field in fields(Counts))), total["interval"]))
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path}: not a file from 'tsasr score --json'") from None
        if len(metrics) > 1:
            raise InputError(f"{path}: its metric differs from that of {systems[0][1]}")
    return format_table(metrics.pop(), rows)
