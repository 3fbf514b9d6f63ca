"""Encoder biasing: a speaker's embedding is joined to each frame, and the two are projected back."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Biasing(nn.Module):
    """It starts as the identity."""

    def __init__(self, dim: int, context: int) -> None:
        super().__init__()
        self.scale = nn.Linear(context, dim)
        self.hidden = nn.Linear(2 * dim + context, dim)
        self.output = nn.Linear(dim, dim, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, frames: Tensor, context: Tensor) -> Tensor:
        """For frames (N, T, dim) and a context (N, 1 or T, context). Their product lets one layer compare them."""
        joined = torch.cat([frames, frames * self.scale(context), context.expand(-1, frames.shape[1], -1)], -1)
        return frames + self.output(functional.silu(self.hidden(joined)))  # type: ignore[no-any-return]


def pool(frames: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean (N, 1, dim) of frames (N, T, dim), which is zero where the weights (N, T) all are."""
    return (weights / (weights.sum(1, keepdim=True) + 1e-6)).to(frames.dtype)[:, None] @ frames
