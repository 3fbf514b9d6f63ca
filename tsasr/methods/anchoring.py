"""Anchored recognition on our transducer (Raj et al., ICASSP 2023).

An auxiliary network gives each frame a voice, and an anchor's embedding is the mean of its frames' voices. The
embedding biases the encoder, and a frame whose voice is unlike it is pushed towards the blank.
"""

from pathlib import Path
from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from tsasr.methods.biasing import Biasing, pool
from tsasr.models.attachments import Attached
from tsasr.models.config import Count, ModelConfig, Settings
from tsasr.models.conformer import Cache, Conformer
from tsasr.models.store import load_module, save_module
from tsasr.models.timing import subsampled

FORMAT, VERSION = "tsasr-anchoring", 1
FILE = "anchoring.safetensors"
GATE = (2.0, 0.0, 0.0)  # at first: the log of its scale, its offset, and the log of its force on the blank
OPEN = 10.0  # the gate's logit when there is no anchor


class AnchorConfig(Settings):
    dim: Count = 64  # of the auxiliary network and the embedding
    layers: Count = 2
    left: Count = 8  # earlier frames that a chunk attends to; few, so that a voice is that of the present word
    biasing: bool = True
    gating: bool = True
    strictness: Annotated[float, Field(ge=-1, le=1)] = 0.0  # added to the gate's offset, except in training

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.biasing and not self.gating:
            raise ValueError("with neither biasing nor gating, the anchor would have no effect")
        if self.dim % 8:
            raise ValueError(f"dim ({self.dim}) must be a multiple of 8")
        return self


class Anchoring(nn.Module):
    """The auxiliary network always runs as a stream, so that both modes of the model can share it."""

    def __init__(self, config: AnchorConfig, model: ModelConfig) -> None:
        super().__init__()
        self.config, dim = config, config.dim
        shape = {"dim": dim, "layers": config.layers, "left": config.left, "chunk": model.chunk, "kernel": 9}
        self.network = Conformer(ModelConfig.model_validate(shape | {"channels": 16, "modes": ["streaming"]}))
        self.output = nn.Linear(dim, dim + 1)  # the last says how much a frame counts in an anchor
        self.biasing = Biasing(model.dim, dim + config.gating) if config.biasing else None
        # A cosine alone could move a sigmoid only from 0.27 to 0.73, and that the blank's logit by less than 1.
        self.gate = nn.Parameter(torch.tensor(GATE)) if config.gating else None

    def voices(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(N, T, dim + 1), from features (N, 4 T + 3, 80)."""
        frames = self.network(self.network.subsampling(features), subsampled(lengths), "streaming")
        return self.output(frames)  # type: ignore[no-any-return]

    def step(self, features: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """The voices in the next chunks of a stream."""
        frames, cache = self.network.step(self.network.subsampling(features), cache)
        return self.output(frames), cache

    def embed(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(N, dim), of unit length. An anchor with no frames gives zeros, which stand for anybody."""
        voices = self.voices(features, lengths).float()
        real = torch.arange(voices.shape[1], device=voices.device) < subsampled(lengths)[:, None]
        return functional.normalize(pool(voices[..., :-1], real * voices[..., -1].sigmoid())[:, 0].float(), dim=-1)

    def likeness(self, voices: Tensor, embeddings: Tensor) -> Tensor:
        """The logit (N, T, 1) that each frame is the target's."""
        assert self.gate is not None
        cosines = (functional.normalize(voices[..., :-1].float(), dim=-1) * embeddings[:, None]).sum(-1, keepdim=True)
        is_known = embeddings.square().sum(-1)[:, None, None] > 0.5
        offset = self.gate[1] + (0 if self.training else self.config.strictness)
        return torch.where(is_known, self.gate[0].exp() * (cosines - offset), OPEN)

    def attach(self, voices: Tensor | None, embeddings: Tensor) -> Attached:
        """For the frames that have these voices, which only the gate needs."""
        context, attached = embeddings[:, None] * self.config.dim**0.5, {}
        if self.gate is not None:
            assert voices is not None
            likeness = self.likeness(voices, embeddings)
            # Under the softmax, raising the blank by this much is the same as lowering all else.
            rise = 2 * self.gate[2].exp() * functional.softplus(-likeness)
            attached["joiner"] = lambda encoded: torch.cat([encoded, rise.to(encoded.dtype)], -1)
            context = torch.cat([context.expand(-1, voices.shape[1], -1), 4 * likeness.mul(0.5).tanh()], -1)
        if (biasing := self.biasing) is not None:
            attached["subsampled"] = lambda frames: biasing(frames, context.to(frames.dtype))
        return attached

    def save(self, folder: Path) -> None:
        save_module(folder / FILE, self, FORMAT, VERSION, self.config)

    @classmethod
    def load(cls, folder: Path, model: ModelConfig) -> Anchoring | None:
        """That of the model in the folder, if it has one."""
        if not (folder / FILE).exists():
            return None
        return load_module(folder / FILE, FORMAT, VERSION, AnchorConfig, lambda config: cls(config, model))
