"""`tsasr results`: a recipe's tables, with the command, version and compute behind each figure."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from gss.errors import InputError
from gss.io.files import read_lines, write_atomically
from gss.io.kaldi import read_table
from tsasr.latency import Latency, format_latencies
from tsasr.score.scoring import Score
from tsasr.score.tables import common_metric, escape, format_interval, format_rate, markdown, read_score, unit_name

STEPS = ("prepare", "diarize", "separate", "train", "decode", "score")


@dataclass(frozen=True)
class Step:
    version: str
    seconds: int  # summed over its jobs
    threads: int
    command: str

    @property
    def compute(self) -> str:
        minutes, seconds = divmod(self.seconds, 60)
        return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d} x {self.threads}"


@dataclass(frozen=True)
class System:
    key: str  # in the file of published figures
    label: str
    folder: Path
    score: Score
    steps: dict[str, Step]

    @classmethod
    def read(cls, key: str, label: str, folder: Path) -> System:
        """From a folder that steps/score.sh has written to."""
        steps = {}
        for name in STEPS:
            for place, line in read_lines(path) if (path := folder / f"{name}.history").exists() else ():
                fields = line.split("\t", 3)
                if len(fields) < 4 or not fields[1].isdecimal() or not fields[2].isdecimal():
                    raise InputError(f"{place}: expected a version, seconds, threads and a command, with tabs between")
                steps[name] = Step(fields[0], int(fields[1]), int(fields[2]), fields[3])
        return cls(key, label, folder, read_score(folder / "score.json"), steps)


def results(
    out: Path,
    title: str,
    systems: Sequence[tuple[str, str, Path]],
    published: Path | None = None,
    ablations: Sequence[tuple[str, int, Path]] = (),
    diarizers: Sequence[tuple[str, Path, Path, Path]] = (),
    latencies: Sequence[tuple[str, Path]] = (),
) -> str:
    """Write the page, with each ablation's plot beside it, and return its main tables.

    A system is a key, a label and a folder; a point of an ablation is its axis, its value and a folder. A diarizer
    is a label, the folder of its turns, and those of their scores without and with GSS. A latency is a label
    and the file of `tsasr latency --json`.
    """
    main = [System.read(*system) for system in systems]
    axes = defaultdict(list)
    for axis, value, folder in sorted(ablations, key=lambda point: point[1]):
        axes[axis].append(System.read("", str(value), folder))
    compared = main + [point for points in axes.values() for point in points]
    metric = common_metric([system.folder for system in compared], [system.score for system in compared])
    theirs = {key.lower(): value for key, (value, _) in read_table(published).items()} if published else {}
    if theirs and "source" not in theirs:
        raise InputError(f"{published}: needs a line 'source WHOSE FIGURES THESE ARE'")

    first = _table("", main, theirs)
    page = [f"# {escape(title)}\n", first, "Times are summed over jobs, and followed by the threads of each.\n"]
    if theirs:
        page.append(f"The published figures are not ours. They are from {escape(theirs['source'])}.\n")
    labelled = [(system.label, system) for system in main]
    if diarizers:
        pairs = [
            (turns, System.read("", f"{label}, without GSS", plain), System.read("", f"{label}, with GSS", separated))
            for label, turns, plain, separated in diarizers
        ]
        table = _by_diarizer([label for label, *_ in diarizers], pairs)
        first, page = f"{first}\n{table}", [*page, "## Diarizers\n", table]
        labelled += [(system.label, system) for _, *both in pairs for system in both]
    if latencies:
        table = format_latencies([(label, Latency.read(path)) for label, path in latencies])
        first, page = f"{first}\n{table}", [*page, "## Latency\n", table]
    page += [f"## {metric} by group\n", _by_group(main)]
    for axis, points in axes.items():
        from tsasr.report.plots import plot

        picture = out.with_name(re.sub(r"\W+", "_", axis.lower()) + ".png")
        write_atomically(picture, plot(axis, metric, [(int(point.label), point.score.total) for point in points]))
        page += [f"## {escape(axis)}\n", _table(axis, points, {}), f"![{metric} by {escape(axis)}]({picture.name})\n"]

    page.append("## Commands\n")
    labelled += [(f"{axis}: {point.label}", point) for axis, points in axes.items() for point in points]
    for label, system in labelled:
        lines = (f"    # tsasr {step.version}\n    {step.command}\n" for step in system.steps.values())
        page += [f"{escape(label)}:\n", "".join(lines)]
    write_atomically(out, "\n".join(page))
    return first


def _table(corner: str, systems: Sequence[System], theirs: dict[str, str]) -> str:
    metric = systems[0].score.metric
    columns = {
        corner: [system.label for system in systems],
        f"{metric} %": [format_rate(system.score.total) for system in systems],
        "95% interval": [format_interval(system.score.total) for system in systems],
        unit_name(metric): [str(system.score.total.counts.words) for system in systems],
    }
    if theirs:
        columns["Published (theirs)"] = [theirs.get(system.key.lower(), "-") for system in systems]
    for header, step in (("Separation", "separate"), ("Training", "train"), ("Decoding", "decode")):
        if any(step in system.steps for system in systems):
            columns[header] = [system.steps[step].compute if step in system.steps else "-" for system in systems]
    return markdown([list(columns), *zip(*columns.values(), strict=True)])


def _by_diarizer(labels: Sequence[str], pairs: Sequence[tuple[Path, System, System]]) -> str:
    metric = pairs[0][1].score.metric
    cells = [["Diarizer", "DER %", f"{metric} % without GSS", "With GSS", "Diarization"]]
    for label, (turns, plain, separated) in zip(labels, pairs, strict=True):
        der = format_rate(read_score(turns / "der.json").total) if (turns / "der.json").exists() else "-"
        compute = step.compute if (step := plain.steps.get("diarize")) and step.threads else "-"
        cells.append([label, der, format_rate(plain.score.total), format_rate(separated.score.total), compute])
    return markdown(cells)


def _by_group(systems: Sequence[System]) -> str:
    rows = [{row.name: row for row in system.score.rows if row.counts.words} for system in systems]
    names = sorted({name for own in rows for name in own})
    cells = [[name, *(format_rate(own[name]) if name in own else "-" for own in rows)] for name in names]
    means = [f"{fmean(row.counts.rate for row in own.values()):.2f}" if own else "-" for own in rows]
    return markdown([["", *(system.label for system in systems)], *cells, ["Mean of the rows", *means]])
