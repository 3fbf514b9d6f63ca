"""Fine-tuning every weight. A speaker's file is as large as the model, and speakers cannot share a batch."""

from tsasr.methods.adapters.base import Evidence, Method, Weights
from tsasr.models.attachments import NOTHING, Attached
from tsasr.models.network import Network


class Full(Method):
    rates = (3e-4, 2e-5)
    is_on_input = True
    replaces_weights = True

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        return {name: weight.detach().clone() for name, weight in network.model.named_parameters()}

    def attach(self, own: Weights, common: Weights) -> Attached:
        return NOTHING
