"""One speaker's turns, cut out of a recording, with other talkers masked where they overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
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
from tsasr.speakers.turns import anchor_turn, choose_turns

BLOCK = 60.0  # seconds that are decided on together
CONTEXT = 16  # frames that a window hears beyond those that it answers for
OVERLAPPED = 0.25  # the probability of two talkers above which the mask is used
MARGIN = 6  # frames around those
FLOOR = 0.03  # of the mask


@dataclass
class Voice:
    prompt: np.ndarray  # whole frames of samples, with unit power
    speech: np.ndarray  # all that is known to be the target's
    vector: np.ndarray | None = None  # its embedding, once that is needed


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
        return Voice(_unit(padded[first : first + frames * FRAME])[0], anchor)

    def turns(self, clip: Clip, voice: Voice, span: tuple[int, int] | None) -> Iterator[tuple[int, np.ndarray]]:
        """Each turn's first sample, and its audio. Where the clip holds the anchor, the voice gains that whole turn."""
        for block in cut(clip, BLOCK):
            if not block.samples.any():
                continue
            samples = np.pad(block.samples, (0, -len(block.samples) % FRAME))
            times = block.offset + FRAME // 2 + np.arange(0, len(samples), FRAME)
            known = (span[0] <= times) & (times < span[1]) if span else np.zeros(len(times), bool)
            who, heard = self.listen(samples, known, voice)
            for start, stop in choose_turns(who, known, lambda: self.likeness(heard, voice)):  # noqa: B023
                yield block.offset + start * FRAME, heard[start * FRAME : min(stop * FRAME, len(block.samples))]

    def listen(self, samples: np.ndarray, known: np.ndarray, voice: Voice) -> tuple[np.ndarray, np.ndarray]:
        """Who speaks in each frame (T, 4), and the masked audio. `known` marks the anchor's frames."""
        who, heard = np.zeros((len(known), 4), np.float32), samples.copy()
        first = 0
        while first < len(known):
            start = max(first - CONTEXT, 0)
            room = self.window - len(voice.prompt) // FRAME
            # The windows that remain are made equally long.
            count = -(-max(len(known) - start - 2 * CONTEXT, 1) // (room - 2 * CONTEXT))
            stop = start + 2 * CONTEXT - (start + 2 * CONTEXT - len(known)) // count
            last = stop - CONTEXT * (count > 1)
            own, audio = self._window(samples[start * FRAME : stop * FRAME], voice)
            who[first:last] = own[first - start : last - start]
            heard[first * FRAME : last * FRAME] = audio[(first - start) * FRAME : (last - start) * FRAME]
            if known[first:last].any():
                begin, end = anchor_turn(own, known[start:stop])
                if (end - begin) * FRAME > len(voice.speech):
                    vars(voice).update(vars(self.voice(audio[begin * FRAME : end * FRAME])))
            first = last
        return who, heard

    @torch.inference_mode()
    def _window(self, samples: np.ndarray, voice: Voice) -> tuple[np.ndarray, np.ndarray]:
        scaled, level = _unit(samples)
        lead = len(voice.prompt) // FRAME
        is_anchor = torch.arange(lead + len(samples) // FRAME, device=self.device) < lead
        spectrum = net.stft(torch.from_numpy(np.concatenate([voice.prompt, scaled])).to(self.device)[None])
        analysis = self.extractor(spectrum, is_anchor[None])
        who = analysis.who[0, lead:].softmax(-1).cpu().numpy()

        # Where one person speaks, the recogniser gets the audio untouched.
        shares = scipy.ndimage.maximum_filter1d((who[:, net.BOTH] > OVERLAPPED) * np.float32(1), 2 * MARGIN + 1)
        if not len(needed := np.flatnonzero(shares)):
            return who, samples
        start, stop = max(needed[0] - MARGIN, 0), min(needed[-1] + 1 + MARGIN, len(who))
        weights = torch.from_numpy(scipy.ndimage.uniform_filter1d(shares[start:stop].repeat(2), 5)).to(self.device)
        mask = self.extractor.mask(analysis.part(0, lead + start, lead + stop)).clamp(min=FLOOR)
        part = net.masked(spectrum[:, 2 * (lead + start) : 2 * (lead + stop) + 1], 1 + (mask - 1) * weights[:, None])
        return who, np.concatenate([samples[: start * FRAME], level * part[0].cpu().numpy(), samples[stop * FRAME :]])

    def likeness(self, samples: np.ndarray, voice: Voice) -> np.ndarray:
        """The speaker encoder's cosine between the voice and the audio around each frame."""
        if voice.vector is None:
            voice.vector = self.encoder.embed(voice.speech)[1].mean(0)
        times, vectors = self.encoder.embed(samples)
        return np.asarray(np.interp(np.arange(FRAME // 2, len(samples), FRAME) / RATE, times, vectors @ voice.vector))


def _unit(samples: np.ndarray) -> tuple[np.ndarray, np.float32]:
    level = np.float32(np.sqrt(np.square(samples, dtype=float).mean()) + 1e-20)
    return (samples / level).astype(np.float32), level
