"""The parts of a model, with the inputs and outputs that sherpa-onnx gives and takes."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.export import Dim

from tsasr.models.attachments import NOTHING, Attached
from tsasr.models.config import Mode
from tsasr.models.conformer import Cache
from tsasr.models.features import BINS
from tsasr.models.predictors import Stateless
from tsasr.models.timing import LOOKAHEAD, SUBSAMPLING
from tsasr.models.transducer import ConformerTransducer

ROWS = 3  # of the examples; torch would take a size of 1 as fixed


class Graph(NamedTuple):
    module: nn.Module
    inputs: dict[str, tuple[Tensor, dict[int, Any]]]  # an example, and its axes of any size
    outputs: list[str]
    metadata: dict[str, object]
    is_exact: bool = False  # never quantised


class Part(nn.Module):
    def __init__(self, model: ConformerTransducer, attached: Attached = NOTHING) -> None:
        super().__init__()
        self.model, self.attached = model, attached


class FullEncoder(Part):
    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.encode(features, lengths, "full", self.attached)


class StreamingEncoder(Part):
    """sherpa-onnx holds caches as (layers, frames, N, dim), so keys and values take turns along the frames."""

    def forward(
        self, features: Tensor, attention: Tensor, convolution: Tensor, processed: Tensor
    ) -> tuple[Tensor, ...]:
        memory = attention.transpose(1, 2).unflatten(2, (-1, 2)).flatten(3)
        cache = Cache(memory, convolution.transpose(1, 2), processed // SUBSAMPLING)
        encoded, cache = self.model.step(features, cache, self.attached)
        attention = cache.attention.unflatten(3, (2, -1)).flatten(2, 3).transpose(1, 2)
        return encoded, attention, cache.convolution.transpose(1, 2)


class Predictor(Part):
    def forward(self, contexts: Tensor) -> Any:
        assert isinstance(self.model.predictor, Stateless)
        return self.model.from_predictor(self.model.predictor.from_contexts(contexts.clamp(min=0)))  # it starts with -1


class Joiner(Part):
    def forward(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        return self.model.join(encoded[:, None], predicted[:, None])[:, 0]  # in three axes a MatMul, which has an int8


def graphs(model: ConformerTransducer, mode: Mode, attached: Attached) -> dict[str, Graph]:
    config, first, third = model.config, {0: Dim.DYNAMIC}, {2: Dim.DYNAMIC}
    counts = torch.full((ROWS,), 203)
    if mode == "full":
        inputs = {"x": (torch.zeros(ROWS, 203, BINS), {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}), "x_lens": (counts, first)}
        encoder = Graph(
            FullEncoder(model, attached), inputs, ["encoder_out", "encoder_out_lens"], {"model_type": "conformer"}
        )
    else:
        step, reach = SUBSAMPLING * config.chunk, config.kernel // 2
        inputs = {
            "x": (torch.zeros(ROWS, step + LOOKAHEAD, BINS), first),
            "attn_cache": (torch.zeros(config.layers, 2 * config.left, ROWS, config.dim), third),
            "cnn_cache": (torch.zeros(config.layers, reach, ROWS, config.dim), third),
            "processed_lens": (counts, first),
        }
        metadata = {
            "model_type": "conformer",
            "num_encoder_layers": config.layers,
            "T": step + LOOKAHEAD,
            "decode_chunk_len": step,
            "pad_length": LOOKAHEAD,
            "encoder_dim": config.dim,
            "left_context": 2 * config.left,
            "cnn_module_kernel": reach + 1,
        }
        encoder = Graph(
            StreamingEncoder(model, attached), inputs, ["encoder_out", "new_attn_cache", "new_cnn_cache"], metadata
        )
    contexts = {"y": (torch.zeros(ROWS, config.context, dtype=torch.int64), first)}
    sides = {name: (torch.zeros(ROWS, config.joiner_dim), first) for name in ("encoder_out", "decoder_out")}
    sizes: dict[str, object] = {"vocab_size": model.units, "context_size": config.context}
    return {
        "encoder": encoder,
        "decoder": Graph(Predictor(model), contexts, ["decoder_out"], sizes),
        "joiner": Graph(Joiner(model), sides, ["logit"], {"joiner_dim": config.joiner_dim}),
    }
