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
RATE = 8000
LONGEST = 8  # digits
NOISE = 10 ** (-70 / 20)  # under the whole string, so that digital silence does not mark where the words are

Digit = tuple[str, np.ndarray]


def read_digits(corpus: Path) -> dict[str, dict[str, list[Digit]]]:
    """By part and speaker. Takes 0 to 4 are the corpus's test split, and 5 to 9 are kept for tuning."""
    parts: dict[str, dict[str, list[Digit]]] = {part: defaultdict(list) for part in ("train", "dev", "test")}
    for path in sorted(corpus.rglob("*")):
        if name := re.fullmatch(r"(\d)_([^\W_]+)_(\d+)\.(wav|flac)", path.name, re.IGNORECASE):
            audio, take = Audio(Recording(path.stem, (path,)), RATE), int(name[3])
            part = "test" if take < 5 else "dev" if take < 10 else "train"
            parts[part][name[2]].append((WORDS[int(name[1])], audio.read(0, audio.length).mean(0)))
    for part, speakers in parts.items():
        if not speakers:
            raise InputError(f"{corpus}: has no {part} recordings; they are named DIGIT_SPEAKER_TAKE.wav or .flac")
    return parts


def strings(digits: list[Digit], uses: int, rng: np.random.Generator) -> Iterator[Digit]:
    """Texts and their audio, with each recording in `uses` places."""
    order = [index for _ in range(uses) for index in rng.permutation(len(digits))]
    while order:
        chosen = [digits[order.pop()] for _ in range(min(rng.integers(1, LONGEST + 1), len(order)))]
        pauses = [rng.uniform(0.05, 0.3), *rng.uniform(0, 0.15, len(chosen) - 1)]
        spoken = [np.pad(audio, (round(pause * RATE), 0)) for (_, audio), pause in zip(chosen, pauses, strict=True)]
        samples = np.pad(np.concatenate(spoken), (0, round(rng.uniform(0.05, 0.3) * RATE)))
        yield " ".join(word for word, _ in chosen), np.clip(samples + rng.normal(0, NOISE, len(samples)), -1, 0.999)


@click.command("prepare.py", cls=command.Script, context_settings=command.CONTEXT)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=Path)
@click.option("--uses", type=click.IntRange(1), default=11, help="Strings that each recording is in.")
def main(corpus: Path, out: Path, uses: int) -> None:
    """Write the Kaldi directories OUT/train, OUT/dev and OUT/test."""
    for seed, (part, speakers) in enumerate(read_digits(corpus).items()):
        rng, folder = np.random.default_rng(seed), (out / part).resolve()
        tables: dict[str, dict[str, str]] = {"wav.scp": {}, "text": {}, "utt2spk": {}}
        with new_folder(folder, force=True) as draft:
            for speaker, digits in speakers.items():
                for number, (text, samples) in enumerate(strings(digits, uses, rng)):
                    key = f"{speaker}-{part}{number:05d}"
                    write_flac(draft / "audio" / f"{key}.flac", samples, RATE)
                    for name, value in zip(tables, (f"{folder}/audio/{key}.flac", text, speaker), strict=True):
                        tables[name][key] = value
            for name, table in tables.items():
                write_table(draft / name, table)


if __name__ == "__main__":
    main()
