"""Residual adapters (Biadsy et al., Interspeech 2022): a layer norm and a bottleneck, added to a layer's output.

Channels differ thirtyfold in size, and layers a thousandfold. So an adapter works on frames that are standardised by
their moments, which lets one learning rate serve every place and every model.
"""

import torch
from torch import Tensor
from torch.nn import functional

from tsasr.methods.adapters.base import AdapterConfig, Evidence, Method, Weights, at_places
from tsasr.models.attachments import Attached, before_layer
from tsasr.models.network import Network

PLACES = 8  # at the inputs of evenly spread layers; one above the last layer would only memorise


class Residual(Method):
    has_matrices = True

    def __init__(self, config: AdapterConfig) -> None:
        super().__init__(config)
        self.depths = sorted({config.first + step * len(self.layers) // PLACES for step in range(PLACES)})
        self.places = list(map(before_layer, self.depths))

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        return self.bottlenecks(speaker, self.config.size)

    def bottlenecks(self, evidence: Evidence, width: int) -> Weights:
        count, dim = len(self.depths), self.shape.dim
        mean, deviation = evidence.moments()[:, self.depths, None]
        return {
            "fixed.mean": mean,
            "fixed.deviation": deviation,
            "down": torch.randn(count, dim, width) * dim**-0.5,
            "down_bias": torch.zeros(count, 1, width),
            "up": torch.zeros(count, width, dim),
            "up_bias": torch.zeros(count, 1, dim),
        }

    def attach(self, own: Weights, common: Weights) -> Attached:
        return at_places(self.places, adapt, *map(own.__getitem__, ORDER))


ORDER = ("fixed.mean", "fixed.deviation", "down", "down_bias", "up", "up_bias")


def adapt(
    mean: Tensor, deviation: Tensor, down: Tensor, down_bias: Tensor, up: Tensor, up_bias: Tensor, frames: Tensor
) -> Tensor:
    return frames + deviation * (hidden_units(mean, deviation, down, down_bias, frames) @ up + up_bias)


def hidden_units(mean: Tensor, deviation: Tensor, down: Tensor, down_bias: Tensor, frames: Tensor) -> Tensor:
    return (functional.layer_norm((frames - mean) / deviation, frames.shape[-1:]) @ down + down_bias).relu()
