"""Names for speakers, from a recording of each person."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from gss.errors import InputError, log
from gss.io.audio import Audio
from gss.io.files import StrPath
from gss.io.records import Recording
from tsasr.recognizers import RATE
from tsasr.speakers.encoder import VoiceEncoder, centroid

MIN_SECONDS, MAX_SECONDS = 1.0, 120
MATCH = 0.71  # the least cosine between a person's recording and their speech in the meeting


def enroll(people: Mapping[str, StrPath], encoder: VoiceEncoder) -> dict[str, np.ndarray]:
    """Each person's embedding, under their name with _ for spaces, which RTTM and STM cannot hold."""
    voices = {}
    for name, path in people.items():
        audio = Audio(Recording(name, (Path(path),)), RATE)
        samples = audio.read(0, min(audio.length, MAX_SECONDS * RATE)).mean(0)
        frames = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600)
        speech = frames[frames.std(1) > frames.std(1).max(initial=0) / 30].ravel()
        if len(speech) < MIN_SECONDS * RATE:
            raise InputError(f"{path}: has under {MIN_SECONDS:.0f} s of sound, too little to know {name} by")
        voices["_".join(name.split())] = centroid(next(encoder.windows([speech])).vectors)
    return voices


def match(speakers: Mapping[str, np.ndarray], people: Mapping[str, np.ndarray]) -> dict[str, str]:
    """The person's name for each speaker who has one, from the embeddings of both."""
    names = {}
    if speakers:
        cosines = np.stack(list(speakers.values())) @ np.stack(list(people.values())).T
        # Someone who is absent must not take a speaker from the best match.
        for row, column in zip(*linear_sum_assignment(np.maximum(cosines - MATCH, 0) ** 2, maximize=True), strict=True):
            if cosines[row, column] >= MATCH:
                names[list(speakers)[row]] = list(people)[column]
    for name in people:
        if name not in names.values():
            log.warning(f"no speaker sounds like {name}")
    return names
