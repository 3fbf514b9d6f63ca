"""The parts of an anchored model, with the inputs and outputs that listen.py gives and takes. Each runs one stream."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

from tsasr.export.graphs import Graph, Joiner, Part, Predictor
from tsasr.methods.anchoring import Anchoring
from tsasr.models.attachments import Attached, chained
from tsasr.models.conformer import Cache
from tsasr.models.features import BINS, log_mel, spectra
from tsasr.models.timing import EDGE, HOP, LOOKAHEAD, SUBSAMPLING, TAIL, WINDOW
from tsasr.models.transducer import ConformerTransducer


class Features(nn.Module):
    """All before the squares is linear, so one matrix holds it."""

    def __init__(self) -> None:
        super().__init__()
        self.matrix = torch.cat([spectra(impulse) for impulse in np.eye(WINDOW)])

    def forward(self, samples: Tensor) -> Tensor:
        starts = HOP * torch.arange((len(samples) - WINDOW) // HOP + 1)
        return log_mel(samples[starts[:, None] + torch.arange(WINDOW)] @ self.matrix)[None]


class Embedder(nn.Module):
    def __init__(self, anchoring: Anchoring) -> None:
        super().__init__()
        self.anchoring = anchoring

    def forward(self, features: Tensor) -> Tensor:
        return self.anchoring.embed(features, torch.full((1,), features.shape[1]))


class Encoder(Part):
    def __init__(self, model: ConformerTransducer, anchoring: Anchoring, attached: Attached) -> None:
        super().__init__(model, attached)
        self.anchoring = anchoring

    def forward(
        self,
        features: Tensor,
        embedding: Tensor,
        voice_attention: Tensor,
        voice_convolution: Tensor,
        attention: Tensor,
        convolution: Tensor,
        frames: Tensor,
    ) -> tuple[Tensor, ...]:
        voices, voice_cache = self.anchoring.step(features, Cache(voice_attention, voice_convolution, frames))
        attached = chained(self.anchoring.attach(voices, embedding), self.attached)
        encoded, cache = self.model.step(features, Cache(attention, convolution, frames), attached)
        return encoded, *voice_cache[:2], *cache


def anchored_graphs(
    model: ConformerTransducer, anchoring: Anchoring, unknown: int, attached: Attached
) -> dict[str, Graph]:
    config, step = model.config, SUBSAMPLING * model.config.chunk
    names = "voice_attention voice_convolution attention convolution frames".split()
    caches = dict(zip(names, (*anchoring.network.empty_cache()[:2], *model.encoder.empty_cache()), strict=True))
    inputs = {"x": torch.zeros(1, step + LOOKAHEAD, BINS), "embedding": torch.zeros(1, anchoring.config.dim), **caches}
    sizes: dict[str, object] = {"hop": HOP, "edge": EDGE, "tail": TAIL, "step": step * HOP, "unknown": unknown}
    sizes["samples"] = (step + LOOKAHEAD - 1) * HOP + WINDOW
    sides = {
        "encoder_out": torch.zeros(1, config.joiner_dim + anchoring.config.gating),
        "decoder_out": torch.zeros(1, config.joiner_dim),
    }

    def fixed(examples: dict[str, Tensor]) -> dict[str, tuple[Tensor, dict[int, object]]]:
        return {name: (example, {}) for name, example in examples.items()}

    outputs = ["encoder_out", *(f"new_{name}" for name in names)]
    contexts = {"y": torch.zeros(1, config.context, dtype=torch.int64)}
    return {
        "features": Graph(Features(), {"samples": (torch.zeros(16000), {0: Dim.DYNAMIC})}, ["x"], {}, is_exact=True),
        "anchor": Graph(Embedder(anchoring), {"x": (torch.zeros(1, 203, BINS), {1: Dim.DYNAMIC})}, ["embedding"], {}),
        "encoder": Graph(Encoder(model, anchoring, attached), fixed(inputs), outputs, sizes),
        "decoder": Graph(Predictor(model), fixed(contexts), ["decoder_out"], {}),
        "joiner": Graph(Joiner(model), fixed(sides), ["logit"], {}),
    }
