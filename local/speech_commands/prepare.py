#!/usr/bin/env python3
"""A wake word and then a string of commands, joined from one speaker's recordings in Speech Commands."""

import hashlib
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
from tsasr.data.anchors import LEAST_SOUND, SHORTEST
from tsasr.data.directory import new_folder
from tsasr.recognizers.base import RATE
from tsasr.recognizers.pauses import sound_seconds, speech_span

WORDS = "yes no up down left right on off stop go".split()
WAKE_WORD = "go"  # in the tests. In training any word opens a string, which gives ten times the anchors
PARTS = ("train", "dev", "test")
SHARES = (0.72, 0.8, 1.0)  # of the speakers, summed
USES = {"train": 6, "dev": 2, "test": 2}  # of each recording
LONGEST = 5  # commands
MARGIN = RATE // 20  # samples kept around a word
NOISE = 10 ** (-70 / 20)  # under the whole string, so that digital silence does not mark where the words are

Take = tuple[str, np.ndarray]


def read_takes(corpus: Path) -> dict[str, dict[str, list[Take]]]:
    """By part and speaker, whose name alone decides the part."""
    parts: dict[str, dict[str, list[Take]]] = {part: defaultdict(list) for part in PARTS}
    for path in sorted(corpus.glob("*/*")):
        name, word = (
            re.fullmatch(r"([^\W_]+)_nohash_\d+\.(wav|flac)", path.name, re.IGNORECASE),
            path.parent.name.lower(),
        )
        if name and word in WORDS:
            audio = Audio(Recording(path.stem, (path,)), RATE)
            start, stop = speech_span(samples := audio.read(0, audio.length).mean(0))
            samples = samples[max(start - MARGIN, 0) : stop + MARGIN]
            if len(samples) > (SHORTEST + 0.01) * RATE and sound_seconds(samples) > 2 * LEAST_SOUND:
                draw = hashlib.sha256(name[1].encode()).digest()[0] / 256
                parts[PARTS[np.searchsorted(SHARES, draw, "right")]][name[1]].append((word, samples))
    return parts


def strings(takes: list[Take], part: str, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, str]]:
    """Texts, their audio, and the times of their first words. The first word's recording is not among the rest."""
    wakes = [index for index, (word, _) in enumerate(takes) if word == WAKE_WORD or part == "train"]
    order = [int(index) for _ in range(USES[part]) for index in rng.permutation(len(takes))]
    while order and wakes:
        wake, chosen = int(rng.choice(wakes)), [order.pop() for _ in order[: rng.integers(1, LONGEST + 1)]]
        spoken = [takes[index] for index in (wake, *(index for index in chosen if index != wake))]
        if len(spoken) > 1:
            pauses = (RATE * rng.uniform(0.02, 0.2, len(spoken) + 1)).astype(int)
            parts = [np.pad(audio, (0, pause)) for (_, audio), pause in zip(spoken, pauses[1:], strict=True)]
            samples = np.pad(np.concatenate(parts), (pauses[0], 0))
            times = f"{pauses[0] / RATE:.3f} {(pauses[0] + len(spoken[0][1])) / RATE:.3f}"
            samples = np.clip(samples + rng.normal(0, NOISE, len(samples)), -1, 0.999)
            yield " ".join(word for word, _ in spoken), samples, times


@click.command("prepare.py", cls=command.Script, context_settings=command.CONTEXT)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=Path)
@click.argument("parts", type=click.Choice(PARTS), nargs=-1)
def main(corpus: Path, out: Path, parts: tuple[str, ...]) -> None:
    """Write the Kaldi directory OUT/PART for each part, or for all three."""
    found = read_takes(corpus)
    for part in dict.fromkeys(parts or PARTS):
        rng, folder = np.random.default_rng(PARTS.index(part)), (out / part).resolve()
        tables: dict[str, dict[str, str]] = {"wav.scp": {}, "text": {}, "utt2spk": {}, "utt2anchor": {}}
        with new_folder(folder, force=True) as draft:
            for speaker, takes in found[part].items():
                for number, (text, samples, times) in enumerate(strings(takes, part, rng)):
                    key = f"{speaker}-{number:04d}"
                    write_flac(draft / "audio" / f"{key}.flac", samples, RATE)
                    for name, value in zip(tables, (f"{folder}/audio/{key}.flac", text, speaker, times), strict=True):
                        tables[name][key] = value
            if len(set(tables["utt2spk"].values())) < 2:
                raise InputError(f"{corpus}: has too few speakers for {part}; files are WORD/SPEAKER_nohash_TAKE.wav")
            for name, table in tables.items():
                write_table(draft / name, table)


if __name__ == "__main__":
    main()
