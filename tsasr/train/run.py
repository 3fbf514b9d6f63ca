"""From data directories to a model's folder."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gss.errors import InputError, log
from gss.io.audio import DURATION_TOLERANCE
from gss.io.files import StrPath, as_paths
from tsasr.hardware import choose_dtype
from tsasr.losses.backends import choose_loss
from tsasr.losses.terms import Options
from tsasr.models.features import FLOOR
from tsasr.models.store import Trained, load_model, save_model
from tsasr.models.transducer import ConformerTransducer
from tsasr.models.units import Units
from tsasr.train.augment import Augmenter
from tsasr.train.batches import Batches
from tsasr.train.checkpoints import Checkpoints
from tsasr.train.config import Config, read_config
from tsasr.train.examples import Example, read_examples, spell
from tsasr.train.loop import Trainer
from tsasr.train.world import World, join_world

FREE_TO_CHANGE = ("training.device_seconds", "training.checkpoint_seconds")  # when a run resumes
SAMPLE = 200  # utterances that the features' mean and scale come from


def train(
    config: Config | StrPath,
    data: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    valid: StrPath | None = None,
    reverberate: StrPath | Sequence[StrPath] = (),
    noises: StrPath | None = None,
    rirs: StrPath | None = None,
    tokenizer: StrPath | None = None,
    init: StrPath | None = None,
    loss: str = "auto",
    device: str = "auto",
    precision: str = "auto",
    workers: int | None = None,
    duration_tolerance: float = DURATION_TOLERANCE,
    say: Callable[[str], object] = print,
) -> None:
    """Train a model into the folder `out`, or go on with the run that is there. `say` gets the log's lines."""
    settings = config if isinstance(config, Config) else read_config(config)
    with ExitStack() as stack:
        world = stack.enter_context(join_world(device))
        if world.rank:
            say = len
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
        backend = choose_loss(loss, world.device, bool(settings.model.durations))
        dtype = _choose_precision(precision, world.device)
        augmenter = Augmenter(settings.augment, *(Path(folder) if folder else None for folder in (noises, rirs)))

        def read(paths: StrPath | Sequence[StrPath], in_room: bool = False) -> list[Example]:
            own = (read_examples(path, settings.training, duration_tolerance, in_room) for path in as_paths(paths))
            return [example for examples in own for example in examples]

        examples, held_out = read(data) + read(reverberate, in_room=True), read(valid or ())
        model, units = _start(settings, examples, world, tokenizer, init)
        examples, held_out = spell(examples, units), spell(held_out, units)

        checkpoints = Checkpoints(Path(out))
        inputs: dict[str, Any] = {
            "the data": ((e.segment.id, e.segment.duration, e.in_room, e.tokens) for e in examples),
            "the units": units.names,
            "--noises": (path.name for path in augmenter.noises),
            "--rirs": (path.name for path in augmenter.rirs),
            "--init": [hashlib.sha256(Path(init, "model.safetensors").read_bytes()).digest()] if init else [],
        }
        world.once(lambda: checkpoints.claim(_flat(settings) | {name: _digest(own) for name, own in inputs.items()}))

        size, hours = sum(p.numel() for p in model.parameters()), sum(e.segment.duration for e in examples) / 3600
        say(f"{size / 1e6:.1f} M parameters and {len(units.names)} units; {len(examples)} utterances, {hours:.2f} h")
        say(f"Loss: {backend.name}; {world.size} x {world.device.type} in {str(dtype).removeprefix('torch.')}")
        options = Options(backend, settings.training.prune, settings.training.shift)
        workers = _choose_workers(world) if workers is None else workers
        Trainer(model, settings, options, world, dtype).fit(examples, held_out, augmenter, checkpoints, workers, say)
        if world.rank == 0:
            save_model(Path(out), model, units)


def _start(
    config: Config, examples: list[Example], world: World, tokenizer: StrPath | None, init: StrPath | None
) -> Trained:
    torch.manual_seed(config.training.seed)
    if init:
        if tokenizer:
            raise InputError("--init brings its own tokenizer; leave out --tokenizer")
        earlier, units = load_model(init)
        model = ConformerTransducer(config.model, len(units.names))
        weights = earlier.state_dict()
        for name, value in model.state_dict().items():
            fits = name in weights and weights[name].shape == value.shape
            if not fits or (config.model.layers, config.model.heads) != (earlier.config.layers, earlier.config.heads):
                raise InputError(f"{init}: has another shape than the config's [model]; copy that from its config.json")
        model.load_state_dict(weights, strict=False)
        return Trained(model, units)

    texts, kind, count = [example.segment.text or "" for example in examples], config.units.kind, config.units.count
    units = (
        Units.read(Path(tokenizer)) if tokenizer else Units(world.once(lambda: Units.learn(texts, kind, count).proto))
    )
    model = ConformerTransducer(config.model, len(units.names))
    sample = Batches(examples[:: len(examples) // SAMPLE + 1], config.training, world)
    features = np.concatenate([sample.features(index).numpy() for index in range(len(sample.examples))], dtype=float)
    features = features[np.isfinite(features).all(1) & (features.max(1) > FLOOR + 1)]
    if len(features):
        model.encoder.subsampling.mean.copy_(torch.from_numpy(features.mean(0)))
        model.encoder.subsampling.scale.fill_(1 / max((features - features.mean(0)).std(), 1))
    return Trained(model, units)


def _choose_precision(precision: str, device: torch.device) -> torch.dtype:
    """Mixed on any GPU. On a CPU it saves no time."""
    if precision != "auto":
        return choose_dtype(precision, device)
    if device.type == "cpu":
        return torch.float32
    return torch.bfloat16 if choose_dtype("auto", device) == torch.bfloat16 else torch.float16


def _choose_workers(world: World) -> int:
    spare = (os.process_cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
    return 0 if world.device.type == "cpu" else max(min(spare, 12), 0)


def _flat(config: Config) -> dict[str, Any]:
    tables = config.model_dump()
    flat = {f"{table}.{key}": value for table in tables if table != "losses" for key, value in tables[table].items()}
    return {key: value for key, value in flat.items() if key not in FREE_TO_CHANGE} | {"losses": config.losses}


def _digest(values: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(repr(value).encode())
    return digest.hexdigest()[:12]
