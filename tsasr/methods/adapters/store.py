"""An adapter's file: its weights, and notes that name its method, its base model and any weights it has in common."""

import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import quote, unquote

import torch

from gss.errors import InputError
from tsasr.methods.adapters import METHODS, SHARED, SUFFIX, method_class
from tsasr.methods.adapters.base import FIXED, AdapterConfig, Method, Weights
from tsasr.models.config import parse_settings
from tsasr.models.network import Identity
from tsasr.models.store import check_format, read_tensors, write_tensors

FORMAT, COMMON_FORMAT, VERSION = "tsasr-adapter", "tsasr-adapter-common", 1
LONGEST_NAME = 200  # bytes


@dataclass(frozen=True, eq=False)
class Common:
    """Weights that the speakers of one run share. Their file is named by their checksum."""

    weights: Weights = field(default_factory=dict)

    @cached_property
    def name(self) -> str:
        return _checksum(self.weights, {}) if self.weights else ""

    def save(self, folder: Path) -> None:
        path = folder / SHARED / f"common-{self.name}{SUFFIX}"
        if self.weights and not path.exists():
            notes = {"format": COMMON_FORMAT, "version": str(VERSION)}
            write_tensors(path, self.weights, notes)

    @classmethod
    def load(cls, name: str, adapter: Path) -> Common:
        """From the folder `shared` beside the adapter, or from beside it."""
        if not name:
            return cls()
        places = [adapter.resolve().parent / part / f"common-{name}{SUFFIX}" for part in (SHARED, "")]
        if (path := next(filter(Path.is_file, places), None)) is None:
            raise InputError(f"{adapter}: needs the weights that its speakers share, {places[0]}")
        weights, notes = read_tensors(path)
        check_format(path, notes, COMMON_FORMAT, VERSION)
        if (common := cls({key: tensor.clone() for key, tensor in weights.items()})).name != name:
            raise InputError(f"{path}: is damaged: its checksum is wrong")
        return common


@dataclass(frozen=True, eq=False)
class Adapter:
    config: AdapterConfig
    base: Identity
    own: Weights
    common: Common

    @cached_property
    def method(self) -> Method:
        return method_class(self.config.method)(self.config)

    def save(self, path: Path) -> None:
        """Trained matrices are halved to float16, unless they are the model's own."""
        is_exact = self.method.replaces_weights
        own = {
            name: tensor if is_exact or name.startswith(FIXED) or tensor.ndim < 3 else tensor.half()
            for name, tensor in self.own.items()
        }
        notes = {
            "format": FORMAT,
            "version": str(VERSION),
            "config": self.config.model_dump_json(),
            "base": self.base.name,
            "base_fingerprint": self.base.fingerprint,
            "common": self.common.name,
        }
        write_tensors(path, own, notes | {"checksum": _checksum(own, notes)})

    @classmethod
    def load(
        cls, path: Path, base: Identity | None = None, find_common: Callable[[str, Path], Common] = Common.load
    ) -> Adapter:
        """On the CPU. With `base`, one for any other model is refused."""
        mapped, notes = read_tensors(path)
        check_format(path, notes, FORMAT, VERSION)
        own = {name: tensor.clone() for name, tensor in mapped.items()}  # the file may be overwritten while in use
        if notes.pop("checksum", None) != _checksum(own, notes):
            raise InputError(f"{path}: is damaged: its checksum is wrong")
        theirs = Identity(notes["base"], notes["base_fingerprint"])
        if base and theirs.fingerprint != base.fingerprint:
            raise InputError(f"{path}: was trained for the model {theirs}, and not for {base}")
        config = parse_settings(AdapterConfig, json.loads(notes["config"]), lambda key: str(path))
        if config.method not in METHODS:
            raise InputError(f"{path}: has the method {config.method}, which this release lacks")
        return cls(config, theirs, own, find_common(notes["common"], path))


def adapters_in(folder: Path) -> Iterator[tuple[str, Adapter]]:
    """Each speaker's."""
    find_common = cache(lambda name: Common.load(name, folder / SUFFIX))
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        yield unquote(path.stem), Adapter.load(path, None, lambda name, _: find_common(name))


def file_of(speaker: str, folder: Path) -> Path:
    """It has the speaker's name, with %XX for what a file's name cannot hold."""
    stem = re.sub(r'^\.|[\x00-\x1f%/\\:*?"<>|]', lambda found: quote(found[0], "").replace(".", "%2E"), speaker)
    if not 0 < len(stem.encode()) <= LONGEST_NAME:
        raise InputError(f"speaker {speaker[:40]!r}: a name must have 1 to {LONGEST_NAME} bytes to name a file")
    return folder / f"{stem}{SUFFIX}"


def _checksum(weights: Weights, notes: dict[str, str]) -> str:
    layout = {name: [str(tensor.dtype), *tensor.shape] for name, tensor in weights.items()}
    total = zlib.crc32(json.dumps([notes, layout], sort_keys=True).encode())
    for name in sorted(weights):
        total = zlib.crc32(weights[name].detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data, total)
    return f"{total:08x}"
