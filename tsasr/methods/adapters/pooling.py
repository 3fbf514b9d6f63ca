"""Differentiable pooling (Swietojanski and Renals, TASLP 2016): Gaussian kernels weigh the hidden units of each pool.

The frozen layer above does the summing. At a precision of 0 all units count alike, which is the base model.
"""

import torch
from torch import Tensor

from gss.errors import InputError
from tsasr.methods.adapters.base import Evidence, Method, Weights
from tsasr.models.attachments import Attached
from tsasr.models.network import Network


class Pooling(Method):
    rates = (0.03, 0.03)
    size = 4

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        pools, left = divmod(self.shape.hidden, self.config.size)
        if left or self.config.size < 2:
            raise InputError(f"--size {self.config.size}: a pool has 2 or more units, and divides {self.shape.hidden}")
        return {name: torch.zeros(len(self.layers), 1, 1, pools) for name in ("mean", "precision", "amplitude")}

    def attach(self, own: Weights, common: Weights) -> Attached:
        return self.in_layers(".hidden", _pool, own["mean"], own["precision"], own["amplitude"])


def _pool(mean: Tensor, precision: Tensor, amplitude: Tensor, hidden: Tensor) -> Tensor:
    units = hidden.unflatten(-1, (-1, mean.shape[-1]))
    shares = (-precision / 2 * (units.tanh() - mean).square()).softmax(-2) * units.shape[-2]
    return torch.flatten(units * shares * (1 + amplitude), -2)
