"""`gss diarize`: one pass over the recording finds the places, and a second says when each is heard."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from gss.backend import Array, open_backend
from gss.command import progress
from gss.devices import align
from gss.diarize.activity import class_forms, evidence, simultaneity, turns_from
from gss.diarize.blocks import ONSET, SPEECH, Blocks
from gss.diarize.places import Places, places_in, pool, prune, speakers_of
from gss.enhance import check_samples
from gss.errors import InputError, log
from gss.io.audio import Audio, finite
from gss.io.files import StrPath, as_paths
from gss.io.records import Recording, Segment
from gss.io.rttm import recording_name
from gss.task import check_rate
from gss.windows import MAX_SPEAKERS

BLOCKS_AT_ONCE = 4  # bounds memory, whatever the cores

Turn = tuple[str, float, float]  # speaker, start, end


def diarize(samples: Array, rate: int, num_speakers: int | None = None) -> list[Turn]:
    """The turns in samples (channels, N), in the form that `gss.enhance` takes."""
    host = check_samples(samples)
    check_rate(rate, "the audio")

    def read(start: int, stop: int, channels: Sequence[int]) -> np.ndarray:
        block = finite(host[list(channels), start:stop].astype(np.float32, copy=False))
        return np.pad(block, ((0, 0), (0, stop - start - block.shape[1])))

    blocks = Blocks(read, host.shape[1], rate, tuple(range(len(host))))
    return _diarize(blocks, host.shape[1] / rate, num_speakers, "the audio")


def diarize_audio(audio: Audio, channels: Sequence[int] | None = None, num_speakers: int | None = None) -> list[Turn]:
    check_rate(audio.rate, audio.name)
    blocks = Blocks(audio.read, audio.length, audio.rate, audio.check_channels(channels))
    return _diarize(blocks, audio.duration, num_speakers, audio.name)


def diarize_recording(
    audio: StrPath | Sequence[StrPath],
    num_speakers: int | None = None,
    channels: Sequence[int] | None = None,
    recording_id: str | None = None,
) -> list[Segment]:
    """The turns in audio files that are the channels of one recording, timed as in the first."""
    paths = as_paths(audio)
    name = recording_name(recording_id, paths[0])
    with tempfile.TemporaryDirectory() as scratch:
        aligned = align(paths, Path(scratch), channels)
        opened = Audio(Recording(name, aligned), tolerance=math.inf)
        return as_segments(name, diarize_audio(opened, channels, num_speakers))


def _diarize(blocks: Blocks, duration: float, count: int | None, name: str) -> list[Turn]:
    if count is not None and not 1 <= count <= MAX_SPEAKERS:
        raise InputError(f"the number of speakers is from 1 to {MAX_SPEAKERS}, not {count}")
    if not blocks.channels:
        return []
    if len(blocks.channels) == 1:
        raise InputError(
            f"{name}: has only one channel that is neither dead nor a copy, so voices cannot be told apart by place. "
            "'tsasr diarize' does it by their sound"
        )
    rounds = [blocks.spans[first : first + BLOCKS_AT_ONCE] for first in range(0, len(blocks.spans), BLOCKS_AT_ONCE)]
    with open_backend(np) as backend, progress("diarizing", 2 * duration) as advance:
        found: list[Places] = []
        for spans in rounds:
            found = [pool(found + backend.map(lambda span: places_in(blocks.block(span, ONSET)), spans))]
            advance(duration / len(rounds))
        if not len(found[0].chunks):
            return []
        places = prune(found[0], count or 1)
        forms = class_forms(places, blocks.width)
        parts = []
        for spans in rounds:
            parts += backend.map(lambda span: evidence(blocks.block(span, SPEECH), forms, blocks.width), spans)
            advance(duration / len(rounds))

    shares = np.concatenate(parts, 1)
    together = simultaneity(shares, blocks.seconds)
    speakers = speakers_of(places, together, count)
    by_speaker = np.concatenate([shares[:1], (speakers == np.unique(speakers)[:, None]) @ shares[1:]])
    turns = name_speakers((str(n), a, min(b, duration)) for n, a, b in turns_from(by_speaker, blocks.seconds))
    if count and (heard := len({speaker for speaker, _, _ in turns})) < count:
        log.warning(f"{name}: speech comes from {heard} place(s), not {count}")
    return turns


def name_speakers(turns: Iterable[Turn]) -> list[Turn]:
    """In order of time and on whole centiseconds, with the speakers as spk1, spk2 and so on by their first turn."""
    names: dict[str, str] = {}
    rounded = sorted((round(start, 2), int(100 * end + 1e-6) / 100, speaker) for speaker, start, end in turns)
    return [(names.setdefault(who, f"spk{len(names) + 1}"), start, end) for start, end, who in rounded if end > start]


def as_segments(recording: str, turns: Iterable[Turn]) -> list[Segment]:
    return [
        Segment(recording, speaker, start, end, f"{recording}-{index:06d}", place=recording)
        for index, (speaker, start, end) in enumerate(turns)
    ]
