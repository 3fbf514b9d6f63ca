"""Frozen linear layers that multiply in 8 bits, forwards and backwards. On AVX2 that is twice as fast as float32."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from tsasr.models.network import with_weights

WEIGHT_RANGE = 63  # without VNNI, sums of two products of the full range would saturate
ZERO = 128  # of the unsigned inputs
TINY = 1e-30
SMALLEST = 2**20  # weights of a layer that is worth it


class Product:
    """With a matrix (outputs, inputs). Each row of the input has its own scale, so rows do not affect each other."""

    def __init__(self, matrix: Tensor) -> None:
        self.scales = matrix.abs().amax(1).clamp(min=TINY) / WEIGHT_RANGE
        rounded = (matrix / self.scales[:, None]).round_().to(torch.int8).contiguous()
        self.packed, self.zeros = torch.ops.onednn.qlinear_prepack(rounded, None), torch.zeros(len(matrix)).long()

    def __call__(self, rows: Tensor) -> Tensor:
        scales = rows.abs().amax(1, keepdim=True).clamp_(min=TINY) / (ZERO - 1)
        rounded = (rows / scales).add_(ZERO + 0.5).to(torch.uint8).contiguous()
        result: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return result.mul_(scales)


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()

    @cached_property
    def ahead(self) -> Product:
        return Product(self.weight)

    @cached_property
    def back(self) -> Product:
        return Product(self.weight.T)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = _Multiply.apply(inputs.flatten(0, -2), self).unflatten(0, inputs.shape[:-1])
        return outputs if self.bias is None else outputs + self.bias


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, layer: Int8Linear) -> Tensor:
        context.layer = layer
        return layer.ahead(rows)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, None]:
        return context.layer.back(outer), None


def is_faster(device: torch.device, dtype: torch.dtype) -> bool:
    return device.type == "cpu" and dtype == torch.float32 and bool(torch.cpu.get_capabilities().get("avx2"))


def in_int8[Module: nn.Module](model: Module) -> Module:
    """A copy whose large linear layers multiply in 8 bits."""
    copy = with_weights(model, {})
    for module in list(copy.modules()):
        for name, child in list(module.named_children()):
            if isinstance(child, nn.Linear) and child.weight.numel() >= SMALLEST:
                setattr(module, name, Int8Linear(child.weight, child.bias))
    return copy
