"""Training a transducer on mixtures, and the objectives of anchoring (Raj et al., ICASSP 2023)."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from gss.errors import InputError
from tsasr.methods.anchoring import Anchoring
from tsasr.models.features import BINS, FLOOR, fbank
from tsasr.models.timing import LOOKAHEAD, SUBSAMPLING, subsampled
from tsasr.models.transducer import ConformerTransducer
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip
from tsasr.train.batches import Batches
from tsasr.train.config import TrainingConfig
from tsasr.train.examples import Example
from tsasr.train.mixing import TARGET, Mixer
from tsasr.train.world import World

OPENING = 2 * RATE  # samples: the anchor of an utterance that has no other
UNANCHORED = 0.2  # of the scenes with one talker, so that the model can find a wake word by itself
ONE_FRAME = SUBSAMPLING + LOOKAHEAD


class Mixed(NamedTuple):
    """A `Batch`, and more."""

    features: Tensor
    lengths: Tensor
    tokens: Tensor
    counts: Tensor
    anchors: Tensor  # (N, A, 80)
    anchor_lengths: Tensor  # 0 for none
    labels: Tensor  # (N, T) for each encoder frame: 1 where the target speaks, 0 where only others do, or else -1


class Talkers:
    """Which examples are whose."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.turns: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            self.turns[example.segment.speaker].append(example)
        if len(self.turns) < 2:
            raise InputError(f"{examples[0].segment.place}: mixing needs two speakers or more in utt2spk")
        self.names = list(self.turns)

    def other(self, speaker: str, rng: np.random.Generator) -> str:
        first, second = (self.names[int(index)] for index in rng.choice(len(self.names), 2, False))
        return second if first == speaker else first

    def turn(self, speaker: str, rng: np.random.Generator) -> Example:
        return self.turns[speaker][int(rng.integers(len(self.turns[speaker])))]


class MixedBatches(Batches):
    def __init__(
        self,
        examples: Sequence[Example],
        config: TrainingConfig,
        world: World,
        epoch: int,
        mixer: Mixer,
        is_anchored: bool,
    ) -> None:
        super().__init__(examples, config, world, epoch, mixer.augmenter)
        self.mixer, self.talkers, self.is_anchored = mixer, Talkers(examples), is_anchored

    def parts(self, indexes: list[int]) -> list[Mixed]:
        """Scenes differ in length far more than their targets do, so like ones go together."""
        groups: list[list[tuple[Tensor, ...]]] = []
        for row in sorted(map(self.scene, indexes), key=lambda row: -len(row[0])):
            if not groups or (len(groups[-1]) + 1) * len(groups[-1][0][0]) > 100 * self.config.device_seconds:
                groups.append([])
            groups[-1].append(row)
        return [_collate(*zip(*group, strict=True)) for group in groups]

    def scene(self, index: int) -> tuple[Tensor, ...]:
        example, rng = self.examples[index], np.random.default_rng([self.seed, index])
        speaker, cast = example.segment.speaker, self.mixer.cast(int(rng.integers(2, 4)), rng)
        names = [speaker, self.talkers.other(speaker, rng), self.talkers.other(speaker, rng)]
        is_open = not any(cast) and rng.random() < UNANCHORED and self.is_anchored
        cast = cast if any(cast) else cast[: 1 + is_open]
        if is_open:
            names[TARGET] = names[int(rng.integers(2))]  # with no anchor, everybody's words count
        turns, tokens, own = [], list[int](), audio_of(example)
        for place, who in enumerate(cast):
            is_first = who == TARGET and TARGET not in cast[:place]
            turn = example if is_first else self.talkers.turn(names[who], rng)
            clip = audio_of(turn)
            if who == TARGET:
                tokens += turn.tokens
            else:
                clip = clip._replace(length=min(clip.length, max(own.length, OPENING)))
            turns.append((who, clip))
        anchor = anchor_of(example)
        if TARGET not in cast and not isinstance(anchor, Clip):
            anchor = own.part(*anchor)
        scene = self.mixer.mix(turns, anchor, rng)

        features = self.finish(fbank(scene.audio), rng)
        target, other = (
            functional.pad(row, (0, len(features)))[: subsampled(len(features)) * SUBSAMPLING]
            .view(-1, SUBSAMPLING)
            .any(1)
            for row in torch.from_numpy(scene.active)
        )
        # An anchor comes at any level, since it may have been recorded at another time.
        heard = features[:0] if is_open else fbank(scene.anchor) + rng.normal(0, 0.5)
        return features, torch.tensor(tokens, dtype=torch.int64), heard, torch.where(target, 1, other.long() - 1)


def audio_of(example: Example) -> Clip:
    assert isinstance(example.source, Clip)
    return example.source


