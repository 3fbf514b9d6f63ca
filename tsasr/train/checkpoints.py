"""OUT/training: what a run was started with, where it has got to, and the weights after its last epochs."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gss.errors import InputError
from gss.io.files import write_atomically
from tsasr.models.store import read_tensors, write_tensors
from tsasr.recognizers.base import RUN_RECORD


class Position(NamedTuple):
    epoch: int = 0
    step: int = 0  # within the epoch
    total: int = 0  # steps


class Checkpoints:
    def __init__(self, out: Path) -> None:
        self.out, self.folder = out, out / "training"
        self.latest = self.folder / "checkpoint.safetensors"

    def claim(self, run: dict[str, Any]) -> None:
        """Begin in an empty folder, or make sure that this is the run that it holds."""
        record = self.out / RUN_RECORD
        others = (path for path in self.out.rglob("*") if path != self.folder and path.suffix != ".tmp")
        if not record.exists() and (self.out.is_file() or any(others)):
            raise InputError(f"{self.out}: is not an empty folder, and holds no training run to go on with")
        if self.latest.exists():
            earlier = json.loads(read_tensors(self.latest, with_tensors=False)[1]["run"])
            if changed := [key for key in {**earlier, **run} if key in earlier and earlier[key] != run.get(key)]:
                values = f"{changed[0]} was {earlier[changed[0]]}, and is now {run.get(changed[0])}"
                raise InputError(f"{self.out}: holds another run ({values}); give a new folder, or delete this one")
        elif (self.out / "config.json").exists():
            raise InputError(f"{self.out}: holds a trained model, which would be lost; give a new folder")
        write_atomically(record, json.dumps(run, indent=2) + "\n")
        for draft in self.folder.glob(".*.tmp"):  # of a killed run
            draft.unlink()
        self.run = run

    def save(self, at: Position, model: nn.Module, optimizer: torch.optim.Optimizer, scaler: Any) -> None:
        tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
        notes = {"run": self.run, "position": at, "scaler": scaler.state_dict()}
        write_tensors(self.latest, tensors, {name: json.dumps(note) for name, note in notes.items()})

    def restore(self, model: nn.Module, optimizer: torch.optim.Optimizer, scaler: Any) -> Position:
        if not self.latest.exists():
            return Position()
        tensors, notes = read_tensors(self.latest)
        weights: dict[str, Tensor] = {}
        states: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            part, *index, name = key.split("/")
            (weights if part == "model" else states.setdefault(int(index[0]), {}))[name] = value
        model.load_state_dict(weights)
        optimizer.load_state_dict({**optimizer.state_dict(), "state": states})
        if scale := json.loads(notes["scaler"]):
            scaler.load_state_dict(scale)
        return Position(*json.loads(notes["position"]))

    def epoch(self, number: int) -> Path:
        return self.folder / f"epoch-{number}.safetensors"

    def average(self, epochs: range) -> dict[str, Tensor]:
        sums: dict[str, Tensor] = {}
        for number in epochs:
            for name, value in read_tensors(self.epoch(number))[0].items():
                sums[name] = value.double() + sums.get(name, 0)
        return {name: (total / len(epochs)).float() for name, total in sums.items()}
