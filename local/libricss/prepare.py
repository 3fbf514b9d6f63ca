#!/usr/bin/env python3
"""LibriCSS by overlap condition. Session 0 of each is for development, as in Raj et al. (2021)."""

from pathlib import Path

from lhotse.recipes.libricss import prepare_libricss

from tsasr.data.corpus import Corpus, choose_part, from_lhotse, main

SESSIONS = {"dev": ("0",), "eval": tuple("123456789"), "all": tuple("0123456789")}


def prepare(corpus: Path, part: str) -> Corpus:
    sessions = choose_part(SESSIONS, part)
    close, array = (
        from_lhotse(prepare_libricss(corpus, type=mic)["all"], lambda s: s.recording_id.endswith(sessions))
        for mic in ("ihm", "mdm")
    )
    return Corpus(close, array, group=lambda segment: segment.recording.partition("_")[0])


if __name__ == "__main__":
    main(prepare)
