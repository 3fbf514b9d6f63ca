"""Batched greedy search for token-and-duration transducers (Xu et al., ICML 2023)."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

State = tuple[Tensor, ...]  # each (layers, N, dim)


class Transducer(Protocol):
    blank: int  # the last token; the duration logits follow it
    durations: Sequence[int]
    max_symbols: int  # per frame

    def predict(self, tokens: Tensor, state: State | None) -> tuple[Tensor, State]:
        """The predictor's output (N, dim) after one more token (N,)."""

    def join(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        """Logits (N, tokens + durations)."""


class Emission(NamedTuple):
    token: int
    start: int  # frames
    end: int


def greedy_search(model: Transducer, encoded: Tensor, lengths: Sequence[int], bias: Tensor) -> list[list[Emission]]:
    """The best tokens for encoder output (N, T, dim). `bias` is added to the token logits."""
    device = encoded.device
    predicted, state = model.predict(torch.full((len(lengths),), model.blank, device=device), None)
    results: list[list[Emission]] = [[] for _ in lengths]
    frames, stalled = [0] * len(lengths), [0] * len(lengths)
    while rows := [row for row, length in enumerate(lengths) if frames[row] < length]:
        logits = model.join(encoded[rows, [frames[row] for row in rows]], predicted[rows])
        tokens = (logits[:, : model.blank + 1] + bias).argmax(-1)
        choices = logits[:, model.blank + 1 :].argmax(-1)
        spoke = []
        for row, token, choice in zip(rows, tokens.tolist(), choices.tolist(), strict=True):
            step = model.durations[choice]
            if token != model.blank:
                results[row].append(Emission(token, frames[row], frames[row] + max(step, 1)))
                spoke.append(row)
            if step == 0 and (token == model.blank or stalled[row] + 1 >= model.max_symbols):
                step = 1
            stalled[row] = 0 if step else stalled[row] + 1
            frames[row] += step
        if spoke:
            predicted[spoke], advanced = model.predict(tokens[tokens != model.blank], tuple(s[:, spoke] for s in state))
            for old, new in zip(state, advanced, strict=True):
                old[:, spoke] = new
    return results
