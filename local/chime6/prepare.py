#!/usr/bin/env python3
"""CHiME-6, by session and room. The distant microphone is the first of each utterance's reference array."""

from pathlib import Path

from lhotse.recipes.chime6 import DATASET_PARTS, prepare_chime6

from gss.io.records import Data, Segment
from tsasr.data.corpus import Corpus, choose_part, from_lhotse, main, on_channels


def session_and_room(segment: Segment) -> str:
    return f"{segment.recording} {segment.extra.get('custom', {}).get('location', '')}".strip()


def prepare(corpus: Path, part: str) -> Corpus:
    choose_part(DATASET_PARTS, part)

    def read(mic: str, **options: bool) -> Data:
        manifests = prepare_chime6(corpus, dataset_parts=[part], mic=mic, normalize_text="kaldi", **options)
        return from_lhotse(manifests[part], lambda supervision: supervision.text)  # redacted speech has none

    distant = on_channels(read("mdm", use_reference_array=True), lambda segment: (segment.channels or (0,))[:1])
    return Corpus(read("ihm"), read("mdm"), distant, session_and_room)


if __name__ == "__main__":
    main(prepare)
