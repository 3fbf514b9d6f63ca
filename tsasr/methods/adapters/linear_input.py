"""The linear input network (Neto et al., Eurospeech 1995): an affine map of the features, as in CMLLR."""

import torch

from tsasr.methods.adapters.base import Evidence, Method, Weights
from tsasr.models.attachments import Attached
from tsasr.models.network import Network


class LinearInput(Method):
    rates = (2e-3, 2e-3)
    is_on_input = True

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        return {"matrix": torch.zeros(self.shape.bins, self.shape.bins), "bias": torch.zeros(1, self.shape.bins)}

    def attach(self, own: Weights, common: Weights) -> Attached:
        """The matrix is stored less the identity."""
        return {"features": lambda features: features + features @ own["matrix"] + own["bias"]}
