"""`tsasr simulate meeting`: overlapping turns in a simulated room, as a data directory."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.signal import lfilter, oaconvolve

from gss.errors import InputError
from gss.io.audio import write_flac
from gss.io.files import StrPath, write_atomically
from gss.io.manifests import file_entry, supervision_entry, write_manifest
from gss.io.records import Segment
from gss.io.rttm import write_rttm
from tsasr.data.writers import format_stm
from tsasr.recognizers import RATE
from tsasr.simulate.room import Room
from tsasr.simulate.speech import Speech

NAME = "meeting"
TICK = RATE // 100  # turns start and end on whole centiseconds
NOISE_SOURCES = 3


def simulate_meeting(
    speech: Iterable[Speech], out_dir: StrPath, room: Room, seconds: float, snr: float, rng: np.random.Generator
) -> list[Segment]:
    """Write meeting.{flac,rttm,stm}, dry/SPEAKER.flac and Lhotse manifests. No turn starts after `seconds`."""
    out_dir = Path(out_dir)
    placed = take_turns(speech, seconds, room.channels, rng)
    if not placed:
        raise InputError("there is no speech to make a meeting of")
    turns = [turn for turn, _ in placed]
    responses = room.responses(len({turn.speaker for turn in turns}), NOISE_SOURCES, rng)
    tracks, mixture = mix(placed, responses, snr, rng)
    length = mixture.shape[1]

    audio = out_dir / f"{NAME}.flac"
    write_flac(audio, mixture / (2 * np.abs(mixture).max()), RATE)
    for speaker, track in tracks.items():
        write_flac(out_dir / "dry" / f"{speaker}.flac", track / (2 * np.abs(track).max()), RATE)
    write_rttm(out_dir / f"{NAME}.rttm", turns)
    write_atomically(out_dir / f"{NAME}.stm", format_stm(turns))
    write_manifest(out_dir / "recordings.jsonl.gz", [file_entry(NAME, audio, RATE, length, room.channels)])
    write_manifest(out_dir / "supervisions.jsonl.gz", map(supervision_entry, turns))
    return turns


def mix(
    placed: list[tuple[Segment, np.ndarray]], responses: list[np.ndarray], snr: float, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each speaker's dry track, and the mixture (channels, N). The last responses are those of the noise sources."""
    length = round((max(turn.end for turn, _ in placed) + 1) * RATE)
    tracks = {turn.speaker: np.zeros(length, np.float32) for turn, _ in placed}
    for turn, samples in placed:
        tracks[turn.speaker][round(turn.start * RATE) :][: len(samples)] = samples
    rumble = lfilter([1], [1, -0.8], rng.standard_normal((NOISE_SOURCES, length)))
    voices = _propagate(tracks.values(), responses[: len(tracks)])
    noise = _propagate(rumble, responses[-NOISE_SOURCES:])
    noise += 0.1 * noise.std() * rng.standard_normal(noise.shape, np.float32)  # the microphones' own
    return tracks, voices + noise * (voices.std() / noise.std() / 10 ** (snr / 20))


def take_turns(
    speech: Iterable[Speech], seconds: float, channels: int, rng: np.random.Generator
) -> list[tuple[Segment, np.ndarray]]:
    """Each speaker comes in during the last 10 to 50% of the turn before, and never over their own voice."""
    placed: list[tuple[Segment, np.ndarray]] = []
    rested: dict[str, float] = {}
    cue = 0.5
    for speaker, text, samples in speech:
        if not samples.any():
            continue
        start = round(max(cue, rested.get(speaker, 0.0)), 2)
        end = round(start + -(-len(samples) // TICK) / 100, 2)
        turn = Segment(NAME, speaker, start, end, f"{NAME}-{len(placed):04d}", text, tuple(range(channels)))
        placed.append((turn, samples / samples.std()))
        rested[speaker], cue = end + 0.5, end - rng.uniform(0.1, 0.5) * min(turn.duration, 8)
        if cue > seconds:
            break
    return placed


def _propagate(signals: Iterable[np.ndarray], responses: list[np.ndarray]) -> np.ndarray:
    images = (
        oaconvolve(signal[None].astype(np.float32), response.astype(np.float32), axes=1)[:, : len(signal)]
        for signal, response in zip(signals, responses, strict=True)
    )
    return np.asarray(sum(images))
