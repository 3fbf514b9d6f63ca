"""What a search needs of a model, and what every search offers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

State = tuple[Tensor, ...]  # each (layers, N, dim)


class Transducer(Protocol):
    blank: int  # the predictor starts from it
    max_symbols: int  # per frame

    @property
    def durations(self) -> Sequence[int]:
        """Of a TDT, whose logits for them follow those of the tokens. An RNN-T has none."""

    def predict(self, tokens: Tensor, state: State | None) -> tuple[Tensor, State]:
        """The predictor's output (N, dim) after one more token (N,)."""

    def join(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        """Logits (..., tokens + durations)."""


class Emission(NamedTuple):
    token: int
    start: int  # frames
    end: int


class Search(Protocol):
    """Of a batch of utterances, whose frames come all at once or a few at a time."""

    def advance(self, encoded: Tensor, lengths: Sequence[int]) -> list[list[Emission]]:
        """Take the next frames (N, T, dim), and return the tokens that are newly certain."""

    def finish(self) -> list[list[Emission]]:
        """The rest of the tokens."""


def move(model: Transducer, is_blank: bool, duration: int, stalled: int) -> tuple[int, int]:
    """The frames to go on by, and then how many tokens that frame has had, if this one has had `stalled`."""
    if duration == 0 and not is_blank and stalled + 1 < model.max_symbols:
        return 0, stalled + 1
    return max(duration, 1), 0
