#!/usr/bin/env python3
"""Word errors with and without a phrase list: a data directory's 100 rarest words, and 900 distractors.

Rarity comes from the wordfreq package, which must be installed. The distractors are rare words that nobody says.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import kaldialign

from gss.io.data import read_data
from tsasr.recognizers import DEFAULT_MODEL, ModelOptions, SearchOptions
from tsasr.search.spelling import fold
from tsasr.transcribe import transcribe

RAREST, DISTRACTORS = 100, 900
COMMON = 50_000  # words that are too common to be distractors


def words_of(text: str) -> list[str]:
    """Spelling counts, so only case and punctuation are taken away."""
    return [word for part in fold(text).split() if (word := part.strip("'"))]


def choose(truth: Mapping[str, list[str]], seed: int) -> tuple[list[str], list[str]]:
    import wordfreq

    rng, said = random.Random(seed), {word for words in truth.values() for word in words}
    rarest = sorted(sorted(said), key=lambda word: (wordfreq.word_frequency(word, "en"), rng.random()))[:RAREST]
    others = [w for w in wordfreq.top_n_list("en", 10**6)[COMMON:] if w.isascii() and w.isalpha() and w not in said]
    return rarest, rng.sample(others, DISTRACTORS)


def count_errors(truth: Mapping[str, list[str]], heard: Mapping[str, list[str]], rarest: list[str]) -> list[int]:
    """Errors on the rarest words, how often those are said, and the same two for the other words."""
    counts, listed = [0, 0, 0, 0], set(rarest)
    for key, words in truth.items():
        for said, written in kaldialign.align(words, heard[key], ""):
            place = 0 if (said or written) in listed else 2
            counts[place] += said != written
            counts[place + 1] += bool(said)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    truth = {segment.id: words_of(segment.text or "") for segment in read_data(options.data).segments}
    rarest, distractors = choose(truth, options.seed)
    print("| Search | Errors on the rarest words | WER % on the others | Seconds |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        (phrases := Path(folder, "phrases")).write_text("\n".join(rarest + distractors), "utf-8")
        for name, search in (("Greedy", SearchOptions()), ("--phrases", SearchOptions(phrases=phrases))):
            started, model = time.perf_counter(), ModelOptions(options.model, "en", search=search)
            heard = {own.segment.id: words_of(own.text) for own in transcribe([options.data], model)}
            wrong, said, others_wrong, others = count_errors(truth, heard, rarest)
            seconds = time.perf_counter() - started
            print(f"| {name} | {wrong} of {said} | {100 * others_wrong / others:.2f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
