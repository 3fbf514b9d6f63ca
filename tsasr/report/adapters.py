"""`tsasr adapters table`: methods of adaptation side by side, for the speakers of one test set."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from gss.errors import InputError
from gss.io.files import StrPath, write_atomically
from tsasr.adapt.records import Record, record_of
from tsasr.data.speakers import ADULT, read_ages
from tsasr.methods.adapters import RECORDS, SHARED
from tsasr.score.counts import RESAMPLES, Counts
from tsasr.score.scoring import score
from tsasr.score.tables import escape, markdown

NOTES = """WER is over all words; the mean, the median and the worst are over speakers. The change is relative to the
first row, and its 95% interval resamples utterances. Bytes are those of one speaker's file. Training is the wall time
of all jobs, with the first pass unless it was cached, divided by the speakers.
"""


class System(NamedTuple):
    label: str
    utterances: int  # of each speaker, that it was trained on
    text: Path
    adapters: Path | None  # a folder, or one file


def table(
    data: Path, systems: Sequence[System], out: Path, title: str = "Results", normalize: StrPath = "english"
) -> str:
    """Write the page, and return its tables. The first system is the one that the others are compared with."""
    ages = read_ages(data) if (data / "spk2age").exists() else {}
    most, scores = (
        max(own.utterances for own in systems),
        [score(data, own.text, by=["speaker"], normalize=normalize) for own in systems],
    )
    if not scores[0].total.counts.words:
        raise InputError(f"{data}: has no words to score")
    base = np.array([unit.counts.errors for unit in scores[0].units])
    groups = {"Children": True, "Adults": False} if ages else {}
    cells = [
        ["", "WER %", "Change %", "95% interval", "Mean", "Median", "Worst", *groups, "Kept", "Bytes", "Training, s"]
    ]
    curves: dict[str, dict[int, str]] = defaultdict(dict)
    for system, result in zip(systems, scores, strict=True):
        curves[system.label][system.utterances] = f"{result.total.counts.rate:.1f}"
        if 0 < system.utterances < most:
            continue
        speakers = {row.name: row.counts for row in result.rows if row.counts.words}
        rates = [counts.rate for counts in speakers.values()]
        by_age = [
            sum(
                (counts for name, counts in speakers.items() if name in ages and (ages[name] < ADULT) == is_child),
                Counts(),
            )
            for is_child in groups.values()
        ]
        figures = [fmean(rates), median(rates), max(rates), *(counts.rate for counts in by_age)]
        change = (
            _change(base, np.array([unit.counts.errors for unit in result.units])) if system.adapters else ["-", "-"]
        )
        shown = ["-" if np.isnan(figure) else f"{figure:.1f}" for figure in figures]
        cells.append(
            [
                system.label,
                curves[system.label][system.utterances],
                *change,
                *shown,
                *_costs(system.adapters, len(speakers)),
            ]
        )
    tables = markdown(cells)
    if len(counts := sorted({own.utterances for own in systems} - {0})) > 1:
        rows = [[label, *(own.get(count, "-") for count in counts)] for label, own in curves.items() if 0 not in own]
        tables += "\nWER % by the number of utterances that each speaker enrols with:\n\n"
        tables += markdown([["", *map(str, counts)], *rows])
    size = f"{scores[0].total.counts.words} words from {len(scores[0].rows)} speakers"
    write_atomically(out, f"# {escape(title)}\n\n{size}.\n\n{tables}\n{NOTES}\n")
    return tables


def _change(before: np.ndarray, after: np.ndarray) -> list[str]:
    if not before.any():
        return ["-", "-"]
    pairs, repeats = np.unique(np.stack([before, after], 1), axis=0, return_counts=True)
    old, new = (np.random.default_rng(0).multinomial(len(before), repeats / len(before), RESAMPLES) @ pairs).T
    low, high = np.percentile(100 * (new[old > 0] / old[old > 0] - 1), [2.5, 97.5])
    return [f"{100 * (after.sum() / before.sum() - 1):+.1f}", f"{low:+.0f} to {high:+.0f}"]


def _costs(adapters: Path | None, speakers: int) -> list[str]:
    """How many speakers got an adapter, the bytes of one, and the seconds for each speaker."""
    if adapters is None:
        return ["-"] * 3
    if adapters.is_file():
        noted = record_of(adapters)
        return ["-", "0", f"{Record.read(noted).seconds / speakers:.1f}" if noted.exists() else "-"]
    own, shared = ([*map(Record.read, folder.glob(f"{RECORDS}/*.json"))] for folder in (adapters, adapters / SHARED))
    size = max((path.stat().st_size for path in adapters.glob("*.safetensors")), default=0)
    seconds = sum(record.seconds for record in own + shared) / max(len(own), 1)
    return [f"{sum(record.is_kept for record in own)}/{len(own)}", f"{size:,}", f"{seconds:.1f}"]
