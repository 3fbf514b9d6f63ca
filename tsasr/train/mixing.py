"""Scenes of a target and other talkers, in which neither level, order, room nor microphone tells who is who."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.signal

from tsasr.models.timing import HOP
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip
from tsasr.train.augment import Augmenter, at_level, convolve, faster, from_decibels, rms
from tsasr.train.config import MixingConfig

TARGET = 0  # the others are numbered from 1
BURIED = -10  # dB; a target that is overlapped is never fainter
CLEAR = 8  # dB; only a target that is this much louder has its anchor overlapped
AUDIBLE = 0.1  # of a turn's level
CHANGE = 0.4  # of a talker's further turns and enrolments sound as if recorded on another day
TAPS = 64


class Scene(NamedTuple):
    audio: np.ndarray
    others: np.ndarray  # their part of it
    active: np.ndarray  # (2, frames of 10 ms): the target is audible, another talker is
    anchor: np.ndarray


class Talker(NamedTuple):
    speed: float
    level: float
    response: np.ndarray


class Mixer:
    def __init__(self, config: MixingConfig, augmenter: Augmenter) -> None:
        self.config, self.augmenter = config, augmenter

    def cast(self, turns: int, rng: np.random.Generator) -> list[int]:
        """Who takes each turn."""
        chance = rng.random()
        if chance < self.config.alone:
            return [TARGET] * turns
        first, second_other = int(rng.integers(2)), 1 + (rng.random() < 0.25)
        if chance < self.config.alone + self.config.absent:
            return [(1, second_other)[turn % 2] for turn in range(turns)]
        return [TARGET if (turn + first) % 2 == 0 else (1, second_other)[turn > 1] for turn in range(turns)]

    def mix(
        self,
        turns: Sequence[tuple[int, Clip]],
        anchor: Clip | tuple[int, int],
        rng: np.random.Generator,
        length: int | None = None,
    ) -> Scene:
        """The anchor is separate audio, or a span of the target's first turn. A scene is cut or padded to `length`."""
        config, augment = self.config, self.augmenter.config
        room = self.augmenter.room(rng) if rng.random() < augment.room else None
        microphone = _colour(config.colour, rng)

        def talker(decibels: float) -> Talker:
            colour = microphone if rng.random() < 0.6 else _colour(config.colour, rng)
            response = scipy.signal.fftconvolve(room(), colour) if room else colour
            return Talker(1 + augment.speed * rng.uniform(-1, 1), 10 ** (decibels / 20), response)

        ratio = config.ratio * rng.uniform(-1, 1) / (1, 3)[rng.integers(2)]  # more often near 0, where it is hard
        shares = np.where(rng.random(len(turns)) < config.overlap, rng.uniform(0, 1.4, len(turns)).clip(max=1), 0)
        if ratio < BURIED:
            ratio, shares = (ratio, 0 * shares) if rng.random() < 0.5 else (-ratio, shares)
        talkers = {who: talker(0 if who == TARGET else -ratio) for who in sorted({TARGET, *(who for who, _ in turns)})}

        placed: list[tuple[int, int, np.ndarray, np.ndarray]] = []
        span, ends, previous = None, dict.fromkeys(talkers, 0), 0
        for (who, clip), share in zip(turns, shares, strict=True):
            holds_anchor = who == TARGET and span is None and not isinstance(anchor, Clip)
            if holds_anchor and ratio < CLEAR:
                share = 0
            pause = 0 if share or rng.random() < 0.3 else int(rng.uniform(0, 0.5) * RATE)
            start = max(max(ends.values()) - int(share * previous) + pause, ends[who])
            start = max(start, span[1]) if span and ratio < CLEAR else start
            if length and start > length - RATE // 4:
                break
            own = self._later(talkers[who], rng) if ends[who] else talkers[who]
            if length:
                clip = clip._replace(length=min(clip.length, int((length - start) * own.speed)))
            samples, audible = _speak(clip, own)
            if holds_anchor:
                span = start + int(anchor[0] / own.speed), start + int(anchor[1] / own.speed)  # type: ignore[operator]
            placed.append((who, start, samples, audible))
            ends[who], previous = start + len(samples), len(samples)

        length = length or max(ends.values())
        tracks, active = np.zeros((2, length), np.float32), np.zeros((2, length // HOP + 1), bool)
        for who, start, samples, audible in placed:
            tracks[min(who, 1), start : start + len(samples)] += samples[: length - start]
            active[min(who, 1), start // HOP :][: len(audible)] |= audible[: active.shape[1] - start // HOP]
        speech = tracks.sum(0)
        gain = np.float32(0.05 * from_decibels(augment.gain, rng) / max(rms(speech), 1e-3))
        audio = gain * self._with_noise(speech, rng)
        if isinstance(anchor, Clip):
            heard = gain * self._with_noise(_speak(anchor, self._later(talkers[TARGET], rng))[0], rng)
        else:
            heard = audio[slice(*span or (0, 0))]
        return Scene(audio, gain * tracks[1], active, heard)

    def _later(self, talker: Talker, rng: np.random.Generator) -> Talker:
        talker = talker._replace(level=talker.level * from_decibels([-3, 3], rng))
        if rng.random() >= CHANGE:
            return talker
        response = scipy.signal.fftconvolve(talker.response, _colour(self.config.colour, rng))
        speed = talker.speed * (1 + self.augmenter.config.speed * rng.uniform(-0.2, 0.2))
        return Talker(speed, talker.level, response)

    def _with_noise(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The target has unit level."""
        config = self.augmenter.config
        if rng.random() >= config.noise:
            return samples
        noise = at_level(self.augmenter.noise(len(samples), rng), 1 / from_decibels(config.snr, rng))
        return np.asarray(samples + noise)


def _speak(clip: Clip, talker: Talker) -> tuple[np.ndarray, np.ndarray]:
    """The samples, and in which frames of 10 ms they are audible."""
    dry = faster(clip.read(0, clip.length), talker.speed)
    powers = np.square(dry[: len(dry) // HOP * HOP]).reshape(-1, HOP).mean(1)
    return at_level(convolve(dry, talker.response), talker.level), powers > (AUDIBLE * rms(dry)) ** 2


def _colour(spread: float, rng: np.random.Generator) -> np.ndarray:
    """A short filter whose gain wanders smoothly with frequency."""
    bins = np.linspace(0, 1, TAPS // 2 + 1) ** 0.5
    gains = 10 ** (np.interp(bins, np.linspace(0, 1, 7), rng.normal(0, spread, 7)) / 20)
    return np.asarray(np.roll(np.fft.irfft(gains), TAPS // 2) * scipy.signal.get_window("hann", TAPS), np.float32)
