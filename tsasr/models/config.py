"""The shape of a model."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gss.errors import InputError

Count = Annotated[int, Field(gt=0, le=2**16)]
Share = Annotated[float, Field(ge=0, le=1)]
Mode = Literal["full", "streaming"]

SIZES: dict[str, dict[str, Any]] = {
    "tiny": {"dim": 96, "layers": 4, "kernel": 15, "channels": 32, "predictor_dim": 96, "joiner_dim": 96, "dropout": 0},
    "S": {"dim": 144, "layers": 16, "channels": 144, "predictor_dim": 512, "joiner_dim": 512},
    "M": {"dim": 256, "layers": 16, "channels": 256, "predictor_dim": 1024, "joiner_dim": 1024},
    "L": {"dim": 512, "layers": 17, "heads": 8, "channels": 512, "predictor_dim": 1024, "joiner_dim": 1024},
}


class Settings(BaseModel):
    """A table of a config file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


def parse_settings[Table: Settings](kind: type[Table], values: Any, place: Callable[[str], str]) -> Table:
    """`place` says where a key such as model.dim was given."""
    try:
        return kind.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = ".".join(part for part in error["loc"] if isinstance(part, str) and part != "[key]")
        cause = "there is no such setting" if error["type"] == "extra_forbidden" else error["msg"]
        cause = cause.removeprefix("Value error, ").replace("Input should", f"{error['input']!r} should")
        raise InputError(": ".join(filter(None, (place(key), key, cause)))) from None


class ModelConfig(Settings):
    """The Conformers of Gulati et al. (Interspeech 2020), with the two modes of Yu et al. (ICLR 2021)."""

    size: Literal["tiny", "S", "M", "L"] = "tiny"  # gives the defaults of the next seven
    dim: Count
    layers: Count
    heads: Count = 4
    kernel: Annotated[Count, Field(ge=3)] = 31
    channels: Count  # of the subsampling
    predictor_dim: Count
    joiner_dim: Count
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    modes: Annotated[list[Mode], Field(min_length=1, max_length=2)] = ["full", "streaming"]
    chunk: Count = 8  # frames of 40 ms that a stream takes at once
    left: Count = 64  # earlier frames that a chunk attends to
    predictor: Literal["stateless", "lstm"] = "stateless"
    context: Count = 2  # tokens that the stateless predictor sees
    durations: list[Annotated[int, Field(ge=0)]] = []  # makes it a TDT
    ctc: bool = False

    @model_validator(mode="before")
    @classmethod
    def _fill_from_size(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        size = size_named(str(values.get("size", "tiny")))
        return {**SIZES[size], **values, "size": size} if size else values

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.dim % (2 * self.heads):
            raise ValueError(f"dim ({self.dim}) must be a multiple of twice the heads ({self.heads})")
        if self.kernel % 2 == 0:
            raise ValueError(f"the kernel must be odd, not {self.kernel}")
        if len(set(self.modes)) < len(self.modes):
            raise ValueError("a mode is listed twice")
        if self.durations and (self.durations[:2] != [0, 1] or self.durations != sorted(set(self.durations))):
            raise ValueError("the durations must rise, and begin with 0 and 1")
        return self


def size_named(name: str) -> str | None:
    return next((size for size in SIZES if size.lower() == name.lower()), None)
