"""A frozen transducer as adaptation sees it, whichever kind it is."""

import copy
import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from gss.errors import InputError
from tsasr.models.attachments import Attached
from tsasr.models.config import Count, Settings
from tsasr.models.store import read_tensors

FEATURES = -1  # the stage below layer 0
WHOLE, SAMPLES = 4096, 256  # a fingerprint has all values of a tensor up to the first size, and else so many


class Shape(Settings):
    layers: Count
    dim: Count
    hidden: Count  # of a feed-forward module
    bins: Count


class Identity(NamedTuple):
    name: str
    fingerprint: str

    def __str__(self) -> str:
        return f"{self.name} ({self.fingerprint})"

    @classmethod
    def of(cls, name: str, folder: Path) -> Identity:
        """From the stored weights, so that it holds in any folder, precision and device."""
        digest = hashlib.sha256()
        files: Iterable[Path] = (*folder.glob("model*.safetensors"), *folder.glob("anchoring.safetensors"))
        tensors = {key: tensor for path in files for key, tensor in read_tensors(path)[0].items()}
        if not tensors:
            raise InputError(f"{name}: adapters need a model whose weights are in model.safetensors")
        for key in sorted(tensors):
            values = tensors[key].flatten()
            digest.update(
                values[:: 1 if len(values) <= WHOLE else len(values) // SAMPLES | 1].float().numpy().tobytes()
            )
        if Path(name).is_dir():  # a file that users hand on must not hold their paths
            hub = re.search(r"models--([^/]+)/snapshots/", Path(name).absolute().as_posix())
            name = hub[1].replace("--", "/") if hub else Path(name).resolve().name
        return cls(name, digest.hexdigest()[:16])


class Network(Protocol):
    """One mode of a model. Frames are padded batches (N, T, dim)."""

    model: Any  # a module, and a search's Transducer

    @property
    def name(self) -> str: ...

    def features(self, samples: np.ndarray) -> Tensor:
        """(T, bins), as in decoding."""

    def subsample(self, features: Tensor, lengths: Tensor, attached: Attached) -> tuple[Tensor, Tensor]: ...

    def layers(self, frames: Tensor, lengths: Tensor, attached: Attached, chosen: range) -> Tensor: ...

    def history(self, tokens: Tensor) -> Tensor:
        """The predictor's output (N, U, dim) after each of the tokens (N, U)."""

    def joiner(self) -> tuple[Callable[[Tensor], Tensor], Any]:
        """The activation of the sum of its inputs, and the linear layer after that."""

    def last_matrix(self, layer: int) -> Tensor:
        """The weights between the layer's places "hidden" and "change"."""

    def spell(self, text: str) -> list[int] | None:
        """None if the units cannot."""


def with_weights[Module: nn.Module](model: Module, weights: Mapping[str, Tensor]) -> Module:
    """A copy of the model that has these weights, and shares the rest."""
    shared = {id(buffer): buffer for buffer in model.buffers()}
    with torch.inference_mode(False):
        return copy.deepcopy(
            model, shared | {id(old): weights.get(name, old) for name, old in model.named_parameters()}
        )
