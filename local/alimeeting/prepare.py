#!/usr/bin/env python3
"""AliMeeting, with the text normalisation of the M2MeT challenge."""

from pathlib import Path

from lhotse.recipes.ali_meeting import prepare_ali_meeting

from tsasr.data.corpus import Corpus, choose_part, from_lhotse, main


def prepare(corpus: Path, part: str) -> Corpus:
    close, array = (
        from_lhotse(choose_part(prepare_ali_meeting(corpus, mic=mic, normalize_text="m2met"), part))
        for mic in ("ihm", "mdm")
    )
    # A headset's recording is ROOM_MEETING_GENDER_SPEAKER.
    return Corpus(close, array, group=lambda segment: "_".join(segment.recording.split("_")[:2]))


if __name__ == "__main__":
    main(prepare)
