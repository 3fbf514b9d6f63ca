"""Batched beam search for RNN-T and TDT, with scorers such as a language model or a phrase list.

Hypotheses that have reached the same frame compete for the beam, and merge if they have the same tokens.
"""

import heapq
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from tsasr.search.base import Emission, State, Transducer, move

CANDIDATES = 16  # tokens that may follow a hypothesis
DURATIONS = 2  # the likeliest are tried
MARGIN = 10.0  # nats behind the best, beyond which nothing is kept
PATIENCE = 100  # frames that a stream leaves a token undecided, at most


class Scorer(Protocol):
    """Adds to the log probability of a sequence of tokens."""

    @property
    def start(self) -> Hashable: ...

    def step(self, state: Any, token: int) -> tuple[Hashable, float]:
        """The next state, and what the token adds."""

    def end(self, state: Any) -> float:
        """What ending here adds."""


class Prefix:
    """A sequence of tokens. It knows only what follows it, so the past is freed."""

    __slots__ = ("children", "contexts", "gain", "predicted", "state", "token")

    def __init__(self, token: int, state: State, contexts: Sequence[Hashable], gain: float) -> None:
        self.token, self.contexts, self.gain = token, contexts, gain
        self.state = state  # of the predictor: before the token until `predicted` is set
        self.predicted: Tensor | None = None
        self.children: dict[int, Prefix] = {}


class Hypothesis(NamedTuple):
    score: float
    prefix: Prefix
    emissions: tuple[Emission, ...]  # those not yet given out


Place = tuple[int, int]  # a frame, and the tokens that it has had
Waiting = dict[Place, dict[Prefix, Hypothesis]]


