"""What every method of adaptation offers. A method holds no weights: they come with each batch."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Protocol

import torch
from pydantic import ConfigDict, Field
from torch import Tensor

from tsasr.models.attachments import Attached
from tsasr.models.config import Count, Settings
from tsasr.models.network import FEATURES, Network, Shape

Weights = dict[str, Tensor]
FIXED = "fixed."  # opens the name of a tensor that is set at the start, and not trained


class AdapterConfig(Settings):
    model_config = ConfigDict(defer_build=False)  # or the first adapter to be served would wait for it

    method: str
    shape: Shape
    first: Annotated[int, Field(ge=0)]  # the lowest layer whose input or inside can change
    size: Count  # of a bottleneck, a code or a pool


class Evidence(Protocol):
    """The audio that weights are made for."""

    def moments(self) -> Tensor:
        """The mean and the deviation (2, layers + 1, dim) of the first layer's input and of each layer's output."""

    def features(self) -> Iterator[Tensor]:
        """(T, bins) for each utterance."""


class Method:
    rates = (5e-3, 1e-3)  # of learning, for a small model and for a large one
    size = 64
    is_joint = False  # its speakers have weights in common, which are first trained on them all
    is_closed_form = False  # a speaker's weights are computed from the audio, and not trained
    has_matrices = False  # of the kind that Muon suits
    is_on_input = False
    replaces_weights = False  # of the model, instead of attaching anything

    def __init__(self, config: AdapterConfig) -> None:
        self.config, self.shape = config, config.shape
        self.layers = range(config.first, config.shape.layers)
        self.start = FEATURES if self.is_on_input else config.first  # all below this is the same for every speaker

    def common(self, network: Network, everyone: Evidence) -> Weights:
        """What all speakers share, before training."""
        return {}

    def own(self, network: Network, common: Weights, speaker: Evidence) -> Weights:
        """One speaker's weights before training. With the common ones at their start, they change nothing."""
        raise NotImplementedError

    def attach(self, own: Weights, common: Weights) -> Attached:
        """For a batch. Each of `own` has a first axis of one entry for each utterance, or one for all."""
        raise NotImplementedError

    def in_layers(self, part: str, function: Callable[..., Tensor], *weights: Tensor) -> Attached:
        return at_places([f"layer.{index}{part}" for index in self.layers], function, *weights)


def at_places(places: Sequence[str], function: Callable[..., Tensor], *weights: Tensor) -> Attached:
    """At each place, the function of its part of each of the weights (N, places, ...) and then of the frames."""
    parts = zip(places, *(own.unbind(1) for own in weights), strict=True)
    return {place: partial(function, *own) for place, *own in parts}


def stack(rows: Sequence[Weights], **like: Any) -> Weights:
    if all(row is rows[0] for row in rows):
        return {name: tensor[None].to(**like) for name, tensor in rows[0].items()}
    return {name: torch.stack([row[name] for row in rows]).to(**like) for name in rows[0]}