def anchor_of(example: Example) -> Clip | tuple[int, int]:
    return example.anchor or (0, min(OPENING, audio_of(example).length))


def _collate(*columns: tuple[Tensor, ...]) -> Mixed:
    features, tokens, anchors, labels = map(list, columns)
    lengths, counts, anchor_lengths = (torch.tensor(list(map(len, rows))) for rows in (features, tokens, anchors))
    padded = pad_sequence([*anchors, torch.zeros(2 * ONE_FRAME, BINS)], True, FLOOR)[:-1]
    return Mixed(
        pad_sequence(features, True, FLOOR),
        lengths,
        pad_sequence(tokens, True),
        counts,
        padded,
        anchor_lengths,
        pad_sequence(labels, True, -1),
    )


class Objectives(nn.Module):
    """The networks that only training uses."""

    def __init__(self, dim: int, units: int) -> None:
        super().__init__()
        self.content = nn.Linear(units, dim)
        self.decoder = nn.Sequential(
            nn.Conv1d(2 * dim, 2 * dim, 9, padding=4), nn.SiLU(), nn.Conv1d(2 * dim, SUBSAMPLING * BINS, 5, padding=2)
        )
        self.expander = nn.Sequential(nn.Linear(dim, 2 * dim), nn.SiLU(), nn.Linear(2 * dim, 2 * dim))


class Heard:
    """A batch through the auxiliary network. The terms are sums over it."""

    def __init__(self, model: ConformerTransducer, anchoring: Anchoring, objectives: Objectives, batch: Mixed) -> None:
        self.model, self.anchoring, self.objectives, self.batch = model, anchoring, objectives, batch
        self.embeddings = anchoring.embed(batch.anchors, batch.anchor_lengths)
        self.scale = anchoring.config.dim**0.5

    @cached_property
    def voices(self) -> Tensor:
        return self.anchoring.voices(self.batch.features, self.batch.lengths)

    def gate(self) -> Tensor:
        """The mixing knows whose each frame is. Ten frames count as one token."""
        labels, logits = self.batch.labels, self.anchoring.likeness(self.voices, self.embeddings)[..., 0]
        known = (labels >= 0) * (self.batch.anchor_lengths[:, None] > 0)
        return (functional.softplus(torch.where(labels == 1, -logits, logits)) * known).sum() / 10

    def reconstruction(self) -> Tensor:
        """Told by the model what the anchor says, a decoder needs the embedding only for how it sounds."""
        encoder, (anchors, lengths) = self.model.encoder, (self.batch.anchors, self.batch.anchor_lengths)
        frames = subsampled(lengths).clamp(min=0)
        with torch.no_grad():
            said = encoder(encoder.subsampling(anchors), frames, self.model.config.modes[0])
            said = (self.model.ctc or self.model.simple_encoder)(said).softmax(-1)
        content = self.objectives.content(said)
        joined = torch.cat([content, (self.scale * self.embeddings[:, None]).expand_as(content)], -1)
        rebuilt = self.objectives.decoder(joined.mT).mT
        true = ((anchors - encoder.subsampling.mean) * encoder.subsampling.scale)[:, : rebuilt.shape[1] * SUBSAMPLING]
        errors = (rebuilt - true.reshape(rebuilt.shape)).square().mean(-1)
        real = torch.arange(errors.shape[1], device=errors.device) < frames[:, None]
        return ((errors * real).sum(1) / frames.clamp(min=1)).sum()  # type: ignore[no-any-return]

    def vic(self) -> Tensor:
        """The halves of an anchor share a voice and no words (Bardes et al., ICLR 2022, with their weights over 25)."""
        usable = self.batch.anchor_lengths >= 2 * ONE_FRAME
        anchors, halves = self.batch.anchors[usable], self.batch.anchor_lengths[usable] // 2
        if len(anchors) < 2:
            return self.embeddings.sum() * 0
        steps = torch.arange(anchors.shape[1] // 2, device=anchors.device)
        later = anchors.gather(1, (halves[:, None] + steps)[..., None].expand(-1, -1, BINS))
        embeddings = self.anchoring.embed(torch.cat([anchors[:, : len(steps)], later]), halves.repeat(2))
        views = self.objectives.expander(self.scale * embeddings).float().unflatten(0, (2, -1))
        centred = views - views.mean(1, keepdim=True)
        covariances = (centred.mT @ centred).float() / (len(anchors) - 1)
        variances = covariances.diagonal(0, 1, 2)
        variance = (1 - (variances + 1e-4).sqrt()).relu().mean()
        covariance = (covariances.square().sum() - variances.square().sum()) / variances.numel()
        return len(anchors) * (variance + (views[0] - views[1]).square().mean() + covariance / 25)  # type: ignore[no-any-return]
