"""I-vectors (Dehak et al., TASLP 2011) as speaker codes that need no transcripts (Saon et al., ASRU 2013).

A speaker's cepstra are a Gaussian mixture whose means are m + T w. The i-vector is the most probable w.
"""

from itertools import islice

import scipy.fft
import torch
from torch import Tensor

from tsasr.methods.adapters.base import Evidence, Weights
from tsasr.methods.adapters.codes import Codes
from tsasr.models.network import Network

CEPSTRA, GAUSSIANS, ITERATIONS = 20, 64, 10
UTTERANCES, FRAMES = 2000, 100_000  # that train the extractor, at most
WEIGHT = 0.1  # of a frame, since neighbours are far from independent
PRIOR_FRAMES = 400


class Ivector(Codes):
    """With the standard normal prior."""

    is_closed_form = True

    def common(self, network: Network, everyone: Evidence) -> Weights:
        utterances = list(map(_cepstra, islice(everyone.features(), UTTERANCES)))
        frames = torch.cat(utterances)
        mixture = _fit_mixture(frames[torch.randperm(len(frames))[:FRAMES]])
        counts, sums = map(torch.stack, zip(*(_statistics(own, mixture) for own in utterances), strict=True))
        extractor = {
            "fixed.mixture": mixture,
            "fixed.loadings": _fit_loadings(counts, sums, self.config.size),
            "fixed.prior_counts": counts.sum(0) / len(frames),
            "fixed.prior_sums": sums.sum(0) / len(frames),
        }
        return super().common(network, everyone) | extractor

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        common = {name: tensor.cpu() for name, tensor in common.items()}
        parts = [_statistics(_cepstra(own), common["fixed.mixture"]) for own in speaker.features()]
        counts, sums = (torch.stack(own).sum(0) for own in zip(*parts, strict=True))
        precision, pull = _likelihood(counts, sums, common["fixed.loadings"])
        prior_precision, prior_pull = self.prior(common)
        return {"fixed.ivector": torch.linalg.solve(precision + prior_precision, pull + prior_pull)}

    def prior(self, common: Weights) -> tuple[Tensor, Tensor]:
        return torch.eye(self.config.size), torch.zeros(self.config.size)

    def code(self, own: Weights) -> Tensor:
        return own["fixed.ivector"]


class InformativeIvector(Ivector):
    """The prior is a few seconds' worth of everyone's statistics (Karanasou et al., Interspeech 2015)."""

    def prior(self, common: Weights) -> tuple[Tensor, Tensor]:
        precision, pull = _likelihood(
            common["fixed.prior_counts"], common["fixed.prior_sums"], common["fixed.loadings"]
        )
        return PRIOR_FRAMES * precision + 1e-3 * torch.eye(self.config.size), PRIOR_FRAMES * pull


def _cepstra(features: Tensor) -> Tensor:
    """Of the louder half of the frames, without the level."""
    cepstra = torch.from_numpy(scipy.fft.dct(features.float().numpy(), norm="ortho"))
    return cepstra[cepstra[:, 0] >= cepstra[:, 0].median(), 1 : CEPSTRA + 1]


def _shares(frames: Tensor, mixture: Tensor) -> Tensor:
    """(T, gaussians), for a mixture (gaussians, 1 + 2 cepstra) of log weights, means and deviations."""
    weights, means, deviations = mixture.split([1, CEPSTRA, CEPSTRA], -1)
    constants = weights[:, 0] - (deviations.log() + (means / deviations).square() / 2).sum(-1)
    precisions = deviations.pow(-2)
    return torch.softmax(constants + frames @ (means * precisions).T - frames.square() @ precisions.T / 2, -1)


def _fit_mixture(frames: Tensor) -> Tensor:
    floor = 0.01 * frames.var(0, correction=0) + 1e-4
    means = frames[torch.randint(len(frames), (GAUSSIANS,))]
    mixture = torch.cat([torch.zeros(GAUSSIANS, 1), means, (100 * floor).sqrt().expand_as(means)], -1)
    for _ in range(ITERATIONS):
        shares = _shares(frames, mixture)
        counts = shares.sum(0)[:, None] + 1e-3
        means = shares.T @ frames / counts
        variances = (shares.T @ frames.square() / counts - means.square()).maximum(floor)
        mixture = torch.cat([(counts / len(frames)).log(), means, variances.sqrt()], -1)
    return mixture


def _statistics(frames: Tensor, mixture: Tensor) -> tuple[Tensor, Tensor]:
    """Each Gaussian's count, and the sum of its frames in units of its deviations from its mean."""
    shares, (means, deviations) = WEIGHT * _shares(frames, mixture), mixture[:, 1:].chunk(2, -1)
    return shares.sum(0), (shares.T @ frames - shares.sum(0)[:, None] * means) / deviations


def _likelihood(counts: Tensor, sums: Tensor, loadings: Tensor) -> tuple[Tensor, Tensor]:
    """The precision of w, and the precision times its mean, for loadings T (gaussians, cepstra, size)."""
    return torch.tensordot(counts, loadings.mT @ loadings, 1), torch.tensordot(sums, loadings, 2)


def _fit_loadings(counts: Tensor, sums: Tensor, size: int) -> Tensor:
    loadings, identity = 0.1 * torch.randn(GAUSSIANS, CEPSTRA, size), torch.eye(size)
    for _ in range(ITERATIONS):
        precisions, pulls = _likelihood(counts, sums, loadings)
        covariances = torch.linalg.inv(precisions + identity)
        means = (covariances @ pulls[..., None])[..., 0]
        squares = torch.tensordot(counts.T, covariances + means[:, :, None] * means[:, None], 1)
        loadings = torch.linalg.solve(squares + 1e-3 * identity, torch.einsum("ugc,us->gsc", sums, means)).mT
    return loadings
