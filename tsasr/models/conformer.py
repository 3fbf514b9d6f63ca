"""A Conformer encoder whose one set of weights runs with full context, masked as a stream, or chunk by chunk."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsasr.models.attachments import NOTHING, Attached, through
from tsasr.models.config import Mode, ModelConfig
from tsasr.models.features import BINS
from tsasr.models.timing import subsampled

HIDDEN = -1e4  # the score of a masked key; finite, so that a row of padding gives no NaN


class Cache(NamedTuple):
    """What a stream keeps of its past."""

    attention: Tensor  # (layers, N, left, 2 dim): keys and values
    convolution: Tensor  # (layers, N, kernel // 2, dim)
    frames: Tensor  # (N,) encoder frames so far


class View(NamedTuple):
    """What each frame may see, in every layer."""

    mode: Mode
    distances: Tensor  # (queries + keys, dim) sinusoids, from the furthest past to the furthest future
    hidden: Tensor  # (N, 1, queries or 1, keys), added to the scores
    real: Tensor | None  # (N, queries, 1): not padding


class Subsampling(nn.Module):
    """Normalises, and makes one frame of four. It pads nothing in time, so a stream's chunks need no cache here."""

    mean: Tensor
    scale: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(BINS))
        self.register_buffer("scale", torch.ones(()))
        self.first = nn.Conv2d(1, config.channels, 3, stride=2)
        self.second = nn.Conv2d(config.channels, config.channels, 3, stride=2)
        self.output = nn.Linear(config.channels * subsampled(BINS), config.dim)
        self.norm = nn.LayerNorm(config.dim)

    def forward(self, features: Tensor, attached: Attached = NOTHING) -> Tensor:
        image = through(attached, "features", (features - self.mean) * self.scale)[..., None].permute(0, 3, 1, 2)
        image = self.second(self.first(image).relu_()).relu_()
        return through(attached, "subsampled", self.norm(self.output(image.permute(0, 2, 3, 1).flatten(2))))


class Attention(nn.Module):
    """With the relative positions of Transformer-XL (Dai et al., ACL 2019)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        dim, self.heads = config.dim, config.heads
        self.norm = nn.LayerNorm(dim)
        self.inputs = nn.Linear(dim, 3 * dim)
        self.distance = nn.Linear(dim, dim, bias=False)
        self.distance_bias = nn.Parameter(torch.zeros(self.heads, 1, dim // self.heads))
        self.output = nn.Linear(dim, dim)

    def forward(self, frames: Tensor, view: View, past: Tensor | None) -> tuple[Tensor, Tensor]:
        count, dim = frames.shape[1:]
        query, memory = self.inputs(self.norm(frames)).split([dim, 2 * dim], -1)
        if past is not None:
            memory = torch.cat([past, memory], 1)
        query, key, value, distances = (
            part.unflatten(-1, (self.heads, -1)).transpose(-2, -3)
            for part in (query, *memory.chunk(2, -1), self.distance(view.distances))
        )
        by_distance = (query + self.distance_bias) @ (distances.mT * query.shape[-1] ** -0.5)
        # Read with rows one shorter, each query's row starts one distance earlier, which lines them up with the keys.
        by_key = by_distance.flatten(2)[..., count - 1 : -1].unflatten(2, (count, -1))[..., : memory.shape[1]]
        mixed = functional.scaled_dot_product_attention(query, key, value, by_key + view.hidden.to(by_key.dtype))
        return self.output(mixed.transpose(1, 2).flatten(2)), memory


class Convolution(nn.Module):
    """A stream uses the kernel's left half. That changes the output's statistics, so each mode has its own norm."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        dim, self.reach = config.dim, config.kernel // 2
        self.norm = nn.LayerNorm(dim)
        self.inputs = nn.Linear(dim, 2 * dim)
        self.depthwise = nn.Conv2d(dim, dim, (1, config.kernel), groups=dim)
        self.mode_norms = nn.ModuleDict({mode: nn.LayerNorm(dim) for mode in config.modes})
        self.output = nn.Linear(dim, dim)

    def forward(self, frames: Tensor, view: View, past: Tensor | None) -> tuple[Tensor, Tensor]:
        gated = functional.glu(self.inputs(self.norm(frames)))
        if view.real is not None:
            gated = gated * view.real
        ahead = self.reach if view.mode == "full" else 0
        padded = functional.pad(gated, (0, 0, self.reach, ahead)) if past is None else torch.cat([past, gated], 1)
        kernel = self.depthwise.weight[..., : self.reach + 1 + ahead]
        # As an image with its channels last, the frames need no copy.
        mixed = functional.conv2d(padded[:, None].permute(0, 3, 1, 2), kernel, self.depthwise.bias, groups=len(kernel))
        return self.output(functional.silu(self.mode_norms[view.mode](mixed.permute(0, 2, 3, 1).squeeze(1)))), padded


