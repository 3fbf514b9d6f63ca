"""Muon (Jordan et al. 2024), scaled to take AdamW's learning rate (Liu et al. 2025).

torch's own takes no convolutions and multiplies in bfloat16, which most CPUs only emulate.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
SIZE = 0.2  # the root mean square of AdamW's updates
QUINTIC = (3.4445, -4.7750, 2.0315)
NARROWEST = 16  # a matrix with fewer rows or columns is left to AdamW


class Muon(torch.optim.AdamW):
    """Each matrix moves equally far along all directions of its momentum. AdamW moves the other weights."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}
            for weight in group["params"]:
                if weight.grad is not None and min(len(weight), weight.numel() // len(weight)) >= NARROWEST:
                    if not (state := self.state[weight]):
                        state.update(step=weight.new_zeros(()), momentum=torch.zeros_like(weight))
                    ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                    alike.setdefault(ahead.shape, []).append((weight, ahead))
                    weight.grad = None
            for shape, pairs in alike.items():
                updates = orthogonal(torch.stack([ahead for _, ahead in pairs])) * (SIZE * max(shape) ** 0.5)
                for (weight, _), update in zip(pairs, updates, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                        update.view(weight.shape), alpha=group["lr"]
                    )
        return super().step(closure)


def orthogonal(matrices: Tensor) -> Tensor:
    """With the same singular vectors, and singular values near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonal(matrices.mT).mT.contiguous()
    matrices, (a, b, c) = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12), QUINTIC
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
