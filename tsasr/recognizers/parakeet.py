"""Parakeet TDT: the weights and features of transformers, and our own search."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
import transformers
from torch import Tensor

from tsasr.hardware import batch_seconds
from tsasr.models import int8
from tsasr.models.attachments import NOTHING, Attached
from tsasr.models.network import Identity
from tsasr.models.parakeet import ParakeetTransducer
from tsasr.recognizers.base import RATE, SearchOptions, Word
from tsasr.recognizers.hub import download
from tsasr.recognizers.pretrained import Pretrained
from tsasr.recognizers.scripts import foreign_tokens
from tsasr.search.decoder import Decoder


class Parakeet:
    piece_seconds = 15.0
    has_exact_times = True

    def __init__(self, source: Pretrained, search: SearchOptions) -> None:
        config = source.config
        processor = source.load(transformers.AutoProcessor)
        self.extractor, self.tokenizer = processor.feature_extractor, processor.tokenizer
        tokenizer = self.tokenizer
        self.blank = config.blank_token_id
        frame_seconds = self.extractor.hop_length * config.encoder_config.subsampling_factor / RATE
        self.batch_seconds = batch_seconds(source.device, on_cpu=90)

        special = {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        tokens = tokenizer.convert_ids_to_tokens(range(self.blank))
        self.pieces = ["" if index in special else token.replace("▁", " ") for index, token in enumerate(tokens)]
        self.bias = torch.zeros(self.blank + 1, device=source.device)
        self.bias[foreign_tokens(self.pieces, source.language)] = -torch.inf
        self.name, self.device, self.dtype = source.name, source.device, source.dtype
        self.precision = source.precision
        self.model = ParakeetTransducer(source.model(transformers.ParakeetForTDT))
        self.decoder = Decoder(self.model, self.pieces, self.bias, frame_seconds, search)

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self.name, download(self.name))

    @cached_property
    def in_int8(self) -> ParakeetTransducer | None:
        """The model for training adapters on, unless that is no faster or a precision was asked for."""
        return (
            int8.in_int8(self.model) if self.precision == "auto" and int8.is_faster(self.device, self.dtype) else None
        )

    def features(self, clips: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        inputs = self.extractor(list(clips), sampling_rate=RATE, return_tensors="pt")
        return inputs.input_features, inputs.attention_mask.sum(-1)

    @torch.inference_mode()
    def recognize(self, clips: Sequence[np.ndarray], attached: Attached = NOTHING) -> list[list[Word]]:
        features, lengths = self.features(clips)
        encoded, lengths = self.model.encode(features.to(self.device, self.dtype), lengths.to(self.device), attached)
        return self.decoder.words(encoded, lengths.tolist())
