"""`tsasr latency`: how long after the end of speech a stream gives its last token (Yu et al., ICLR 2021)."""

import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gss.command import progress
from gss.errors import InputError
from gss.io.files import StrPath
from tsasr.data.clips import open_clips, utterances_in
from tsasr.models.timing import TAIL
from tsasr.recognizers import RATE, ModelOptions, load_recognizer
from tsasr.recognizers.pauses import FRAME, speech_end
from tsasr.stream import Stream


class Latency(NamedTuple):
    utterances: int  # that gave a token
    p50: float  # seconds of audio, so that waiting for a chunk counts and computing does not
    p90: float
    real_time_factor: float


def latency(data: StrPath, model: ModelOptions) -> Latency:
    """Each utterance arrives 10 ms at a time, and silence follows it."""
    clips = [clip for _, clip in open_clips(utterances_in(Path(data)))]
    recognizer = load_recognizer(replace(model, streaming=True))
    delays, spent, heard = [], 0.0, 0
    with progress("streaming", sum(clip.length for clip in clips) / RATE) as advance:
        for clip in clips:
            speech = clip.read(0, clip.length)
            samples, stream, started = np.pad(speech, (0, 2 * TAIL)), Stream(recognizer), time.perf_counter()
            spoke = [at + FRAME for at in range(0, len(samples), FRAME) if stream.push(samples[at : at + FRAME])]
            spoke += [len(samples)] * bool(stream.finish())
            spent, heard = spent + time.perf_counter() - started, heard + len(samples) + TAIL
            if spoke:
                delays.append((spoke[-1] - speech_end(speech)) / RATE)
            advance(clip.length / RATE)
    if not delays:
        raise InputError(f"{data}: the model gave no words, so it has no latency")
    return Latency(len(delays), *np.percentile(delays, [50, 90]).tolist(), spent * RATE / heard)  # type: ignore[call-arg]
