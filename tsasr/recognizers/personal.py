"""Serving adapters: each utterance of a batch gets its own speaker's, and the base model stays as it is."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from gss.errors import InputError, log
from gss.io.files import StrPath
from tsasr.adapt.records import record_of
from tsasr.methods.adapters.base import Weights, stack
from tsasr.methods.adapters.store import Adapter, Common, file_of
from tsasr.models.attachments import NOTHING, Attached, chained
from tsasr.models.network import with_weights
from tsasr.recognizers.base import Recognizer, Word

CAPACITY = 64  # adapters in memory


def adaptable_base(recognizer: Any) -> Any:
    """The recogniser without any adapters, if it can take them."""
    if not hasattr(recognizer, "identity"):
        raise InputError("adapters need Parakeet or a model from 'tsasr train'; for ONNX, use 'tsasr export --adapter'")
    return recognizer.base if isinstance(recognizer, Personalized) else recognizer


class Personalized:
    """A recogniser with one adapter for everybody, or with a folder of one for each speaker.

    A speaker who has none gets the base model. `scale` is the residual factor: 0 turns the adapters off.
    """

    def __init__(self, recognizer: Recognizer, adapters: StrPath, capacity: int = CAPACITY, scale: float = 1.0) -> None:
        self.base = adaptable_base(recognizer)
        self.path, self.scale = Path(adapters), scale
        self.speaker: str | None = None
        if capacity < 1:
            raise InputError(f"the capacity must be 1 or more adapters, not {capacity}")
        self.is_folder = check_adapters(self.path, scale)
        self._commons: WeakValueDictionary[str, Common] = WeakValueDictionary()
        self._load = lru_cache(maxsize=capacity)(self._read)
        self._rebuilt = lru_cache(maxsize=1)(self._with_own_weights)
        self.adapter(None)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "base"), name)

    def of(self, speaker: str | None) -> Personalized:
        """The same for one speaker, as a `Stream` needs. It shares the model and the cache."""
        view = copy.copy(self)
        view.speaker = speaker
        return view

    def adapter(self, speaker: str | None) -> Adapter | None:
        """From the cache, unless its file has changed."""
        if self.is_folder and speaker is None:
            return None
        path = file_of(speaker or "", self.path) if self.is_folder else self.path
        try:
            found = path.stat()
        except FileNotFoundError:
            if self.is_folder and not path.is_symlink():
                return None
            raise InputError(f"{path}: no such file") from None
        return self._load(path, (found.st_ino, found.st_mtime_ns, found.st_size))

    def check(self, speakers: Iterable[str]) -> None:
        """Refuse any unfit adapter of theirs now, and warn of those whom the folder does not know."""
        names = list(dict.fromkeys(speakers))
        bare = [name for name in names if self.adapter(name) is None]
        if absent := [name for name in bare if not record_of(file_of(name, self.path)).exists()]:
            message = f"{self.path}: has no adapter for {len(absent)} of {len(names)} speakers, such as {absent[0]}"
            if len(absent) == len(names):
                raise InputError(f"{message}. An audio file's speaker is its stem; --adapter also takes one file")
            log.warning("%s. They get the base model", message)

    @torch.inference_mode()
    def recognize(
        self, clips: Sequence[np.ndarray], speakers: Sequence[str | None] | None = None, voices: Sequence[Any] = ()
    ) -> list[list[Word]]:
        """One batch, whoever speaks in it."""
        if speakers is not None and len(speakers) != len(clips):
            raise InputError(f"there are {len(clips)} clips, but {len(speakers)} speakers")
        names = [name or self.speaker for name in speakers or [None] * len(clips)]
        found = {name: self.adapter(name) if self.scale else None for name in dict.fromkeys(names)}
        adapters, by_model = [found[name] for name in names], defaultdict(list)
        for row, adapter in enumerate(adapters):
            by_model[adapter if adapter and adapter.method.replaces_weights else None].append(row)
        heard: dict[int, list[Word]] = {}
        for adapter, rows in by_model.items():
            model = self._rebuilt(adapter, self.scale) if adapter else self.base
            attached = attach([adapters[row] for row in rows], self.scale, device=model.device, dtype=model.dtype)
            anchors = {"voices": [voices[row] for row in rows]} if voices else {}
            heard |= zip(rows, model.recognize([clips[row] for row in rows], attached, **anchors), strict=True)
        return [heard[row] for row in range(len(clips))]

    @torch.inference_mode()
    def listen(self, voice: Any = None, speaker: str | None = None) -> Any:
        adapter = self.adapter(speaker or self.speaker) if self.scale else None
        model = self._rebuilt(adapter, self.scale) if adapter and adapter.method.replaces_weights else self.base
        return model.listen(attach([adapter], self.scale, device=model.device, dtype=model.dtype), voice)

    def _read(self, path: Path, stamp: object) -> Adapter:
        return Adapter.load(path, self.base.identity, self._common)

    def _common(self, name: str, adapter: Path) -> Common:
        return self._commons.get(name) or self._commons.setdefault(name, Common.load(name, adapter))

    def _with_own_weights(self, adapter: Adapter, scale: float) -> Any:
        own = copy.copy(self.base)
        own.model, own.decoder = _replaced(own.model, adapter.own, scale), copy.copy(own.decoder)
        own.decoder.model = own.model
        return own


def check_adapters(path: Path, scale: float) -> bool:
    """Whether it is a folder."""
    if not (math.isfinite(scale) and scale >= 0):
        raise InputError(f"--adapter-scale must be 0 or more, not {scale}")
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return path.is_dir()


def _replaced[Module: torch.nn.Module](model: Module, weights: Weights, scale: float) -> Module:
    return with_weights(model, {name: old.lerp(weights[name].to(old), scale) for name, old in model.named_parameters()})


def attach(adapters: Sequence[Adapter | None], scale: float = 1.0, **like: Any) -> Attached:
    """For a batch with these adapters. Those of one kind are stacked, so that each product serves all their rows."""
    kinds: dict[object, dict[int, Adapter]] = defaultdict(dict)
    for row, adapter in enumerate(adapters):
        if adapter and not adapter.method.replaces_weights:
            kinds[adapter.config, adapter.common.name][row] = adapter
    attached = NOTHING
    for members in kinds.values():
        first = next(iter(members.values()))
        common = {name: tensor.to(**like) for name, tensor in first.common.weights.items()}
        own = first.method.attach(stack([member.own for member in members.values()], **like), common)
        if scale != 1:
            own = {place: partial(_scaled, function, scale) for place, function in own.items()}
        if len(members) < len(adapters):
            own = {place: partial(_on_rows, function, list(members)) for place, function in own.items()}
        attached = chained(attached, own)
    return attached


def _scaled(function: Callable[[Tensor], Tensor], scale: float, values: Tensor) -> Tensor:
    return values + scale * (function(values) - values)


def _on_rows(function: Callable[[Tensor], Tensor], rows: list[int], values: Tensor) -> Tensor:
    index = torch.tensor(rows, device=values.device)
    return values.index_copy(0, index, function(values[index]))
