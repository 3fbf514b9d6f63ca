"""Scores as text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import Any

from gss.errors import InputError
from gss.io.files import read_text
from tsasr.score.counts import Counts
from tsasr.score.scoring import Row, Score


def format_table(metric: str, rows: Sequence[Row]) -> str:
    def parts(counts: Counts) -> list[str]:
        total, *errors = astuple(counts)
        if metric != "DER":
            return [str(count) for count in (total, *errors)]
        return [f"{total / 1000:.1f}", *(f"{100 * error / total:.2f}" if total else "-" for error in errors)]

    names = (
        ["Speech, s", "Confusion %", "Missed %", "False alarm %"]
        if metric == "DER"
        else [unit_name(metric), "Sub", "Del", "Ins"]
    )
    cells = [[row.name, format_rate(row), format_interval(row), *parts(row.counts)] for row in rows]
    return markdown([["", f"{metric} %", "95% interval", *names], *cells])


def _count_keys(metric: str) -> list[str]:
    """In a JSON file."""
    return (
        ["speech_ms", "confusion_ms", "missed_ms", "false_alarm_ms"]
        if metric == "DER"
        else [f.name for f in fields(Counts)]
    )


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
        "| " + " | ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:], strict=True)]) + " |\n"
        for line in lines
    )


def format_json(result: Score) -> str:
    def entry(row: Row) -> dict[str, Any]:
        rate = row.counts.rate if row.counts.words else None
        counts = dict(zip(_count_keys(result.metric), astuple(row.counts), strict=True))
        return {"name": row.name, "rate": rate, "interval": row.interval, **counts}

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
        return Row(entry["name"], Counts(*(entry[key] for key in _count_keys(content["metric"]))), entry["interval"])

    text = read_text(path)
    try:
        content = json.loads(text)
        return Score(content["metric"], row(content["total"]), [row(entry) for entry in content["rows"]], [])
    except ValueError, KeyError, TypeError:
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
