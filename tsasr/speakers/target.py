"""One speaker's turns, cut out of a recording, with other talkers masked where they overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.ndimage
import torch

from tsasr.hardware import choose_device
from tsasr.methods import extractor as net
from tsasr.methods.extractor import FRAME
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip, cut
from tsasr.speakers.encoder import VoiceEncoder
from tsasr.speakers.turns import SECOND, choose_turns

BLOCK = 60.0  # seconds that are decided on together
CONTEXT = 16  # frames that a window hears beyond those that it answers for
OVERLAPPED = 0.25  # the probability of two talkers above which the mask is used
MARGIN = 6  # frames around those
PAUSE = 63  # frames; the mask stays on over a shorter break in an overlap
FLOOR = 0.03  # of the mask
NEUTRAL = 0.655  # the encoder's cosine that speaks neither for nor against
BRIEF = 0.06  # by which that is lower for an anchor of no length, compared with one of ENOUGH seconds
ENOUGH = 2.0
SAME_ROOM = 0.025  # by which it is higher for an anchor from the same recording
SAME_TURN = 0.59  # the cosine above which the speech after an anchor still counts as its speaker's


@dataclass
class Voice:
    prompt: np.ndarray  # whole frames of samples, with unit power
    vector: np.ndarray  # the mean of the speaker encoder's embeddings
    neutral: float


class TargetFilter:
    def __init__(self, weights: Path | None = None, device: str = "auto") -> None:
        self.device = choose_device(device)
        self.extractor = net.Extractor.load(weights or net.SHIPPED).to(self.device)
        self.window = self.extractor.config.window
        self.encoder = VoiceEncoder(device)

    def voice(self, anchor: np.ndarray) -> Voice:
        """The prompt is the loudest stretch of a long anchor."""
        padded, frames = np.pad(anchor, (0, -len(anchor) % FRAME)), self.window // 3
        levels = np.abs(padded).reshape(-1, FRAME).mean(1) ** 0.5
        first = int(np.convolve(levels, np.ones(min(frames, len(levels))), "valid").argmax()) * FRAME
        prompt = _unit(padded[first : first + frames * FRAME])[0]
        return Voice(prompt, self.encoder.embed(anchor)[1].mean(0), _neutral(len(anchor) / RATE))

    def turns(self, clip: Clip, voice: Voice, span: tuple[int, int] | None) -> Iterator[tuple[int, np.ndarray]]:
        """Each turn's first sample, and its audio. Where the clip holds the anchor, the voice gains that whole turn."""
        for block in cut(clip, BLOCK):
            if not block.samples.any():
                continue
            samples = np.pad(block.samples, (0, -len(block.samples) % FRAME))
            centres = np.arange(FRAME // 2, len(samples), FRAME)
            first, last = span or (0, 0)
            known = (first <= block.offset + centres) & (block.offset + centres < last)
            who, heard = self.listen(samples, voice.prompt)
            times, vectors = self.encoder.embed(heard)
            if known.any():
                _extend(voice, vectors, (times * RATE // FRAME).astype(int), who, known)
            likeness = np.interp(centres / RATE, times, vectors @ voice.vector) - voice.neutral
            levels = 10 * np.log10(np.square(samples.reshape(-1, FRAME), dtype=float).mean(1) + 1e-14)
            for start, stop in choose_turns(who, likeness, levels, known):
                yield block.offset + start * FRAME, heard[start * FRAME : min(stop * FRAME, len(block.samples))]

    def listen(self, samples: np.ndarray, prompt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Who speaks in each frame (T, 4), and the masked audio."""
        frames, room = len(samples) // FRAME, self.window - len(prompt) // FRAME - 2 * CONTEXT
        count = -(-max(frames - 2 * CONTEXT, 1) // room)
        edges = [0, *(CONTEXT + (frames - 2 * CONTEXT) * index // count for index in range(1, count)), frames]
        whos, parts = [], []
        for first, last in pairwise(edges):
            start = max(first - CONTEXT, 0)
            who, heard = self._window(samples[start * FRAME : (last + CONTEXT) * FRAME], prompt)
            whos.append(who[first - start : last - start])
            parts.append(heard[(first - start) * FRAME : (last - start) * FRAME])
        return np.concatenate(whos), np.concatenate(parts)

    @torch.inference_mode()
    def _window(self, samples: np.ndarray, prompt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled, level = _unit(samples)
        lead = len(prompt) // FRAME
        is_anchor = torch.arange(lead + len(samples) // FRAME, device=self.device) < lead
        spectrum = net.stft(torch.from_numpy(np.concatenate([prompt, scaled])).to(self.device)[None])
        analysis = self.extractor(spectrum, is_anchor[None])
        who = analysis.who[0, lead:].softmax(-1).cpu().numpy()

        # Where one person speaks, the recogniser gets the audio untouched.
        both = np.pad(who[:, net.BOTH] > OVERLAPPED, PAUSE)
        both = scipy.ndimage.binary_closing(both, np.ones(PAUSE))[PAUSE:-PAUSE]
        shares = scipy.ndimage.maximum_filter1d(both * np.float32(1), 2 * MARGIN + 1)
        if not len(needed := np.flatnonzero(shares)):
            return who, samples
        start, stop = max(needed[0] - MARGIN, 0), min(needed[-1] + 1 + MARGIN, len(who))
        weights = torch.from_numpy(scipy.ndimage.uniform_filter1d(shares[start:stop].repeat(2), 5)).to(self.device)
        mask = self.extractor.mask(analysis.part(0, lead + start, lead + stop)).clamp(min=FLOOR)
        part = net.masked(spectrum[:, 2 * (lead + start) : 2 * (lead + stop) + 1], 1 + (mask - 1) * weights[:, None])
        return who, np.concatenate([samples[: start * FRAME], level * part[0].cpu().numpy(), samples[stop * FRAME :]])


def _extend(voice: Voice, vectors: np.ndarray, frames: np.ndarray, who: np.ndarray, known: np.ndarray) -> None:
    """Add the encoder's windows, centred on these frames, for as long as the anchor's speaker goes on alone."""
    first, last = np.flatnonzero(known)[[0, -1]]
    alone = scipy.ndimage.uniform_filter1d(who[:, net.TARGET] + who[:, net.NOBODY], 3 * SECOND // 2)[frames] > 0.7
    later = frames >= first
    goes_on = np.logical_and.accumulate(~later | (alone & (vectors @ voice.vector > SAME_TURN))) & later
    seconds = (last + 1 - first) / SECOND
    if goes_on.any() and (whole := (frames[goes_on][-1] - first) / SECOND + 0.8) > seconds:
        voice.vector, seconds = vectors[goes_on].mean(0), whole
    voice.neutral = max(voice.neutral, _neutral(seconds) + SAME_ROOM)


def _neutral(seconds: float) -> float:
    return NEUTRAL - BRIEF * max(1 - seconds / ENOUGH, 0)


def _unit(samples: np.ndarray) -> tuple[np.ndarray, np.float32]:
    level = np.float32(np.sqrt(np.square(samples, dtype=float).mean()) + 1e-20)
    return (samples / level).astype(np.float32), level
