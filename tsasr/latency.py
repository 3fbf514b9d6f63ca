"""`tsasr latency`: how long after the end of speech a stream gives its last token (Yu et al., ICLR 2021)."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gss.command import progress
from gss.errors import InputError
from gss.io.files import StrPath, read_text
from tsasr.data.anchors import TABLE, read_anchors
from tsasr.data.clips import open_clips, utterances_in
from tsasr.models.timing import TAIL
from tsasr.recognizers import RATE, ModelOptions, load_recognizer
from tsasr.recognizers.pauses import FRAME, speech_span
from tsasr.score.tables import markdown
from tsasr.stream import Stream


class Latency(NamedTuple):
    utterances: int  # that gave a token
    p50: float | None  # seconds of audio, so that waiting for a chunk counts and computing does not
    p90: float | None
    real_time_factor: float

    @classmethod
    def read(cls, path: StrPath) -> Latency:
        try:
            return cls(**json.loads(read_text(path)))
        except json.JSONDecodeError, TypeError:
            raise InputError(f"{path}: is not what 'tsasr latency --json' writes") from None


def format_latencies(rows: Sequence[tuple[str, Latency]]) -> str:
    cells = [["", "Latency in ms, 50th percentile", "90th", "Utterances", "Real-time factor"]]
    for label, (count, *seconds, factor) in rows:
        cells.append(
            [label, *("-" if own is None else f"{1000 * own:.0f}" for own in seconds), str(count), f"{factor:.3f}"]
        )
    return markdown(cells)


def latency(data: StrPath, model: ModelOptions) -> Latency:
    """Each utterance arrives 10 ms at a time, and silence follows it. An anchored model gets those of utt2anchor."""
    clips = {segment.id: clip for segment, clip in open_clips(utterances_in(Path(data)))}
    recognizer, table = load_recognizer(replace(model, streaming=True)), Path(data, TABLE)
    anchors = read_anchors(table) if getattr(recognizer, "is_anchored", False) and table.is_file() else {}
    delays, spent, heard = [], 0.0, 0
    with progress("streaming", sum(clip.length for clip in clips.values()) / RATE) as advance:
        for name, clip in clips.items():
            speech = clip.read(0, clip.length)
            stream = Stream(recognizer, anchor=anchors.get(name))
            samples, started = np.pad(speech, (0, 2 * TAIL)), time.perf_counter()
            spoke = [at + FRAME for at in range(0, len(samples), FRAME) if stream.push(samples[at : at + FRAME])]
            spoke += [len(samples)] * bool(stream.finish())
            spent, heard = spent + time.perf_counter() - started, heard + len(samples) + TAIL
            if spoke:
                delays.append((spoke[-1] - speech_span(speech)[1]) / RATE)
            advance(clip.length / RATE)
    median, high = np.percentile(delays, [50, 90]).tolist() if delays else (None, None)
    return Latency(len(delays), median, high, spent * RATE / max(heard, 1))
