"""Our Conformer and Parakeet as networks to adapt."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsasr.adapt.style import unpunctuated
from tsasr.models.attachments import Attached, chained
from tsasr.models.features import BINS
from tsasr.models.network import Network, Shape
from tsasr.models.timing import subsampled
from tsasr.recognizers.conformer import Conformer


@dataclass(eq=False)
class ConformerNetwork:
    recognizer: Conformer
    model: Any
    mode: Any
    is_anchored: bool = False  # on each utterance's own voice; or else it listens to anybody

    @property
    def name(self) -> str:
        return str(self.mode) + " anchored" * self.is_anchored

    def features(self, samples: np.ndarray) -> Tensor:
        return self.recognizer.features(samples, self.mode == "streaming")

    def subsample(self, features: Tensor, lengths: Tensor, attached: Attached) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            anchoring = self.recognizer.anchoring if self.is_anchored else None
            voices = list(anchoring.embed(features, lengths)) if anchoring else None
            anchored = self.recognizer.anchored(features, lengths, voices)
        return self.model.encoder.subsampling(features, chained(anchored, attached)), subsampled(lengths)

    def layers(self, frames: Tensor, lengths: Tensor, attached: Attached, chosen: range) -> Tensor:
        output: Tensor = self.model.encoder(frames, lengths, self.mode, attached, chosen)
        return output

    def history(self, tokens: Tensor) -> Tensor:
        output: Tensor = self.model.from_predictor(self.model.predictor(tokens, None)[0])
        return output

    def joiner(self) -> tuple[Callable[[Tensor], Tensor], Any]:
        return torch.tanh, self.model.output

    def last_matrix(self, layer: int) -> Tensor:
        weight: Tensor = self.model.encoder.layers[layer].after[-1].weight
        return weight

    def spell(self, text: str) -> list[int] | None:
        units = self.recognizer.units
        forms = (form for own in (text, unpunctuated(text)) for form in (own, own.lower(), own.upper()))
        spellings = map(units.encode, forms)
        return next((tokens for tokens in spellings if not {0, units.unknown} & {*tokens}), None)


@dataclass(eq=False)
class ParakeetNetwork:
    recognizer: Any
    model: Any
    name: str = "full"

    def features(self, samples: np.ndarray) -> Tensor:
        features, lengths = self.recognizer.features([samples])
        return torch.as_tensor(features[0, : lengths[0]])

    def subsample(self, features: Tensor, lengths: Tensor, attached: Attached) -> tuple[Tensor, Tensor]:
        output: tuple[Tensor, Tensor] = self.model.subsample(features, lengths, attached)
        return output

    def layers(self, frames: Tensor, lengths: Tensor, attached: Attached, chosen: range) -> Tensor:
        output: Tensor = self.model.layers(frames, lengths, attached, chosen)
        return output

    def history(self, tokens: Tensor) -> Tensor:
        output: Tensor = self.model.history(tokens)[0]
        return output

    def joiner(self) -> tuple[Callable[[Tensor], Tensor], Any]:
        return self.model.inner.joint.activation, self.model.inner.joint.head

    def last_matrix(self, layer: int) -> Tensor:
        weight: Tensor = self.model.inner.encoder.layers[layer].feed_forward2.linear2.weight
        return weight

    def spell(self, text: str) -> list[int] | None:
        tokenizer = self.recognizer.tokenizer
        tokens: list[int] = tokenizer.encode(text, add_special_tokens=False)
        is_text = all(token < self.model.blank and self.recognizer.pieces[token] for token in tokens)
        return tokens if is_text and self.recognizer.bias[tokens].isfinite().all() else None


def networks_of(recognizer: Any, may_round: bool) -> list[Network]:
    """One for each mode that an adapter must serve. With `may_round`, in 8 bits where that is faster."""
    model = recognizer.model
    if isinstance(recognizer, Conformer):
        anchors = (False, True) if recognizer.is_anchored else (False,)
        return [ConformerNetwork(recognizer, model, mode, anchor) for mode in model.config.modes for anchor in anchors]
    if may_round and recognizer.in_int8 is not None:
        return [ParakeetNetwork(recognizer, recognizer.in_int8, "int8")]
    return [ParakeetNetwork(recognizer, model)]


def shape_of(recognizer: Any) -> Shape:
    if isinstance(recognizer, Conformer):
        own = recognizer.model.config
        return Shape(layers=own.layers, dim=own.dim, hidden=4 * own.dim, bins=BINS)
    config = recognizer.model.inner.config.encoder_config
    return Shape(
        layers=config.num_hidden_layers,
        dim=config.hidden_size,
        hidden=config.intermediate_size,
        bins=config.num_mel_bins,
    )
