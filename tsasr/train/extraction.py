"""Training an extractor. It needs speech and its speakers' names, but no transcripts and no recogniser."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gss.errors import InputError
from tsasr.methods.extractor import FRAME, Extractor, powers, stft
from tsasr.models.timing import HOP
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip
from tsasr.train.augment import at_level, rms
from tsasr.train.batches import Epoch, Share
from tsasr.train.config import ExtractorRun
from tsasr.train.mixing import TARGET, Mixer
from tsasr.train.world import World

LEAST_SECONDS = 4  # of a speaker
SHORTEST_PROMPT = 12  # frames
WINDOWS = (0.5, 0.75, 1)  # of the longest; few, since a GPU plans its convolutions anew for each shape
TURNS = (0.2, 1.2)  # of the window
PAUSE = 15  # frames; a shorter one is part of the turn
MARGIN = 8  # frames around an overlap in which the mask must be right too
CEILING = 10**-2.5  # an error this far below the target is as good as none


class Reel:
    """A speaker's utterances, joined in a ring."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self.clips, self.ends = clips, np.cumsum([clip.length for clip in clips])
        self.length = int(self.ends[-1])

    def cut(self, first: int, length: int) -> Clip:
        def read(start: int, stop: int) -> np.ndarray:
            parts, at = [], first + start
            while at < first + stop:
                index = int(self.ends.searchsorted(at % self.length, "right"))
                clip, left = self.clips[index], int(self.ends[index]) - at % self.length
                parts.append(clip.read(clip.length - left, clip.length - max(left - (first + stop - at), 0)))
                at += len(parts[-1])
            return np.concatenate(parts)

        return Clip(length, read)

    def without(self, first: int, length: int) -> Reel:
        return Reel([self.cut(first + length, self.length - length)])


class Corpus:
    """Talkers in one scene come from one corpus, or else its sound would tell them apart."""

    def __init__(self, name: str, utterances: Sequence[tuple[str, Clip]]) -> None:
        clips = defaultdict(list)
        for speaker, clip in utterances:
            clips[speaker].append(clip)
        self.reels = [reel for reel in map(Reel, clips.values()) if reel.length >= LEAST_SECONDS * RATE]
        if len(self.reels) < 3:
            raise InputError(f"{name}: needs three speakers with at least {LEAST_SECONDS} s each")
        lengths = np.array([reel.length for reel in self.reels], float)
        self.seconds = lengths.sum() / RATE
        self.chances = lengths**0.4 / (lengths**0.4).sum()  # more voices teach more than more words do


class Scenes(NamedTuple):
    audio: Tensor  # (N, T FRAME): the anchor, and then the mixture
    others: Tensor
    is_anchor: Tensor  # (N, T)
    active: Tensor  # (N, 2, T)


