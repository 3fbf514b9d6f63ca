"""The named places at which a method can change what flows through a model."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from torch import Tensor

# Functions of (N, T, dim), made for one batch, so that they can hold its speakers or anchors. The places are
# "features", "layer.0" and up, and "joiner", whose function may add one channel, which is added to the blank's logit.
Attached = Mapping[str, Callable[[Tensor], Tensor]]
NOTHING: Attached = MappingProxyType({})


def through(attached: Attached, place: str, values: Tensor) -> Tensor:
    return attached[place](values) if place in attached else values
