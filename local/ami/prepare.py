#!/usr/bin/env python3
"""AMI as icefall prepares it, on the eight microphones of the first array."""

from functools import partial
from pathlib import Path

from lhotse.recipes.ami import PARTITIONS, prepare_ami

from gss.io.records import Segment
from tsasr.data.corpus import Corpus, choose_part, from_lhotse, main, on_channels

PARTITION = "full-corpus-asr"


def prepare(corpus: Path, part: str) -> Corpus:
    choose_part(PARTITIONS[PARTITION], part)
    read = partial(prepare_ami, corpus, partition=PARTITION, normalize_text="kaldi", max_words_per_segment=30)
    close, arrays = (from_lhotse(read(mic=mic)[part]) for mic in ("ihm", "mdm"))

    def first_array(segment: Segment) -> list[int]:
        paths = arrays.recordings[segment.recording].paths
        return [channel for channel, path in enumerate(paths) if ".Array1-" in path.name]

    return Corpus(close, on_channels(arrays, first_array))


if __name__ == "__main__":
    main(prepare)
