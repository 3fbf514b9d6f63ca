"""A model's folder: config.json, model.safetensors and tokenizer.model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from gss.errors import InputError
from gss.io.files import StrPath, read_text, write_atomically
from tsasr.models.config import ModelConfig, parse_settings
from tsasr.models.transducer import ConformerTransducer
from tsasr.models.units import Units
from tsasr.recognizers.base import OUR_FORMAT, RUN_RECORD

VERSION = 1


class Trained(NamedTuple):
    model: ConformerTransducer
    units: Units


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: dict[str, str] | None = None) -> None:
    write_atomically(path, safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()}, notes))


def read_tensors(path: Path, with_tensors: bool = True) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors of a file, and its notes."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys() if with_tensors else []
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: {f'is damaged: {error}' if path.exists() else 'no such file'}") from None


def save_model(folder: Path, model: ConformerTransducer, units: Units) -> None:
    """The config comes last, so that a folder which has it is whole."""
    write_atomically(folder / "tokenizer.model", units.proto)
    write_tensors(folder / "model.safetensors", model.state_dict())
    config = {"format": OUR_FORMAT, "version": VERSION, "model": model.config.model_dump()}
    write_atomically(folder / "config.json", json.dumps(config, indent=2) + "\n")


def load_model(folder: StrPath) -> Trained:
    """On the CPU, in eval mode."""
    folder = Path(folder)
    path = folder / "config.json"
    if not path.exists() and (folder / RUN_RECORD).exists():
        raise InputError(f"{folder}: its training has not finished; run 'tsasr train' again to go on")
    try:
        stored = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not JSON: {error.msg}") from None
    if not isinstance(stored, dict) or stored.get("format") != OUR_FORMAT:
        raise InputError(f"{folder}: is not a model that 'tsasr train' made")
    if stored.get("version") != VERSION:
        raise InputError(f"{path}: has format version {stored.get('version')}, and this release reads {VERSION}")
    config = parse_settings(ModelConfig, stored.get("model"), lambda key: str(path))
    units = Units.read(folder / "tokenizer.model")
    with torch.random.fork_rng([]):
        model = ConformerTransducer(config, len(units.names))
    try:
        model.load_state_dict(read_tensors(folder / "model.safetensors")[0])
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:200]
        raise InputError(f"{folder}: the weights do not fit config.json and tokenizer.model: {cause}") from None
    return Trained(model.eval(), units)
