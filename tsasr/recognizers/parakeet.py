"""Parakeet TDT: the encoder of transformers, and our own search."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from tsasr.hardware import batch_seconds
from tsasr.recognizers.base import RATE, SearchOptions, Word
from tsasr.recognizers.pretrained import Pretrained
from tsasr.recognizers.scripts import foreign_tokens
from tsasr.search.base import State
from tsasr.search.decoder import Decoder


class Parakeet:
    piece_seconds = 15.0
    has_exact_times = True

    def __init__(self, source: Pretrained, search: SearchOptions) -> None:
        config = source.config
        processor = source.load(transformers.AutoProcessor)
        self.extractor, tokenizer = processor.feature_extractor, processor.tokenizer
        self.blank, self.durations = config.blank_token_id, config.durations
        self.max_symbols = config.max_symbols_per_step
        frame_seconds = self.extractor.hop_length * config.encoder_config.subsampling_factor / RATE
        self.batch_seconds = batch_seconds(source.device, on_cpu=90)

        special = {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        tokens = tokenizer.convert_ids_to_tokens(range(self.blank))
        self.pieces = ["" if index in special else token.replace("▁", " ") for index, token in enumerate(tokens)]
        self.bias = torch.zeros(self.blank + 1, device=source.device)
        self.bias[foreign_tokens(self.pieces, source.language)] = -torch.inf
        self.decoder = Decoder(self, self.pieces, self.bias, frame_seconds, search)

        self.model = source.model(transformers.ParakeetForTDT)
        if source.device.type == "cpu":
            _tune_for_cpu(self.model.encoder)

    @torch.inference_mode()
    def recognize(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        inputs = self.extractor(list(clips), sampling_rate=RATE, return_tensors="pt").to(self.model.device)
        output = self.model.get_audio_features(inputs.input_features.to(self.model.dtype), inputs.attention_mask)
        return self.decoder.words(output.pooler_output, output.attention_mask.sum(-1).tolist())

    def predict(self, tokens: Tensor, state: State | None) -> tuple[Tensor, State]:
        decoder = self.model.decoder
        # For a single step, oneDNN spends longer repacking the weights than multiplying by them.
        with torch.backends.mkldnn.flags(enabled=self.model.dtype != torch.float32, allow_tf32=None):
            output, after = decoder.lstm(decoder.embedding(tokens[:, None]), state)
        return decoder.decoder_projector(output[:, 0]), after

    def join(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        logits: Tensor = self.model.joint(decoder_hidden_states=predicted, encoder_hidden_states=encoded)
        return logits


class _SharedAcrossBatch(nn.Module):
    """Applies a layer once to input that is the same for every utterance."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.layer(inputs[:1])
        return outputs.expand(len(inputs), -1, -1)


class _Pointwise(nn.Module):
    """A convolution of width one, as one matrix product for the whole batch."""

    def __init__(self, layer: nn.Conv1d) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs.transpose(1, 2).contiguous(), self.weight[..., 0], self.bias).transpose(1, 2)


def _tune_for_cpu(encoder: transformers.ParakeetEncoder) -> None:
    """The same arithmetic, without repeated work."""
    encoder.subsampling.to(memory_format=torch.channels_last)
    for layer in encoder.subsampling.layers:
        if isinstance(layer, nn.ReLU):
            layer.inplace = True
    for layer in encoder.layers:
        layer.self_attn.relative_k_proj = _SharedAcrossBatch(layer.self_attn.relative_k_proj)
        layer.conv.pointwise_conv1 = _Pointwise(layer.conv.pointwise_conv1)
        layer.conv.pointwise_conv2 = _Pointwise(layer.conv.pointwise_conv2)
