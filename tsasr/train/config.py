"""A training run's settings, from a TOML file or the name of a size."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from gss.errors import InputError
from gss.io.files import StrPath, read_lines, read_text
from tsasr.losses.terms import TERMS
from tsasr.models.config import SIZES, Count, ModelConfig, Settings, Share, parse_settings, size_named

DEFAULT_LOSSES = {"transducer": 1.0, "simple": 0.5, "best_path": 0.3}


def _rising(bounds: list[float]) -> list[float]:
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError(f"{bounds} is not [lowest, highest]")
    return bounds


Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Whole = Annotated[int, Field(ge=0)]
Range = Annotated[list[float], AfterValidator(_rising)]


class UnitsConfig(Settings):
    kind: Literal["bpe", "unigram", "char", "word"] = "bpe"
    count: Count = 500  # at most


class AugmentConfig(Settings):
    speed: Annotated[float, Field(ge=0, le=0.5)] = 0.1  # the most by which it changes
    gain: Range = Field(default=[-15.0, 5.0])  # dB
    noise: Share = 0.3  # of the utterances
    snr: Range = Field(default=[10.0, 30.0])  # dB
    room: Share = 0.1  # of the utterances
    frequency_masks: Whole = 2
    frequency_width: Annotated[int, Field(ge=0, le=80)] = 27  # bins, at most
    time_masks: Weight = 0.8  # a second
    time_width: Whole = 40  # frames of 10 ms, at most


class TrainingConfig(Settings):
    epochs: Count = 30
    batch_seconds: Positive = 600  # of one step, over all processes
    device_seconds: Positive = 600  # the most that a process takes at once; the rest of its share accumulates
    longest: Annotated[float, Field(gt=0, le=120)] = 30  # seconds; longer utterances are left out
    learning_rate: Positive = 1e-3
    warmup: Annotated[float, Field(gt=0, lt=1)] = 0.08  # share of the run
    weight_decay: Weight = 0.01
    clip: Positive = 5  # the gradient's norm, per token
    average: Count = 5  # last epochs
    prune: Annotated[int, Field(ge=2)] = 5  # tokens in the band
    shift: Whole = 0  # frames by which distillation lets the stream follow the full context
    features: Literal["audio", "feats.scp"] = "audio"
    seed: Whole = 0
    checkpoint_seconds: Weight = 300


class Config(Settings):
    model: ModelConfig = Field(default={}, validate_default=True)
    units: UnitsConfig = UnitsConfig()
    losses: dict[str, Weight] = Field(default={}, validate_default=True)
    augment: AugmentConfig = AugmentConfig()
    training: TrainingConfig = TrainingConfig()

    @field_validator("losses")
    @classmethod
    def _known_terms(cls, weights: dict[str, float]) -> dict[str, float]:
        if unknown := sorted(weights.keys() - TERMS.keys()):
            raise ValueError(f"there is no term {unknown[0]}; choose from {', '.join(TERMS)}")
        return {name: weight for name, weight in (DEFAULT_LOSSES | weights).items() if weight}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.losses:
            raise ValueError("every weight under [losses] is 0")
        if "ctc" in self.losses and not self.model.ctc:
            raise ValueError("losses.ctc needs model.ctc = true")
        if "distillation" in self.losses and len(self.model.modes) < 2:
            raise ValueError("losses.distillation needs both model.modes")
        return self


def read_config(source: StrPath, changes: Sequence[str] = ()) -> Config:
    """`changes` are such as 'training.epochs=3'."""
    values: dict[str, Any]
    places = {}
    if Path(source).is_file():
        try:
            values = tomllib.loads("\n".join(read_text(source).splitlines()))
        except tomllib.TOMLDecodeError as error:
            line = re.search(r" \(at line (\d+).*", str(error))
            where, cause = (f":{line[1]}", str(error)[: line.start()]) if line else ("", error)
            raise InputError(f"{source}{where}: not TOML: {cause}") from None
        places = _places(source)
    elif size_named(str(source)):
        values = {"model": {"size": str(source)}}
    else:
        raise InputError(f"{source}: is neither a TOML file nor one of the sizes {', '.join(SIZES)}")
    for change in changes:
        parts = re.fullmatch(r"\s*(\w+)\.(\w+)\s*=\s*(.*)", change)
        if not parts or not isinstance(values.setdefault(parts[1], {}), dict):
            raise InputError(f"--set {change}: expected TABLE.KEY=VALUE, such as training.epochs=3")
        try:
            values[parts[1]][parts[2]] = tomllib.loads(f"value = {parts[3]}")["value"]
        except tomllib.TOMLDecodeError:
            values[parts[1]][parts[2]] = parts[3]  # the shell has taken a string's quotes
        places[f"{parts[1]}.{parts[2]}"] = f"--set {change}"
    return parse_settings(Config, values, lambda key: places.get(key, str(source)))


def _places(path: StrPath) -> dict[str, str]:
    """The line of each table and key, which tomllib does not keep."""
    places, table = {}, ""
    for place, line in read_lines(path):
        if heading := re.match(r"\[\s*([\w.-]+)\s*\]", line):
            places[heading[1]], table = place, f"{heading[1]}."
        elif key := re.match(r"([\w.-]+)\s*=", line):
            places[table + key[1]] = place
    return places
