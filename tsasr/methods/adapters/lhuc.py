"""Learning hidden unit contributions (Swietojanski and Renals, SLT 2014), in each layer's last feed-forward module."""

import torch

from tsasr.methods.adapters.base import Evidence, Method, Weights
from tsasr.models.attachments import Attached
from tsasr.models.network import Network


class Lhuc(Method):
    rates = (0.1, 0.1)

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        return {"logits": torch.zeros(len(self.layers), 1, self.shape.hidden)}

    def attach(self, own: Weights, common: Weights) -> Attached:
        return self.in_layers(".hidden", torch.mul, 2 * own["logits"].sigmoid())