class SceneBatches(Epoch):
    def __init__(self, corpora: Sequence[Corpus], mixer: Mixer, run: ExtractorRun, world: World, epoch: int) -> None:
        self.corpora, self.mixer, self.run, self.world, self.epoch = corpora, mixer, run, world, epoch
        self.chances = np.array([corpus.seconds for corpus in corpora]) / sum(own.seconds for own in corpora)

    def __len__(self) -> int:
        return self.run.training.steps

    def share(self, step: int) -> Share:
        config, frames = self.run.training, int(WINDOWS[step % len(WINDOWS)] * self.run.extractor.window)
        count, at_once = (
            max(int(own * RATE / FRAME / frames), 1) for own in (config.batch_seconds, config.device_seconds)
        )
        rows = [
            self.scene(frames, np.random.default_rng([config.seed, self.epoch, step, row]))
            for row in range(self.world.rank, count, self.world.size)
        ]
        parts = [zip(*rows[start : start + at_once], strict=True) for start in range(0, len(rows), at_once)]
        return Share([Scenes(*(torch.from_numpy(np.stack(own)) for own in part)) for part in parts], count)

    def scene(self, frames: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        corpus = self.corpora[rng.choice(len(self.corpora), p=self.chances)]
        reels = [corpus.reels[index] for index in rng.choice(len(corpus.reels), 3, False, corpus.chances)]
        count = min(int(rng.integers(SHORTEST_PROMPT, 2 * frames // 5)), reels[TARGET].length // 3 // FRAME)
        length = count * FRAME
        # Of two tries the louder, since a short one can fall in a pause.
        tries = {
            first: reels[TARGET].cut(first, length).read(0, length)
            for first in rng.integers(reels[TARGET].length, size=2).tolist()
        }
        first = max(tries, key=lambda own: rms(tries[own]))
        reels[TARGET] = reels[TARGET].without(first, length)
        turns = [
            (who, reels[who].cut(int(rng.integers(reels[who].length)), int(rng.uniform(*TURNS) * frames * FRAME)))
            for who in self.mixer.cast(8, rng)
        ]
        scene = self.mixer.mix(turns, Clip.of(tries[first]), rng, frames * FRAME - length)
        prompt, scale = at_level(scene.anchor[:length], 1.0), np.float32(1 / (rms(scene.audio) + 1e-9))
        audio = np.concatenate([np.pad(prompt, (0, length - len(prompt))), scale * scene.audio])
        active = np.pad(scene.active[:, np.arange(frames - count) * FRAME // HOP + 1], ((0, 0), (count, 0)))
        return audio, np.pad(scale * scene.others, (length, 0)), np.arange(frames) < count, active


@dataclass(frozen=True)
class Extraction:
    """The task of the trainer."""

    model: Extractor
    corpora: Sequence[Corpus]
    held_out: Sequence[Corpus]
    mixer: Mixer
    run: ExtractorRun
    world: World

    def batches(self, epoch: int) -> Epoch:
        return SceneBatches(self.corpora, self.mixer, self.run, self.world, epoch)

    def validation(self) -> Epoch | None:
        few = self.run.training.model_copy(update={"steps": min(self.run.training.steps, 30)})
        run = self.run.model_copy(update={"training": few})
        return SceneBatches(self.held_out, self.mixer, run, self.world, 2**16) if self.held_out else None

    def terms(self, batch: Any) -> Tensor:
        audio, others, is_anchor, active = batch
        spectrum, theirs = stft(audio), stft(others)
        analysis = self.model(spectrum, is_anchor)
        mask = self.model.mask(analysis)
        turns, real = -_widen(-_widen(active.float(), PAUSE // 2), PAUSE // 2), ~is_anchor
        who = functional.cross_entropy(analysis.who.mT, (turns[:, 0] + 2 * turns[:, 1]).long(), reduction="none")
        weights = real * (_widen(turns.prod(1, keepdim=True), MARGIN) + 0.03 * _widen(turns[:, :1], MARGIN))[:, 0]

        def bels(errors: Tensor, sizes: Tensor) -> Tensor:
            """For as much of the scene as is overlapped."""
            error, size = ((own.reshape(*real.shape, -1).mean(-1) * weights).sum(1) + 1e-6 for own in (errors, sizes))
            return torch.sum(torch.log10(error / size / CEILING + 1) * weights.mean(1))

        mixed, wanted = powers(spectrum), powers(spectrum - theirs)
        shared = mixed + wanted - powers(theirs)  # twice the product of the mixture and the target
        # Recognisers hear compressed magnitudes, in which faint parts of the spectrum count too.
        ours, true = ((own + 1e-4).sqrt().sqrt() for own in (mask.square() * mixed, wanted))
        terms = {
            "who": ((who * real).sum(1) / real.sum(1)).sum(),
            "waveform": bels((mask * (mask * mixed - shared) + wanted).clamp(min=0), wanted),
            "spectrum": bels((ours - true).square(), true.square()),
        }
        return torch.stack([terms[name] for name in self.run.losses])


def _widen(values: Tensor, frames: int) -> Tensor:
    return functional.max_pool1d(values, 2 * frames + 1, 1, frames)
