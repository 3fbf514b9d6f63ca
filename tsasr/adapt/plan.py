"""The method and the schedules of a run: what the options say, and else what suits the model."""

from typing import Any

from gss.errors import InputError
from tsasr.adapt.networks import shape_of
from tsasr.adapt.options import AdaptOptions
from tsasr.adapt.pupil import Schedule
from tsasr.methods.adapters import method_class
from tsasr.methods.adapters.base import AdapterConfig
from tsasr.methods.adapters.store import Adapter

LAYERS = 20
LARGE = 512  # the width above which a model learns a speaker in few steps, and each costs seconds
EPOCHS, LARGE_EPOCHS = 12, 2
BATCH, SHARED_BATCH = 4, 12  # lessons
REFINING = 0.5  # of the rate, from another adapter


class Plan:
    def __init__(self, recognizer: Any, options: AdaptOptions, start: Adapter | None) -> None:
        shape, theirs = shape_of(recognizer), start.config if start else None
        kind = method_class(name := options.method or (theirs.method if theirs else "residual"))
        layers = options.layers or (shape.layers - theirs.first if theirs else LAYERS)
        size = options.size or (theirs.size if theirs else kind.size)
        config = AdapterConfig(method=name, shape=shape, first=max(shape.layers - layers, 0), size=size)
        if theirs and config != theirs:
            have = f"--method {theirs.method} --layers {shape.layers - theirs.first} --size {theirs.size}"
            raise InputError(f"{options.init}: was made with {have}; leave those options out")
        self.options, self.method, self.is_large = options, kind(config), shape.dim > LARGE
        self.is_shared = not start and (options.share or options.share_only or kind.is_joint)
        self.epochs = LARGE_EPOCHS if self.is_large else EPOCHS

    def shared(self) -> Schedule:
        rate = self.options.learning_rate or self.method.rates[self.is_large] * 2
        return Schedule(self.options.share_epochs or self.epochs, SHARED_BATCH, rate, is_long=True)

    def personal(self, is_refining: bool) -> Schedule:
        rate = self.options.learning_rate or self.method.rates[self.is_large] * (REFINING if is_refining else 1)
        return Schedule(self.epochs if self.options.epochs is None else self.options.epochs, BATCH, rate)
