"""The settings of `tsasr adapt`."""

import math
from dataclasses import dataclass

from gss.errors import InputError
from gss.io.files import StrPath
from tsasr.methods.adapters import METHODS


@dataclass(frozen=True)
class AdaptOptions:
    """What is None comes from `init`, or else from the method."""

    method: str | None = None  # residual
    layers: int | None = None  # how many of the top ones are adapted
    size: int | None = None  # of a bottleneck, a code or a pool
    init: StrPath | None = None  # an adapter to start from
    share: bool = False  # start from one that is first trained on everyone
    share_only: bool = False  # and stop there
    unsupervised: bool = False  # pass over the transcripts
    epochs: int | None = None  # over a speaker's utterances, at most
    share_epochs: int | None = None  # over everyone's
    learning_rate: float | None = None
    kl: float = 0.0  # the weight of the divergence from the base model
    bank: int = 32  # speakers that train at once
    seed: int = 0
    cache: StrPath | None = None  # a folder that keeps the first pass for other runs
    force: bool = False  # replace adapters that were made from other data or settings

    def __post_init__(self) -> None:
        if self.method is not None and self.method not in METHODS:
            raise InputError(f"--method {self.method}: choose from {', '.join(METHODS)}")
        if self.init and (self.share or self.share_only):
            raise InputError("give only one of --init and --share")
        for name, least in {
            "layers": 1,
            "size": 1,
            "epochs": 0,
            "share_epochs": 1,
            "bank": 1,
            "kl": 0,
            "seed": 0,
        }.items():
            if (value := getattr(self, name)) is not None and not least <= value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be {least} or more, not {value}")
        if self.size is not None and self.size > 1024:
            raise InputError(f"--size must be 1024 or less, not {self.size}")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError(f"--learning-rate must be above 0 and at most 1, not {self.learning_rate}")
