"""The named places at which a method can change what flows through a model."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from torch import Tensor

# Functions of (N, T, dim), made for one batch, so that they can hold its speakers or anchors. The places are
# "features", "subsampled", "layer.0" and up, and "joiner", whose function may add one channel, which is added to the
# blank's logit. A layer's last feed-forward module has "layer.0.hidden" after its activation, and "layer.0.change".
Attached = Mapping[str, Callable[[Tensor], Tensor]]
NOTHING: Attached = MappingProxyType({})


def through(attached: Attached, place: str, values: Tensor) -> Tensor:
    return attached[place](values) if place in attached else values


def before_layer(index: int) -> str:
    return f"layer.{index - 1}" if index else "subsampled"


def chained(first: Attached, second: Attached) -> Attached:
    def both(place: str) -> Callable[[Tensor], Tensor]:
        return lambda values: through(second, place, through(first, place, values))

    return {place: both(place) for place in (*first, *second)} if second else first
