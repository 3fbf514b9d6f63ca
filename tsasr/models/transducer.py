"""The whole model: a Conformer, a predictor, a joiner, and the heads that only training uses."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsasr.models.attachments import NOTHING, Attached, through
from tsasr.models.config import Mode, ModelConfig
from tsasr.models.conformer import Cache, Conformer
from tsasr.models.predictors import Recurrent, Stateless
from tsasr.models.timing import subsampled
from tsasr.search.base import State

BLANK_ODDS = 8


class ConformerTransducer(nn.Module):
    blank = 0

    def __init__(self, config: ModelConfig, units: int) -> None:
        super().__init__()
        self.config, self.units, self.durations = config, units, config.durations
        self.max_symbols = 5 if config.durations else 1  # an RNN-T emits one token a frame, as in sherpa-onnx
        self.encoder = Conformer(config)
        self.predictor = (Stateless if config.predictor == "stateless" else Recurrent)(config, units)
        self.from_encoder = nn.Linear(config.dim, config.joiner_dim)
        self.from_predictor = nn.Linear(config.predictor_dim, config.joiner_dim)
        self.output = nn.Linear(config.joiner_dim, units + len(config.durations))
        # The sum of these two is the simple joiner, which finds the part of the lattice that matters.
        self.simple_encoder = nn.Linear(config.dim, units)
        self.simple_predictor = nn.Linear(config.predictor_dim, units)
        self.ctc = nn.Linear(config.dim, units) if config.ctc else None
        # Most frames are blank. An encoder that had to learn that first would learn to give a constant.
        with torch.no_grad():
            for head in filter(None, (self.output, self.simple_encoder, self.ctc)):
                head.bias[self.blank] = math.log(BLANK_ODDS * units)

    def encode(
        self, features: Tensor, lengths: Tensor, mode: Mode, attached: Attached = NOTHING
    ) -> tuple[Tensor, Tensor]:
        """The joiner's input (N, T, dim) and its lengths, from features (N, 4 T + 3, 80)."""
        lengths = subsampled(lengths)
        frames = self.encoder(self.encoder.subsampling(features, attached), lengths, mode, attached)
        return self.project(frames, attached), lengths

    def step(self, features: Tensor, cache: Cache, attached: Attached = NOTHING) -> tuple[Tensor, Cache]:
        """The same for the next whole chunks of a stream."""
        frames, cache = self.encoder.step(self.encoder.subsampling(features, attached), cache, attached)
        return self.project(frames, attached), cache

    def project(self, frames: Tensor, attached: Attached = NOTHING) -> Tensor:
        return through(attached, "joiner", self.from_encoder(frames))

    def predict(self, tokens: Tensor, state: State | None) -> tuple[Tensor, State]:
        outputs, after = self.predictor(tokens[:, None], state)
        return self.from_predictor(outputs[:, 0]), after

    def join(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        dim = self.config.joiner_dim
        if encoded.shape[-1] > dim:
            plain = self.join(encoded[..., :dim], predicted)
            return plain + functional.pad(encoded[..., dim:], (0, plain.shape[-1] - 1))
        logits: Tensor = self.output((encoded + predicted).tanh_())
        return logits
