"""The utterances of each speaker in a data directory."""

import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from gss.errors import InputError
from gss.io.data import is_data
from gss.io.records import Segment
from tsasr.data.clips import leave_out, open_clips, utterances_in
from tsasr.recognizers.batching import WHOLE_SECONDS, Clip

SHORTEST = 0.1  # seconds
PROBE = 160  # samples that stand for an utterance's audio

Utterances = list[tuple[Segment, Clip]]


def read_speakers(data: Path, tolerance: float, is_unsupervised: bool) -> dict[str, Utterances]:
    if not is_data(data):
        raise InputError(f"{data}: is not a data directory")
    opened, speakers, unfit = open_clips(utterances_in(data), None, tolerance), defaultdict(list), []
    if not opened:
        raise InputError(f"{data}: has no utterances")
    for segment, clip in sorted(opened, key=lambda pair: (pair[0].speaker, pair[0].id)):
        if SHORTEST <= segment.duration <= WHOLE_SECONDS:
            speakers[segment.speaker].append((replace(segment, text=None) if is_unsupervised else segment, clip))
        else:
            unfit.append(segment)
    leave_out(unfit, len(opened), f"are not between {SHORTEST} and {WHOLE_SECONDS:g} s long")
    if max(map(len, speakers.values())) < 2:
        raise InputError(f"{data}: every speaker has only one utterance, and needs 2 or more; is utt2spk missing?")
    return dict(speakers)


def signature(utterances: Utterances) -> list[object]:
    """What differs if the data does, and not if it has only been moved or split."""
    parts: list[object] = []
    for segment, clip in utterances:
        probe = np.round(clip.read(clip.length // 2, clip.length // 2 + PROBE) * 2**12).astype(np.int32)
        parts.append((segment.id, segment.text, clip.length, zlib.crc32(probe.tobytes())))
    return parts
