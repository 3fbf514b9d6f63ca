"""Additive and multiplicative normalisation of the input: an offset or a gain for each of a speaker's mel bins."""

import torch

from tsasr.methods.adapters.base import Evidence, Method, Weights
from tsasr.models.attachments import Attached
from tsasr.models.network import Network


class Additive(Method):
    rates = (0.03, 0.03)
    is_on_input = True

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        return {"bins": torch.zeros(1, self.shape.bins)}

    def attach(self, own: Weights, common: Weights) -> Attached:
        return {"features": own["bins"].add}


class Multiplicative(Additive):
    def attach(self, own: Weights, common: Weights) -> Attached:
        return {"features": own["bins"].exp().mul}
