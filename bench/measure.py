"""Time and peak memory of a whole process, and a table of them."""

import os
import platform
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Run:
    name: str
    seconds: float
    megabytes: float
    quality: dict[str, float] = field(default_factory=dict)


def expand(template: str, paths: Mapping[str, Path]) -> list[str]:
    """The words of a command line, with each {name} replaced. No shell sees them."""
    return [re.sub(r"\{(\w+)\}", lambda m: str(paths.get(m[1], m[0])), word) for word in shlex.split(template)]


def measure(name: str, words: Sequence[str], folder: Path) -> Run:
    """Run a command, with its output in folder/stdout and folder/stderr."""
    # These two force old kernels on OpenBLAS, and would slow one side more than the other.
    environment = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
        began = time.perf_counter()
        process = subprocess.Popen(words, stdout=stdout, stderr=stderr, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{name} failed:\n{(folder / 'stderr').read_text(errors='replace')[-2000:]}")
    return Run(name, seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"model name\s*: (.*)", info)
    flags = [flag for flag in ("avx2", "avx512f", "avx512_bf16") if flag in info.split()]
    return ", ".join([model[1] if model else platform.machine(), f"{os.cpu_count()} cores", *flags])


def format_runs(title: str, runs: Sequence[Run]) -> str:
    """A Markdown table. Times are also given as multiples of the first run's."""
    measures = list(runs[0].quality)
    rows = [[title, "Seconds", "Times ours", "Peak MB", *measures], ["---"] + ["--:"] * (3 + len(measures))]
    for run in runs:
        figures = [f"{run.seconds:.2f}", f"{run.seconds / runs[0].seconds:.2f}", f"{run.megabytes:.0f}"]
        rows.append([run.name, *figures, *(f"{run.quality[measure]:.2f}" for measure in measures)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
