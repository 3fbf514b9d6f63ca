"""SVD bottleneck adaptation (Xue et al., ICASSP 2014): W = U S V' becomes U (I + A) S V', with a small square A.

W is the output matrix of each layer's last feed-forward module. Since U'y = S V'x, the change needs only W's output y,
and the directions beyond the bottleneck stay as they are.
"""

import torch
from torch import Tensor

from tsasr.methods.adapters.base import Evidence, Method, Weights
from tsasr.models.attachments import Attached
from tsasr.models.network import Network


class SvdBottleneck(Method):
    rates = (1e-2, 1e-2)

    def common(self, network: Network, everyone: Evidence) -> Weights:
        matrices = (network.last_matrix(index).float() for index in self.layers)
        vectors = [torch.linalg.eigh(matrix @ matrix.T)[1][:, -self.config.size :] for matrix in matrices]
        return {"fixed.vectors": torch.stack(vectors)}

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        rank = common["fixed.vectors"].shape[-1]
        return {"square": torch.zeros(len(self.layers), rank, rank)}

    def attach(self, own: Weights, common: Weights) -> Attached:
        return self.in_layers(".change", _turn, common["fixed.vectors"][None], own["square"])


def _turn(vectors: Tensor, square: Tensor, change: Tensor) -> Tensor:
    return change + change @ vectors @ square @ vectors.mT
