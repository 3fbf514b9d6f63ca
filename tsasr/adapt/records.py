"""What came of each speaker's training, as a small JSON file beside the adapters."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from gss.errors import InputError
from gss.io.files import read_text, write_atomically
from tsasr.methods.adapters import RECORDS


@dataclass(frozen=True)
class Record:
    speaker: str
    seconds: float  # its part of the run's time
    recipe: str  # a digest of the model, the settings and the data
    is_kept: bool = False
    utterances: int = 0  # that were used, with those set aside
    aside: int = 0
    steps: int = 0  # that the adapter had when it was best
    base_loss: float = 0.0  # per token, on the utterances set aside
    loss: float = 0.0

    def __str__(self) -> str:
        if not self.aside:
            return f"{self.speaker}: no adapter, since it has fewer than 2 usable utterances"
        losses = f"loss {self.base_loss:.3f} to {self.loss:.3f} on {self.aside} of {self.utterances} utterances"
        return f"{self.speaker}: " + (
            f"{losses}, after {self.steps} steps" if self.is_kept else "no adapter, since none helped"
        )

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n")

    @classmethod
    def read(cls, path: Path) -> Record:
        try:
            return cls(**json.loads(read_text(path)))
        except json.JSONDecodeError, TypeError:
            raise InputError(f"{path}: is not a record of 'tsasr adapt'") from None


def record_of(adapter: Path) -> Path:
    return adapter.parent / RECORDS / f"{adapter.stem}.json"
