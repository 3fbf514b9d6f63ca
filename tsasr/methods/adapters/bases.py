"""Multi-basis adaptation (Wu and Gales, ICASSP 2015): each speaker interpolates a few parallel sub-networks.

The model is frozen, so each basis is a set of residual adapters. One set of weights, summing to 1, serves all layers.
"""

import torch
from torch import Tensor

from tsasr.methods.adapters.base import Evidence, Weights
from tsasr.methods.adapters.embedding import REACH, Embedding
from tsasr.models.network import Network


class Bases(Embedding):
    size = 32
    adapters = 4

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        return {"embedding": torch.zeros(1, self.adapters)}

    def shares(self, embedding: Tensor) -> Tensor:
        return self.adapters * (REACH * embedding).softmax(-1).expand(-1, len(self.places), -1)
