"""Steps and epochs."""

import math
import time
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from gss.errors import InputError
from tsasr.losses.terms import RAMPS
from tsasr.models.store import write_tensors
from tsasr.train.batches import Epoch, Share
from tsasr.train.checkpoints import Checkpoints, Position
from tsasr.train.config import Config, ExtractorRun
from tsasr.train.monitor import Monitor
from tsasr.train.muon import Muon
from tsasr.train.world import World

FINAL_RATE = 0.02  # of the peak
MOST_FAILURES = 30  # steps in a row with nothing to learn from


class Task(Protocol):
    """What is learnt, and from what."""

    @property
    def model(self) -> nn.Module: ...

    def batches(self, epoch: int) -> Epoch: ...

    def validation(self) -> Epoch | None: ...

    def terms(self, batch: Any) -> Tensor | None:
        """The sum of each term that the config lists, or None if there is nothing to learn from."""


class Trainer:
    def __init__(self, task: Task, config: Config | ExtractorRun, world: World, dtype: torch.dtype) -> None:
        self.task, self.config, self.world, self.dtype = task, config, world, dtype
        self.model = model = task.model
        self.parameters = [parameter for parameter in model.to(world.device).parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in self.parameters if p.ndim > 1], "weight_decay": config.training.weight_decay},
            {"params": [p for p in self.parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        kind = Muon if config.training.optimizer == "muon" else torch.optim.AdamW
        self.optimizer = kind(groups, betas=(0.9, 0.98), eps=1e-6, fused=True)
        self.scaler = torch.GradScaler(world.device.type, enabled=dtype == torch.float16)
        self.failures = 0

    def fit(self, checkpoints: Checkpoints, workers: int, say: Callable[[str], object]) -> None:
        """Leave the model with the average of its last epochs."""
        config, world, state = self.config.training, self.world, (self.model, self.optimizer, self.scaler)
        at, saved = checkpoints.restore(*state), time.monotonic()
        if at.total:
            say(f"Going on after step {at.total}")
        averaged = range(max(config.epochs - config.average, 0) + 1, config.epochs + 1)
        held_out = self.task.validation()
        with Monitor(checkpoints.folder / "tensorboard" if world.rank == 0 else None, at.total, say) as monitor:
            for epoch in range(at.epoch, config.epochs):
                batches = self.task.batches(epoch)
                with monitor.epoch(epoch + 1, config.epochs, len(batches) - at.step):
                    for share in batches.load(at.step, workers):
                        torch.manual_seed(hash((config.seed, at.total, world.rank)))
                        at = Position(epoch, at.step + 1, at.total + 1)
                        monitor.step(at.total, self.step(share, (epoch + at.step / len(batches)) / config.epochs))
                        if world.rank == 0 and time.monotonic() - saved >= config.checkpoint_seconds:
                            checkpoints.save(at, *state)
                            saved = time.monotonic()
                    if held_out:
                        monitor.validation(at.total, self.validate(held_out, workers))
                at = Position(epoch + 1, 0, at.total)
                if world.rank == 0:
                    if at.epoch in averaged:
                        write_tensors(checkpoints.epoch(at.epoch), self.model.state_dict())
                    checkpoints.save(at, *state)
        if world.rank == 0:
            self.model.load_state_dict(checkpoints.average(averaged))

    def step(self, share: Share, done: float) -> dict[str, float]:
        """Learn from one batch, at this share of the run. The result is each term per token, and the step's size."""
        config, warm = self.config.training, min(done / self.config.training.warmup, 1)
        cooled = max(done - config.warmup, 0) / (1 - config.warmup)
        rate = config.learning_rate * warm * (FINAL_RATE + (1 - FINAL_RATE) * (1 + math.cos(math.pi * cooled)) / 2)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        ramped = [w * min(done / RAMPS.get(name, done), 1) for name, w in self.config.losses.items()]
        weights = torch.tensor(ramped, device=self.world.device)

        self.model.train().zero_grad()
        sums = torch.zeros_like(weights)
        for batch in share.parts:
            if (terms := self._terms(batch)) is not None:
                self.scaler.scale(terms @ weights / share.tokens).backward()
                sums += terms.detach()
        for parameter in self.parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        self.world.add_up([sums, *(p.grad for p in self.parameters if p.grad is not None)])
        self.scaler.unscale_(self.optimizer)
        norm = float(torch.nn.utils.clip_grad_norm_(self.parameters, config.clip, foreach=True))
        if 0 < norm < math.inf:
            self.scaler.step(self.optimizer)
            self.failures = 0
        elif (failures := self.failures + 1) < MOST_FAILURES:
            self.failures = failures
        else:
            raise InputError(f"the last {failures} steps had no finite gradient; lower training.learning_rate")
        self.scaler.update()
        return self._named(sums / share.tokens) | {"learning_rate": rate, "gradient_norm": norm}

    @torch.no_grad()
    def validate(self, batches: Epoch, workers: int) -> dict[str, float]:
        self.model.eval()
        sums, tokens = torch.zeros(len(self.config.losses), device=self.world.device), 0
        for share in batches.load(0, workers):
            tokens += share.tokens
            sums += sum(terms for terms in map(self._terms, share.parts) if terms is not None)
        self.world.add_up([sums])
        return self._named(sums / tokens)

    def _terms(self, batch: Any) -> Tensor | None:
        with torch.autocast(self.world.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return self.task.terms(batch._make(tensor.to(self.world.device, non_blocking=True) for tensor in batch))

    def _named(self, values: Tensor) -> dict[str, float]:
        return dict(zip(self.config.losses, values.tolist(), strict=True))
