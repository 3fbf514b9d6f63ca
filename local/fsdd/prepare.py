#!/usr/bin/env python3
"""Strings of digits, joined from the Free Spoken Digit Dataset's recordings of single ones."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from gss import command
from gss.errors import InputError
from gss.io.audio import Audio, write_flac
from gss.io.kaldi import write_table
from gss.io.records import Recording
from tsasr.data.directory import new_folder

WORDS = "zero one two three four five six seven eight nine".split()
PARTS = ("train", "dev", "test")
RATE = 8000
USES = 11  # of each recording
REPEATS = 0.25  # of the training digits are made the same as the one before, which is the hard case
LONGEST = 8  # digits
NOISE = 10 ** (-70 / 20)  # under the whole string, so that digital silence does not mark where the words are

Digit = tuple[str, np.ndarray]


def read_digits(corpus: Path) -> dict[str, dict[str, list[Digit]]]:
    """By part and speaker. Takes 0 to 4 are the corpus's test split, and 5 to 9 are kept for tuning."""
    parts: dict[str, dict[str, list[Digit]]] = {part: defaultdict(list) for part in PARTS}
    for path in sorted(corpus.rglob("*")):
        if name := re.fullmatch(r"(\d)_([^\W_]+)_(\d+)\.(wav|flac)", path.name, re.IGNORECASE):
            audio, take = Audio(Recording(path.stem, (path,)), RATE), int(name[3])
            part = "test" if take < 5 else "dev" if take < 10 else "train"
            parts[part][name[2]].append((WORDS[int(name[1])], audio.read(0, audio.length).mean(0)))
    for part, speakers in parts.items():
        if not speakers:
            raise InputError(f"{corpus}: has no {part} recordings; they are named DIGIT_SPEAKER_TAKE.wav or .flac")
    return parts


def strings(digits: list[Digit], repeats: float, rng: np.random.Generator) -> Iterator[Digit]:
    """Texts and their audio."""
    order = [index for _ in range(USES) for index in rng.permutation(len(digits))]
    for place in range(len(order) - 1 if repeats else 0):
        if rng.random() < repeats:
            word = digits[order[place]][0]
            twin = next((later for later in range(place + 1, len(order)) if digits[order[later]][0] == word), place + 1)
            order[place + 1], order[twin] = order[twin], order[place + 1]
    while order:
        chosen = [digits[order.pop()] for _ in range(min(int(rng.integers(1, LONGEST + 1)), len(order)))]
        pauses = [rng.uniform(0.05, 0.3), *rng.uniform(0, 0.15, len(chosen) - 1)]
        spoken = [np.pad(audio, (round(pause * RATE), 0)) for (_, audio), pause in zip(chosen, pauses, strict=True)]
        samples = np.pad(np.concatenate(spoken), (0, round(rng.uniform(0.05, 0.3) * RATE)))
        yield " ".join(word for word, _ in chosen), np.clip(samples + rng.normal(0, NOISE, len(samples)), -1, 0.999)


@click.command("prepare.py", cls=command.Script, context_settings=command.CONTEXT)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=Path)
@click.argument("parts", type=click.Choice(PARTS), nargs=-1)
def main(corpus: Path, out: Path, parts: tuple[str, ...]) -> None:
    """Write the Kaldi directory OUT/PART for each part, or for all three."""
    found = read_digits(corpus)
    for part in dict.fromkeys(parts or PARTS):
        rng, folder, speakers = np.random.default_rng(PARTS.index(part)), (out / part).resolve(), found[part]
        tables: dict[str, dict[str, str]] = {"wav.scp": {}, "text": {}, "utt2spk": {}}
        with new_folder(folder, force=True) as draft:
            for speaker, digits in speakers.items():
                for number, (text, samples) in enumerate(strings(digits, REPEATS * (part == "train"), rng)):
                    key = f"{speaker}-{part}{number:05d}"
                    write_flac(draft / "audio" / f"{key}.flac", samples, RATE)
                    for name, value in zip(tables, (f"{folder}/audio/{key}.flac", text, speaker), strict=True):
                        tables[name][key] = value
            for name, table in tables.items():
                write_table(draft / name, table)


if __name__ == "__main__":
    main()
