"""Parakeet TDT with attachment points, on the modules of transformers. Its products leave out the padding."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsasr.models.attachments import NOTHING, Attached, through
from tsasr.search.base import State

SUBSAMPLED_AT_ONCE = 1600  # feature frames, which keeps the convolutions' images near the cache of a CPU


class Packing:
    """Between a padded batch (N, T, dim) and its real frames (frames, dim)."""

    def __init__(self, lengths: Tensor, longest: int) -> None:
        self.real = torch.arange(longest, device=lengths.device) < lengths[:, None]
        self.index = self.real.flatten().nonzero()[:, 0]

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.index)

    def pad(self, packed: Tensor) -> Tensor:
        zeros = packed.new_zeros(self.real.numel(), packed.shape[-1])
        return zeros.index_copy_(0, self.index, packed).view(*self.real.shape, -1)

    def through(self, attached: Attached, place: str, packed: Tensor) -> Tensor:
        return self.pack(attached[place](self.pad(packed))) if place in attached else packed


class ParakeetTransducer(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.inner, config = model.requires_grad_(False), model.config
        self.blank, self.durations = config.blank_token_id, config.durations
        self.max_symbols = config.max_symbols_per_step
        model.encoder.subsampling.to(memory_format=torch.channels_last)
        for layer in model.encoder.subsampling.layers:
            if isinstance(layer, nn.ReLU):
                layer.inplace = True
        for layer in model.encoder.layers:
            layer.conv.pointwise_conv1 = _as_linear(layer.conv.pointwise_conv1)
            layer.conv.pointwise_conv2 = _as_linear(layer.conv.pointwise_conv2)

    def subsample(self, features: Tensor, lengths: Tensor, attached: Attached = NOTHING) -> tuple[Tensor, Tensor]:
        encoder = self.inner.encoder
        real = torch.arange(features.shape[1], device=features.device) < lengths[:, None]
        features = through(attached, "features", features) * real[..., None]
        rows = max(SUBSAMPLED_AT_ONCE // features.shape[1], 1) if features.is_cpu else len(features)
        frames = torch.cat(list(map(encoder.subsampling, features.split(rows), real.split(rows), strict=True)))
        lengths = encoder._get_subsampling_output_length(lengths).long()
        return through(attached, "subsampled", frames * encoder.input_scale), lengths

    def layers(self, frames: Tensor, lengths: Tensor, attached: Attached, chosen: range) -> Tensor:
        encoder, packing = self.inner.encoder, Packing(lengths, frames.shape[1])
        positions, frames = encoder.encode_positions(frames[:1])[0], packing.pack(frames)
        for index in chosen:
            layer, place = encoder.layers[index], f"layer.{index}"
            frames = frames.add(layer.feed_forward1(layer.norm_feed_forward1(frames)), alpha=0.5)
            frames = frames + _attend(layer.self_attn, layer.norm_self_att(frames), positions, packing)
            frames = frames + _convolve(layer.conv, layer.norm_conv(frames), packing)
            last = layer.feed_forward2
            hidden = last.activation(last.linear1(layer.norm_feed_forward2(frames)))
            change = last.linear2(packing.through(attached, f"{place}.hidden", hidden))
            frames = frames.add(packing.through(attached, f"{place}.change", change), alpha=0.5)
            frames = packing.through(attached, place, layer.norm_out(frames))
        return packing.pad(frames)

    def project(self, frames: Tensor, attached: Attached = NOTHING) -> Tensor:
        return through(attached, "joiner", self.inner.encoder_projector(frames))

    def encode(self, features: Tensor, lengths: Tensor, attached: Attached = NOTHING) -> tuple[Tensor, Tensor]:
        frames, lengths = self.subsample(features, lengths, attached)
        frames = self.layers(frames, lengths, attached, range(len(self.inner.encoder.layers)))
        return self.project(frames, attached), lengths

    def history(self, tokens: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """The predictor's outputs (N, U, dim) after each of the tokens (N, U)."""
        decoder = self.inner.decoder
        # For a single step, oneDNN spends longer repacking the weights than multiplying by them.
        with torch.backends.mkldnn.flags(enabled=self.inner.dtype != torch.float32, allow_tf32=None):
            outputs, after = decoder.lstm(decoder.embedding(tokens), state)
        return decoder.decoder_projector(outputs), after

    def predict(self, tokens: Tensor, state: State | None) -> tuple[Tensor, State]:
        outputs, after = self.history(tokens[:, None], state)
        return outputs[:, 0], after

    def join(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        logits: Tensor = self.inner.joint(decoder_hidden_states=predicted, encoder_hidden_states=encoded)
        return logits


def _as_linear(pointwise: nn.Conv1d) -> nn.Linear:
    linear = nn.Linear(pointwise.in_channels, pointwise.out_channels, device="meta")
    linear.weight = nn.Parameter(pointwise.weight[..., 0], requires_grad=False)
    linear.register_parameter("bias", pointwise.bias)  # type: ignore[arg-type]
    return linear


def _attend(attention: Any, frames: Tensor, positions: Tensor, packing: Packing) -> Tensor:
    projections = (packing.pad(own(frames)) for own in (attention.q_proj, attention.k_proj, attention.v_proj))
    query, key, value, distances = (
        part.unflatten(-1, (-1, attention.head_dim)).transpose(-2, -3)
        for part in (*projections, attention.relative_k_proj(positions))
    )
    count = query.shape[2]
    scores = torch.einsum("nhqd,hpd->nhqp", query + attention.bias_v[:, None], distances * attention.scaling)
    if count > 1:  # read with rows one shorter, each query's row starts one distance earlier, in line with the keys
        scores = scores.flatten(2)[..., count - 1 : -1].unflatten(2, (count, -1))[..., :count]
    scores = scores.masked_fill(~packing.real[:, None, None], torch.finfo(scores.dtype).min)
    mixed = functional.scaled_dot_product_attention(query + attention.bias_u[:, None], key, value, scores)
    output: Tensor = attention.o_proj(packing.pack(mixed.transpose(1, 2).flatten(2)))
    return output


def _convolve(module: Any, frames: Tensor, packing: Packing) -> Tensor:
    gated, depthwise = packing.pad(functional.glu(module.pointwise_conv1(frames))), module.depthwise_conv
    # As an image with its channels last, the frames need no copy.
    image, kernel = gated[:, None].permute(0, 3, 1, 2), depthwise.weight[:, :, None]
    mixed = functional.conv2d(image, kernel, depthwise.bias, padding=(0, module.padding), groups=len(kernel))
    normal = module.norm(packing.pack(mixed.permute(0, 2, 3, 1).squeeze(1)))
    output: Tensor = module.pointwise_conv2(module.activation(normal))
    return output
