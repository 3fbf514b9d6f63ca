"""The real-valued embedding (Biadsy et al., Interspeech 2022): shared adapters, which each speaker mixes by layer."""

import torch
from torch import Tensor

from tsasr.methods.adapters.base import Evidence, Weights, at_places
from tsasr.methods.adapters.residual import ORDER, Residual, hidden_units
from tsasr.models.attachments import Attached
from tsasr.models.network import Network

REACH = 30  # a few weights must each move further than the many of a matrix, at the same learning rate


class Embedding(Residual):
    """The adapters lie side by side as one wide one, whose hidden units are weighted."""

    size = 16
    is_joint = True
    adapters = 8

    def common(self, network: Network, everyone: Evidence) -> Weights:
        return self.bottlenecks(everyone, self.adapters * self.config.size)

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        return {"embedding": torch.zeros(len(self.places), self.adapters)}

    def shares(self, embedding: Tensor) -> Tensor:
        """(N, places, adapters)"""
        return 1 + REACH * embedding

    def attach(self, own: Weights, common: Weights) -> Attached:
        shares = self.shares(own["embedding"]).repeat_interleave(self.config.size, -1)[:, :, None]
        return at_places(self.places, _mix, shares, *(common[name][None] for name in ORDER))


def _mix(shares: Tensor, *rest: Tensor) -> Tensor:
    mean, deviation, down, down_bias, up, up_bias, frames = rest
    return frames + deviation * ((shares * hidden_units(mean, deviation, down, down_bias, frames)) @ up + up_bias)
