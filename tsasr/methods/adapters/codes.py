"""Speaker codes (Xue et al., TASLP 2014): shared matrices turn a short vector into a bias for each layer's input."""

import torch
from torch import Tensor

from tsasr.methods.adapters.base import Evidence, Method, Weights, at_places
from tsasr.models.attachments import Attached, before_layer
from tsasr.models.network import Network

REACH = 30  # a code must move further than the matrices, at the same learning rate


class Codes(Method):
    rates = (5e-3, 2e-3)
    size = 16
    is_joint = True

    def common(self, network: Network, everyone: Evidence) -> Weights:
        return {
            "fixed.deviation": everyone.moments()[1, list(self.layers)],
            "connections": torch.zeros(len(self.layers), self.config.size, self.shape.dim),
            "bias": torch.zeros(len(self.layers), self.shape.dim),
        }

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        return {"code": torch.randn(self.config.size) * 0.1 / REACH}

    def code(self, own: Weights) -> Tensor:
        return REACH * own["code"]

    def attach(self, own: Weights, common: Weights) -> Attached:
        biases = (self.code(own) @ common["connections"]).transpose(0, 1) + common["bias"]
        return at_places(
            list(map(before_layer, self.layers)), torch.add, (biases * common["fixed.deviation"])[:, :, None]
        )
