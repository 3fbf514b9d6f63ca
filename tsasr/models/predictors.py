"""Predictors: tokens (N, U) and a state in, one vector for each token and the next state out."""

import torch
from torch import Tensor, nn

from tsasr.models.config import ModelConfig
from tsasr.search.base import State


class Stateless(nn.Module):
    """Sees the last few tokens (Ghodsi et al., ICASSP 2020), with blanks before the first."""

    def __init__(self, config: ModelConfig, units: int) -> None:
        super().__init__()
        self.context = config.context
        self.embedding = nn.Embedding(units, config.predictor_dim)
        self.taps = nn.Parameter(torch.randn(config.context, config.predictor_dim) / config.context**0.5)

    def forward(self, tokens: Tensor, state: State | None) -> tuple[Tensor, State]:
        earlier = state[0][0] if state else tokens.new_zeros(len(tokens), self.context - 1)
        history = torch.cat([earlier, tokens], 1)
        return self.from_contexts(history.unfold(1, self.context, 1)), (history[None, :, tokens.shape[1] :],)

    def from_contexts(self, contexts: Tensor) -> Tensor:
        """From (..., context) tokens."""
        return torch.relu((self.embedding(contexts) * self.taps).sum(-2))


class Recurrent(nn.Module):
    def __init__(self, config: ModelConfig, units: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(units, config.predictor_dim)
        self.lstm = nn.LSTM(config.predictor_dim, config.predictor_dim, batch_first=True)

    def forward(self, tokens: Tensor, state: State | None) -> tuple[Tensor, State]:
        outputs, after = self.lstm(self.embedding(tokens), state)
        return outputs, after
