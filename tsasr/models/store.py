"""A model's folder: config.json, model.safetensors and tokenizer.model."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from gss.errors import InputError
from gss.io.files import StrPath, read_text, write_atomically
from tsasr.models.config import ModelConfig, Settings, parse_settings
from tsasr.models.transducer import ConformerTransducer
from tsasr.models.units import Units
from tsasr.recognizers.base import OUR_FORMAT, RUN_RECORD

VERSION = 1


class Trained(NamedTuple):
    model: ConformerTransducer
    units: Units


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: dict[str, str] | None = None) -> None:
    write_atomically(
        path, safetensors.torch.save({k: v.detach().cpu().contiguous() for k, v in tensors.items()}, notes)
    )


def read_tensors(path: Path, with_tensors: bool = True) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors of a file, and its notes."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys() if with_tensors else []
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: {f'is damaged: {error}' if path.exists() else 'no such file'}") from None


def check_format(path: Path, notes: Mapping[str, str], kind: str, version: int) -> None:
    if notes.get("format") != kind:
        raise InputError(f"{path}: is not in the format {kind}")
    if notes.get("version") != str(version):
        raise InputError(f"{path}: has format version {notes.get('version')}, and this release reads {version}")


def save_module(
    path: Path, module: nn.Module, kind: str, version: int, config: Settings, dtype: torch.dtype = torch.float32
) -> None:
    """A method's weights as one file, whose notes hold its format and its config."""
    weights = {name: own.to(dtype) if own.ndim > 1 else own for name, own in module.state_dict().items()}
    write_tensors(path, weights, {"format": kind, "version": str(version), "config": config.model_dump_json()})


def load_module[Table: Settings, Module: nn.Module](
    path: Path, kind: str, version: int, table: type[Table], make: Callable[[Table], Module]
) -> Module:
    """On the CPU, in eval mode."""
    weights, notes = read_tensors(path)
    check_format(path, notes, kind, version)
    try:
        with torch.random.fork_rng([]):
            module = make(parse_settings(table, json.loads(notes.get("config", "")), lambda key: str(path)))
        module.load_state_dict(weights)
    except json.JSONDecodeError, RuntimeError:
        raise InputError(f"{path}: is damaged, or belongs to another model") from None
    return module.eval()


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
