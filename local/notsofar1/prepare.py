#!/usr/bin/env python3
"""NOTSOFAR-1's multi-channel track, where each array's recording of a meeting is a session."""

from dataclasses import replace
from pathlib import Path

from lhotse.recipes.notsofar1 import prepare_notsofar1

from gss.io.records import Data
from tsasr.data.corpus import Corpus, choose_part, from_lhotse, main


def prepare(corpus: Path, part: str) -> Corpus:
    def read(mic: str) -> Data:
        data = from_lhotse(choose_part(prepare_notsofar1(corpus, mic=mic), part))
        # Lhotse names an utterance by its times alone, which two speakers can share.
        return replace(data, segments=[replace(s, id=f"{s.id}_{s.speaker}") for s in data.segments])

    return Corpus(read("ihm"), read("mdm"), group=lambda segment: segment.recording.partition("_close_talk")[0])


if __name__ == "__main__":
    main(prepare)
