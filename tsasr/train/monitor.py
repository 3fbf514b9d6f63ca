"""A run's progress: a bar, a line for each epoch, and TensorBoard."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from gss.command import progress

UNLISTED = ("learning_rate", "gradient_norm")


class Monitor(AbstractContextManager["Monitor"]):
    """With no folder, as in all processes but the first, it shows nothing."""

    def __init__(self, folder: Path | None, steps_done: int, say: Callable[[str], object]) -> None:
        from torch.utils.tensorboard.writer import SummaryWriter

        self.writer = SummaryWriter(str(folder), purge_step=steps_done + 1) if folder else None
        self.say = say

    def __exit__(self, *error: object) -> None:
        if self.writer:
            self.writer.close()

    @contextmanager
    def epoch(self, number: int, epochs: int, steps: int) -> Iterator[None]:
        self.sums: Any = Counter()
        self.held_out, started = "", time.monotonic()
        with progress(f"epoch {number}", steps) if self.writer else nullcontext(float) as self.advance:
            yield
        means = _listed({name: total / steps for name, total in self.sums.items()})
        self.say(f"Epoch {number}/{epochs}: {steps} steps in {time.monotonic() - started:.0f} s;{means}{self.held_out}")

    def step(self, number: int, values: dict[str, float]) -> None:
        self.sums.update(values)
        self.advance(1)
        self._write("train", number, values)

    def validation(self, number: int, values: dict[str, float]) -> None:
        self.held_out = f"; validation:{_listed(values)}"
        self._write("valid", number, values)

    def _write(self, group: str, number: int, values: dict[str, float]) -> None:
        if self.writer:
            for name, value in values.items():
                self.writer.add_scalar(f"{group}/{name}", value, number)


def _listed(values: dict[str, float]) -> str:
    return "".join(f" {name} {value:.4f}" for name, value in values.items() if name not in UNLISTED)
