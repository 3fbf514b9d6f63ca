"""A few entries of a log softmax, without holding the whole of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

BLOCK = 2**17  # logits that stay in a CPU's cache


def _blocks(logits: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    rows = max((BLOCK if logits.is_cpu else 512 * BLOCK) // logits.shape[-1], 1)
    return zip(*(part.flatten(0, -2).split(rows) for part in (logits, *others)), strict=True)


class _Pick(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, index: Tensor) -> Tensor:
        context.save_for_backward(logits, index)
        dtype = torch.promote_types(logits.dtype, torch.float32)
        parts = [block.log_softmax(-1, dtype).gather(-1, chosen) for block, chosen in _blocks(logits, index)]
        return torch.cat(parts).view(index.shape)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, None]:
        logits, index = context.saved_tensors
        if logits.is_cpu:  # NumPy asks for huge pages, and the first touch of small ones costs more than the arithmetic
            gradient = torch.from_numpy(np.empty(logits.nbytes, np.uint8)).view(logits.dtype).view(logits.shape)
        else:
            gradient = logits.new_empty(logits.shape)
        for block, chosen, weights, out in _blocks(logits, index, outer, gradient):
            torch.mul(block.softmax(-1, outer.dtype), -weights.sum(-1, keepdim=True), out=out)
            out.scatter_add_(-1, chosen, weights.to(out.dtype))
        return gradient, None


def pick(logits: Tensor, index: Tensor) -> Tensor:
    """Log probabilities (..., K), in at least float32, of the entries `index` (..., K) of logits (..., V)."""
    picked: Tensor = _Pick.apply(logits, index)
    return picked
