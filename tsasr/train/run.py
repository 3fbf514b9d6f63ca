"""From data directories to a model's folder."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from gss.errors import InputError, log
from gss.io.audio import DURATION_TOLERANCE
from gss.io.files import StrPath, as_paths
from tsasr.data.clips import open_clips, utterances_in
from tsasr.hardware import choose_dtype
from tsasr.losses.backends import choose_loss
from tsasr.losses.terms import Options
from tsasr.methods import extractor
from tsasr.methods.anchoring import AnchorConfig, Anchoring
from tsasr.methods.extractor import Extractor
from tsasr.models.features import FLOOR
from tsasr.models.store import Trained, load_model, save_model
from tsasr.models.transducer import ConformerTransducer
from tsasr.models.units import Units
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip
from tsasr.train.augment import Augmenter
from tsasr.train.batches import Batches
from tsasr.train.checkpoints import Checkpoints
from tsasr.train.config import Config, ExtractorRun, read_config
from tsasr.train.examples import Example, read_examples, spell
from tsasr.train.extraction import Corpus, Extraction
from tsasr.train.loop import Task, Trainer
from tsasr.train.mixing import Mixer
from tsasr.train.transduction import Transduction
from tsasr.train.world import World, join_world

# When a run resumes:
FREE_TO_CHANGE = ("training.device_seconds", "training.checkpoint_seconds", "anchor.strictness")
SAMPLE = 200  # utterances that the features' mean and scale come from


class Sources(NamedTuple):
    data: Sequence[Path]
    reverberate: Sequence[Path]
    valid: Sequence[Path]
    tolerance: float


class Job(NamedTuple):
    task: Task
    inputs: dict[str, Iterable[object]]  # what must be the same when a run resumes
    summary: str
    loss: str
    save: Callable[[Path], None]


def train(
    config: Config | ExtractorRun | StrPath,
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
    settings = config if isinstance(config, Config | ExtractorRun) else read_config(config)
    with ExitStack() as stack:
        world = stack.enter_context(join_world(device))
        if world.rank:
            say = len
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
        dtype = _choose_precision(precision, world.device)
        augmenter = Augmenter(settings.augment, *(Path(folder) if folder else None for folder in (noises, rirs)))
        sources = Sources(as_paths(data), as_paths(reverberate), as_paths(valid or ()), duration_tolerance)
        torch.manual_seed(settings.training.seed)
        if isinstance(settings, ExtractorRun):
            if tokenizer or reverberate:
                raise InputError("an extractor takes no --tokenizer or --reverberate")
            job = _extraction(settings, sources, augmenter, world, init)
        else:
            job = _transduction(settings, sources, augmenter, world, init, tokenizer, loss)

        checkpoints = Checkpoints(Path(out))
        inputs = job.inputs | {
            "--noises": (path.name for path in augmenter.noises),
            "--rirs": (path.name for path in augmenter.rirs),
        }
        world.once(lambda: checkpoints.claim(_flat(settings) | {name: _digest(own) for name, own in inputs.items()}))
        say(f"{sum(p.numel() for p in job.task.model.parameters()) / 1e6:.1f} M parameters{job.summary}")
        say(f"Loss: {job.loss}; {world.size} x {world.device.type} in {str(dtype).removeprefix('torch.')}")
        workers = _choose_workers(world) if workers is None else workers
        Trainer(job.task, settings, world, dtype).fit(checkpoints, workers, say)
        if world.rank == 0:
            job.save(Path(out))


def _extraction(run: ExtractorRun, sources: Sources, augmenter: Augmenter, world: World, init: StrPath | None) -> Job:
    def read(path: Path) -> Corpus:
        opened = open_clips(utterances_in(path), None, sources.tolerance)
        return Corpus(str(path), [(segment.speaker, clip) for segment, clip in opened if clip.length])

    corpora, model = list(map(read, sources.data)), Extractor(run.extractor)
    start = []
    if init:
        earlier = Extractor.load(Path(init))
        if earlier.config.model_copy(update={"dropout": run.extractor.dropout}) != run.extractor:
            raise InputError(f"{init}: has another shape than the config's [extractor]: {earlier.config}")
        model.load_state_dict(earlier.state_dict())
        start = [own.numpy().tobytes() for own in earlier.state_dict().values()]
    task = Extraction(model, corpora, list(map(read, sources.valid)), Mixer(run.mixing, augmenter), run, world)
    lengths = [reel.length for corpus in corpora for reel in corpus.reels]
    summary = f"; {len(lengths)} speakers, {sum(lengths) / RATE / 3600:.2f} h"
    inputs: dict[str, Iterable[object]] = {"the data": lengths, "--init": start}
    return Job(task, inputs, summary, "extraction", lambda out: model.save(out / extractor.FILE))


def _transduction(
    run: Config,
    sources: Sources,
    augmenter: Augmenter,
    world: World,
    init: StrPath | None,
    tokenizer: StrPath | None,
    loss: str,
) -> Job:
    def read(paths: Sequence[Path], in_room: bool = False) -> list[Example]:
        return [example for path in paths for example in read_examples(path, run.training, sources.tolerance, in_room)]

    backend = choose_loss(loss, world.device, bool(run.model.durations))
    if run.mixing and sources.reverberate:
        raise InputError("with [mixing], the talkers share a room; set augment.room and leave out --reverberate")
    examples, held_out = read(sources.data) + read(sources.reverberate, in_room=True), read(sources.valid)
    model, units = _start(run, examples, world, tokenizer, init)
    examples, held_out = spell(examples, units), spell(held_out, units)
    anchoring = _start_anchoring(run.anchor, model, init) if run.anchor else None
    options = Options(backend, run.training.prune, run.training.shift)
    task = Transduction(model, anchoring, examples, held_out, augmenter, run, options, world)

    def save(out: Path) -> None:
        if anchoring:
            anchoring.save(out)
        save_model(out, model, units)

    inputs: dict[str, Iterable[object]] = {
        "the data": ((e.segment.id, e.segment.duration, e.in_room, e.tokens) for e in examples),
        "the units": units.names,
        "--init": [hashlib.sha256(Path(init, "model.safetensors").read_bytes()).digest()] if init else [],
    }
    if run.mixing:
        anchors = (e.anchor.length if isinstance(e.anchor, Clip) else e.anchor for e in examples)
        inputs |= {"the speakers": (e.segment.speaker for e in examples), "the anchors": anchors}
    hours = sum(e.segment.duration for e in examples) / 3600
    return Job(
        task, inputs, f" and {len(units.names)} units; {len(examples)} utterances, {hours:.2f} h", backend.name, save
    )


def _start_anchoring(config: AnchorConfig, model: ConformerTransducer, init: StrPath | None) -> Anchoring:
    anchoring = Anchoring(config, model.config)
    anchoring.network.subsampling.mean.copy_(model.encoder.subsampling.mean)
    anchoring.network.subsampling.scale.copy_(model.encoder.subsampling.scale)
    if init and (earlier := Anchoring.load(Path(init), model.config)):
        if earlier.config.model_copy(update={"strictness": config.strictness}) != config:
            raise InputError(f"{init}: has another shape than the config's [anchor]: {earlier.config}")
        anchoring.load_state_dict(earlier.state_dict())
    return anchoring


def _start(
    config: Config, examples: list[Example], world: World, tokenizer: StrPath | None, init: StrPath | None
) -> Trained:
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


def _flat(config: Config | ExtractorRun) -> dict[str, Any]:
    tables = config.model_dump(exclude={"losses"})
    flat = {f"{name}.{key}": value for name, table in tables.items() for key, value in (table or {}).items()}
    flat |= {f"[{name}]": "absent" for name, table in tables.items() if table is None}
    return {key: value for key, value in flat.items() if key not in FREE_TO_CHANGE} | {"losses": config.losses}


def _digest(values: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(repr(value).encode())
    return digest.hexdigest()[:12]
