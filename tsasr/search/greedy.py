"""Batched greedy search for RNN-T and TDT (Xu et al., ICML 2023)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tsasr.search.base import Emission, Transducer, move

WINDOW = 8  # frames that an RNN-T joins at once. Most are blank, and the predictor changes only after a token.


class Greedy:
    """`bias` is added to the token logits."""

    def __init__(self, model: Transducer, bias: Tensor, rows: int) -> None:
        self.model, self.bias = model, bias
        self.predicted, self.state = model.predict(torch.full((rows,), model.blank, device=bias.device), None)
        self.frames, self.stalled, self.given = [0] * rows, [0] * rows, [0] * rows

    def advance(self, encoded: Tensor, lengths: Sequence[int]) -> list[list[Emission]]:
        model, frames, count = self.model, self.frames, len(self.bias)
        offsets, self.given = self.given, [given + length for given, length in zip(self.given, lengths, strict=True)]
        ahead = torch.arange(1 if model.durations else WINDOW, device=encoded.device)
        results: list[list[Emission]] = [[] for _ in lengths]
        while rows := [row for row, given in enumerate(self.given) if frames[row] < given]:
            index, first = ahead.new_tensor([rows, [frames[row] - offsets[row] for row in rows]])[..., None]
            window = encoded[index, (first + ahead).clamp(max=encoded.shape[1] - 1)]
            logits = model.join(window, self.predicted[index])
            best = (logits[..., :count] + self.bias).argmax(-1).tolist()
            choices = logits[:, 0, count:].argmax(-1).tolist() if model.durations else []
            spoke = {}
            for place, row in enumerate(rows):
                duration = model.durations[choices[place]] if choices else 0
                for token in best[place][: self.given[row] - frames[row]]:
                    start = frames[row]
                    step, self.stalled[row] = move(model, token == model.blank, duration, self.stalled[row])
                    frames[row] += step
                    if token != model.blank:
                        results[row].append(Emission(token, start, start + max(duration, 1)))
                        spoke[row] = token
                        break
            if spoke:
                index, tokens = ahead.new_tensor([list(spoke), list(spoke.values())])
                self.predicted[index], advanced = model.predict(tokens, tuple(s[:, index] for s in self.state))
                for old, new in zip(self.state, advanced, strict=True):
                    old[:, index] = new
        return results

    def finish(self) -> list[list[Emission]]:
        return [[] for _ in self.frames]
