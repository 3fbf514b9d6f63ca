"""k2's fast beam search (Kang et al., ICASSP 2023), for an RNN-T with a stateless predictor."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tsasr.search.base import Emission, Transducer

BEAM = 20.0  # nats


class FastBeam:
    """Takes whole utterances. `predict` gives the predictor's output for (N, context) tokens."""

    def __init__(
        self, k2: Any, model: Transducer, bias: Tensor, size: int, context: int, predict: Callable[[Tensor], Tensor]
    ) -> None:
        self.k2, self.model, self.bias, self.predict = k2, model, bias.clamp(min=-1e4), predict
        self.config = k2.RnntDecodingConfig(len(bias), context, BEAM, 8 * size, 2 * size)

    @torch.inference_mode(False)  # k2 reads the version counters that inference tensors lack
    @torch.no_grad()
    def advance(self, encoded: Tensor, lengths: Sequence[int]) -> list[list[Emission]]:
        k2, self.rows = self.k2, len(lengths)
        graph = k2.trivial_graph(len(self.bias) - 1, device=encoded.device)
        streams = k2.RnntDecodingStreams([k2.RnntDecodingStream(graph) for _ in lengths], self.config)
        for frame in range(max(lengths)):
            shape, contexts = streams.get_contexts()
            logits = self.model.join(encoded[shape.row_ids(1).long(), frame], self.predict(contexts.long()))
            streams.advance(torch.log_softmax(logits.float() + self.bias, -1))
        streams.terminate_and_flush_to_streams()
        paths = k2.shortest_path(streams.format_output(list(lengths), allow_partial=True), use_double_scores=True)
        labels = (paths[row].labels.tolist() for row in range(self.rows))  # one for each frame, and then -1
        return [[Emission(token, t, t + 1) for t, token in enumerate(own) if token > 0] for own in labels]

    def finish(self) -> list[list[Emission]]:
        return [[] for _ in range(self.rows)]