def _feed_forward(dim: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 4 * dim), nn.SiLU(), nn.Linear(4 * dim, dim))


class Layer(nn.Module):
    def __init__(self, config: ModelConfig, place: str) -> None:
        super().__init__()
        self.place = place
        self.before, self.after = _feed_forward(config.dim), _feed_forward(config.dim)
        self.attention, self.convolution = Attention(config), Convolution(config)
        self.norm = nn.LayerNorm(config.dim)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, frames: Tensor, view: View, attached: Attached, memory: Tensor | None = None, recent: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The output, and the attention's and the convolution's past with these frames added."""
        frames = frames.add(self.dropout(self.before(frames)), alpha=0.5)
        attended, memory = self.attention(frames, view, memory)
        frames = frames + self.dropout(attended)
        convolved, recent = self.convolution(frames, view, recent)
        frames = frames + self.dropout(convolved)
        norm, widen, activation, narrow = self.after
        hidden = through(attached, f"{self.place}.hidden", activation(widen(norm(frames))))
        frames = frames.add(self.dropout(through(attached, f"{self.place}.change", narrow(hidden))), alpha=0.5)
        return through(attached, self.place, self.norm(frames)), memory, recent


class Layers(nn.Module):
    def __init__(self, config: ModelConfig, subsampling: Subsampling | None = None) -> None:
        super().__init__()
        self.config = config
        self.register_module("subsampling", subsampling)  # first, since a checkpoint numbers the weights in order
        self.layers = nn.ModuleList(Layer(config, f"layer.{index}") for index in range(config.layers))

    def forward(
        self, frames: Tensor, lengths: Tensor, mode: Mode, attached: Attached = NOTHING, chosen: range | None = None
    ) -> Tensor:
        """Whole utterances (N, T, dim) of subsampled frames, which both modes share."""
        real = torch.arange(frames.shape[1], device=frames.device) < lengths[:, None]
        view = self._view(frames, mode, real, real[..., None])
        for index in range(len(self.layers)) if chosen is None else chosen:
            frames = self.layers[index](frames, view, attached)[0]
        return frames

    def step(self, frames: Tensor, cache: Cache, attached: Attached = NOTHING) -> tuple[Tensor, Cache]:
        """The next whole chunks of a stream."""
        count, left = frames.shape[1], self.config.left
        view = self._view(frames, "streaming", torch.arange(-left, count).to(cache.frames) >= -cache.frames[:, None])
        memories, recents = [], []
        for index, layer in enumerate(self.layers):
            frames, memory, recent = layer(frames, view, attached, cache.attention[index], cache.convolution[index])
            memories.append(memory[:, count:])
            recents.append(recent[:, count:])
        return frames, Cache(torch.stack(memories), torch.stack(recents), cache.frames + count)

    def empty_cache(self, streams: int = 1) -> Cache:
        config, zeros = self.config, next(self.parameters()).new_zeros
        return Cache(
            zeros(config.layers, streams, config.left, 2 * config.dim),
            zeros(config.layers, streams, config.kernel // 2, config.dim),
            zeros(streams, dtype=torch.int64),
        )

    def _view(self, frames: Tensor, mode: Mode, real_keys: Tensor, real: Tensor | None = None) -> View:
        """The frames are the last of the keys (N, keys)."""
        config, device, queries, keys = self.config, frames.device, frames.shape[1], real_keys.shape[1]
        seen = real_keys[:, None, None]
        if mode == "streaming":
            starts = torch.arange(queries, device=device)[:, None] // config.chunk * config.chunk
            offsets = torch.arange(queries - keys, queries, device=device) - starts
            seen = seen & (offsets >= -config.left) & (offsets < config.chunk)
        rates = 1e4 ** -(torch.arange(0, config.dim, 2, device=device) / config.dim)
        angles = (keys - 1 - torch.arange(queries + keys, device=device))[:, None] * rates
        distances = torch.cat([angles.sin(), angles.cos()], -1).to(frames.dtype)
        return View(mode, distances, torch.where(seen, 0.0, HIDDEN), real)


class Conformer(Layers):
    subsampling: Subsampling

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, Subsampling(config))