class Beam:
    def __init__(self, model: Transducer, bias: Tensor, rows: int, size: int, scorers: Sequence[Scorer] = ()) -> None:
        self.model, self.bias, self.size, self.scorers = model, bias, size, scorers
        predicted, state = model.predict(torch.full((1,), model.blank, device=bias.device), None)
        self.waiting: list[Waiting] = []
        for _ in range(rows):
            root = Prefix(model.blank, tuple(part[:, 0] for part in state), [scorer.start for scorer in scorers], 0.0)
            root.predicted = predicted[0]
            self.waiting.append({(0, 0): {root: Hypothesis(0.0, root, ())}})
        self.given = [0] * rows

    def advance(self, encoded: Tensor, lengths: Sequence[int]) -> list[list[Emission]]:
        results = [self._force(row) for row in range(len(lengths))]
        offsets, self.given = self.given, [given + length for given, length in zip(self.given, lengths, strict=True)]
        while active := [(row, *taken) for row in range(len(lengths)) for taken in self._take(row)]:
            self._predict([hypothesis.prefix for *_, hypothesis in active])
            frames = encoded[[row for row, *_ in active], [place[0] - offsets[row] for row, place, _ in active]]
            predicted: Any = [hypothesis.prefix.predicted for *_, hypothesis in active]
            self._expand(active, self.model.join(frames, torch.stack(predicted)).float())
        return [forced + self._give(row, self._agreed(row)) for row, forced in enumerate(results)]

    def finish(self) -> list[list[Emission]]:
        return [list(max(self._hypotheses(row), key=self._final).emissions) for row in range(len(self.waiting))]

    def _final(self, hypothesis: Hypothesis) -> float:
        return hypothesis.score + sum(s.end(c) for s, c in zip(self.scorers, hypothesis.prefix.contexts, strict=True))

    def _hypotheses(self, row: int) -> list[Hypothesis]:
        return [hypothesis for group in self.waiting[row].values() for hypothesis in group.values()]

    def _take(self, row: int) -> list[tuple[Place, Hypothesis]]:
        """The best at the earliest place."""
        waiting = self.waiting[row]
        floor = max(hypothesis.score for hypothesis in self._hypotheses(row)) - MARGIN
        while (place := min(waiting))[0] < self.given[row]:
            if best := self._best([h for h in waiting.pop(place).values() if not h.score < floor]):
                return [(place, hypothesis) for hypothesis in best]
        return []

    def _best(self, group: list[Hypothesis]) -> list[Hypothesis]:
        best = heapq.nlargest(self.size, group, key=lambda hypothesis: hypothesis.score)
        # Beginnings of phrases can fill the beam and then come to nothing, so keep the best without them too.
        if self.scorers and len(group) > self.size and (safe := max(group, key=self._final)) not in best:
            best.append(safe)
        return best

    def _predict(self, prefixes: list[Prefix]) -> None:
        if new := [prefix for prefix in prefixes if prefix.predicted is None]:
            before = tuple(torch.stack(parts, 1) for parts in zip(*(prefix.state for prefix in new), strict=True))
            tokens = torch.tensor([prefix.token for prefix in new], device=self.bias.device)
            predicted, after = self.model.predict(tokens, before)
            for prefix, output, *state in zip(new, predicted, *(part.unbind(1) for part in after), strict=True):
                prefix.predicted, prefix.state = output, tuple(state)

    def _expand(self, active: list[tuple[int, Place, Hypothesis]], logits: Tensor) -> None:
        model, count = self.model, len(self.bias)
        scores = (logits[:, :count] + self.bias).log_softmax(-1)
        wanted = min(max(self.size, CANDIDATES if self.scorers else 0), count)
        durations: list[list[tuple[float, int]]] = [[(0.0, 0)]] * len(active)
        if model.durations:
            likeliest = _top(logits[:, count:].log_softmax(-1), DURATIONS)
            durations = [[(cost, model.durations[choice]) for cost, choice in own] for own in likeliest]
        for (row, (frame, stalled), parent), tokens, lasting in zip(
            active, _top(scores, wanted), durations, strict=True
        ):
            for cost, token in tokens:
                is_blank = token == model.blank
                prefix = parent.prefix if is_blank else self._child(parent.prefix, token)
                score = parent.score + cost + (0 if is_blank else prefix.gain)
                for more, duration in lasting:
                    step, after = move(model, is_blank, duration, stalled)
                    spoken = () if is_blank else (Emission(token, frame, frame + max(duration, 1)),)
                    group = self.waiting[row].setdefault((frame + step, after), {})
                    total, emissions = score + more, parent.emissions + spoken
                    if rival := group.get(prefix):
                        emissions = rival.emissions if rival.score > total else emissions
                        total = max(total, rival.score) + math.log1p(math.exp(-abs(total - rival.score)))
                    group[prefix] = Hypothesis(total, prefix, emissions)

    def _child(self, parent: Prefix, token: int) -> Prefix:
        if token not in parent.children:
            steps = [scorer.step(context, token) for scorer, context in zip(self.scorers, parent.contexts, strict=True)]
            parent.children[token] = Prefix(token, parent.state, [s[0] for s in steps], sum(s[1] for s in steps))
        return parent.children[token]

    def _agreed(self, row: int) -> list[Emission]:
        """The tokens that all hypotheses begin with."""
        hypotheses = sorted(self._hypotheses(row), key=self._final, reverse=True)
        agreed = []
        for emissions in zip(*(hypothesis.emissions for hypothesis in hypotheses), strict=False):
            if any(emission.token != emissions[0].token for emission in emissions):
                break
            agreed.append(emissions[0])
        return agreed

    def _force(self, row: int) -> list[Emission]:
        """Side with the best hypothesis on all that is old, which bounds a stream's delay and memory."""
        limit = self.given[row] - PATIENCE
        best = max(self._hypotheses(row), key=self._final)
        return self._give(row, [emission for emission in best.emissions if emission.start < limit], limit)

    def _give(self, row: int, certain: list[Emission], limit: int = 0) -> list[Emission]:
        """Keep the hypotheses that begin with these tokens and have no others before the frame `limit`."""
        tokens, kept = [emission.token for emission in certain], {}
        for place, group in self.waiting[row].items():
            rests = {
                prefix: h._replace(emissions=h.emissions[len(tokens) :])
                for prefix, h in group.items()
                if [emission.token for emission in h.emissions[: len(tokens)]] == tokens
            }
            if rests := {p: h for p, h in rests.items() if not h.emissions or h.emissions[0].start >= limit}:
                kept[place] = rests
        self.waiting[row] = kept
        return certain


def _top(scores: Tensor, count: int) -> list[list[tuple[float, int]]]:
    """The best few scores and indexes of each row, leaving out the hopeless."""
    values, indexes = (part.tolist() for part in scores.topk(count))
    rows = zip(values, indexes, strict=True)
    return [[(v, i) for v, i in zip(own, chosen, strict=True) if not v < own[0] - MARGIN] for own, chosen in rows]
