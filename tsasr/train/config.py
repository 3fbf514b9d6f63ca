"""A training run's settings, from a TOML file or the name of a size."""

import re
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from gss.errors import InputError
from gss.io.files import StrPath, read_lines, read_text
from tsasr.losses.terms import TERMS
from tsasr.methods.anchoring import AnchorConfig
from tsasr.methods.extractor import ExtractorConfig
from tsasr.models.config import SIZES, Count, ModelConfig, Settings, Share, parse_settings, size_named

DEFAULT_LOSSES = {"transducer": 1.0, "simple": 0.5, "best_path": 0.3}
ANCHOR_TERMS = ("gate", "reconstruction", "vic")
EXTRACTOR_LOSSES = {"who": 1.0, "waveform": 3.0, "spectrum": 4.0}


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


class MixingConfig(Settings):
    alone: Share = 0.2  # of the scenes have no other talker
    absent: Share = 0.0  # of the scenes have no target
    overlap: Share = 0.6  # of the turns begin before the last one ends
    ratio: float = Field(default=24.0, ge=0, le=60)  # dB, the most by which either talker is louder
    colour: float = Field(default=3.0, ge=0, le=20)  # dB, the spread of a microphone's gain over frequency


class Schedule(Settings):
    epochs: Count = 30
    batch_seconds: Positive = 600  # of one step, over all processes
    device_seconds: Positive = 600  # the most that a process takes at once; the rest of its share accumulates
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: Positive = 1e-3
    warmup: Annotated[float, Field(gt=0, lt=1)] = 0.08  # share of the run
    weight_decay: Weight = 0.01
    clip: Positive = 5  # the gradient's norm, per token
    average: Count = 5  # last epochs
    seed: Whole = 0
    checkpoint_seconds: Weight = 300


class TrainingConfig(Schedule):
    longest: Annotated[float, Field(gt=0, le=120)] = 30  # seconds; longer utterances are left out
    prune: Annotated[int, Field(ge=2)] = 5  # tokens in the band
    shift: Whole = 0  # frames by which distillation lets the stream follow the full context
    features: Literal["audio", "feats.scp"] = "audio"


class ExtractorSchedule(Schedule):
    steps: Count = 1000  # in an epoch


def _known_terms(weights: dict[str, float], defaults: dict[str, float], names: Collection[str]) -> dict[str, float]:
    if unknown := sorted(weights.keys() - names):
        raise ValueError(f"there is no term {unknown[0]}; choose from {', '.join(names)}")
    if not (used := {name: weight for name, weight in (defaults | weights).items() if weight}):
        raise ValueError("every weight under [losses] is 0")
    return used


class Config(Settings):
    model: ModelConfig = Field(default={}, validate_default=True)
    units: UnitsConfig = UnitsConfig()
    losses: dict[str, Weight] = Field(default={}, validate_default=True)
    augment: AugmentConfig = AugmentConfig()
    mixing: MixingConfig | None = None
    anchor: AnchorConfig | None = None
    training: TrainingConfig = TrainingConfig()

    @field_validator("losses")
    @classmethod
    def _terms(cls, weights: dict[str, float]) -> dict[str, float]:
        return _known_terms(weights, DEFAULT_LOSSES, [*TERMS, *ANCHOR_TERMS])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "ctc" in self.losses and not self.model.ctc:
            raise ValueError("losses.ctc needs model.ctc = true")
        if "distillation" in self.losses and len(self.model.modes) < 2:
            raise ValueError("losses.distillation needs both model.modes")
        if not self.anchor and (terms := [name for name in ANCHOR_TERMS if name in self.losses]):
            raise ValueError(f"losses.{terms[0]} needs the table [anchor]")
        if self.anchor and not self.anchor.gating and "gate" in self.losses:
            raise ValueError("losses.gate needs anchor.gating = true")
        if self.anchor and not self.mixing:
            raise ValueError("[anchor] needs the table [mixing], or there would be nobody to ignore")
        if self.mixing and self.training.features != "audio":
            raise ValueError("[mixing] needs training.features = 'audio'")
        return self


class ExtractorRun(Settings):
    """A config with the table [extractor] trains one in place of a transducer."""

    extractor: ExtractorConfig
    losses: dict[str, Weight] = Field(default={}, validate_default=True)
    augment: AugmentConfig = AugmentConfig()
    mixing: MixingConfig = MixingConfig()
    training: ExtractorSchedule = ExtractorSchedule()

    @field_validator("losses")
    @classmethod
    def _terms(cls, weights: dict[str, float]) -> dict[str, float]:
        return _known_terms(weights, EXTRACTOR_LOSSES, EXTRACTOR_LOSSES)


def read_config(source: StrPath, changes: Sequence[str] = ()) -> Config | ExtractorRun:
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
    kind: Any = ExtractorRun if "extractor" in values else Config
    return parse_settings(kind, values, lambda key: places.get(key, str(source)))  # type: ignore[no-any-return]


def _places(path: StrPath) -> dict[str, str]:
    """The line of each table and key, which tomllib does not keep."""
    places, table = {}, ""
    for place, line in read_lines(path):
        if heading := re.match(r"\[\s*([\w.-]+)\s*\]", line):
            places[heading[1]], table = place, f"{heading[1]}."
        elif key := re.match(r"([\w.-]+)\s*=", line):
            places[table + key[1]] = place
    return places
