#!/usr/bin/env python3
"""DiPCo, by session, on the 35 microphones of its five arrays."""

from pathlib import Path

from lhotse.recipes.dipco import DATASET_PARTS, prepare_dipco

from tsasr.data.corpus import Corpus, choose_part, from_lhotse, main


def prepare(corpus: Path, part: str) -> Corpus:
    choose_part(DATASET_PARTS, part)
    close, array = (from_lhotse(prepare_dipco(corpus, mic=mic, normalize_text="kaldi")[part]) for mic in ("ihm", "mdm"))
    return Corpus(close, array)


if __name__ == "__main__":
    main(prepare)
