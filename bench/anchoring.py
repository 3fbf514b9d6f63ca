#!/usr/bin/env python3
"""WER and time of `tsasr transcribe` without and with --anchor, each as a whole process.

Each folder holds audio files and their 'ID words' lines in a file named text. The other options go to both runs.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import machine, measure

from gss.io.kaldi import read_table
from tsasr.score import score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--anchor", default="0:2")
    options, more = parser.parse_known_args()
    print(f"{machine()}\n\n| | Words | WER %: plain | Anchored | Seconds: plain | Times that, anchored |")
    print("|---|--:|--:|--:|--:|--:|")
    for folder in options.folders:
        names = read_table(folder / "text")
        files = [str(path) for path in sorted(folder.iterdir()) if path.stem in names]
        command, totals, seconds = [str(Path(sys.executable).with_name("tsasr")), "transcribe", *files, *more], [], []
        for own in ([], ["--anchor", options.anchor]):
            with tempfile.TemporaryDirectory() as scratch:
                seconds.append(measure(folder.name, [*command, *own], Path(scratch)).seconds)
                totals.append(score(folder / "text", Path(scratch, "stdout")).total.counts)
        rates = " | ".join(f"{counts.rate:.1f}" for counts in totals)
        print(
            f"| {folder.name} | {totals[0].words} | {rates} | {seconds[0]:.0f} | {seconds[1] / seconds[0]:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
