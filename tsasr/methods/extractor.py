"""A network that hears an anchor and then a mixture, and gives who speaks when and a mask for the anchor's speaker.

The anchor is simply put before the audio, so that attention can compare the two. Convolutions on the way in and out
follow single harmonics, and a Conformer between them decides whose they are.
"""

from pathlib import Path
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from tsasr.methods.biasing import Biasing, pool
from tsasr.methods.harmonics import PITCHES, Harmonics
from tsasr.models.config import Count, ModelConfig, Settings
from tsasr.models.conformer import Layers
from tsasr.models.store import load_module, save_module
from tsasr.recognizers.base import RATE

FORMAT, VERSION = "tsasr-extractor", 1
FILE = "extractor.safetensors"
SHIPPED = Path(__file__).parents[1] / "weights" / FILE
FFT, HOP, BINS = 512, 256, 256  # the highest bin takes its neighbour's mask
FRAME = 2 * HOP  # samples in a frame of the Conformer
LOW = BINS // 2  # the bins in which single harmonics are followed
NOBODY, TARGET, OTHER, BOTH = range(4)  # who speaks in it


class ExtractorConfig(Settings):
    dim: Count = 160
    layers: Annotated[Count, Field(ge=2)] = 6
    channels: Count = 16  # of the first convolution
    window: Annotated[Count, Field(ge=128)] = 384  # frames that it hears at once, the anchor's included
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.05


class Analysis(NamedTuple):
    who: Tensor  # (N, T, 4) logits
    frames: Tensor  # (N, T, dim)
    images: list[Tensor]  # (N, channels, T or 2 T, bins), the input and the output of each convolution

    def part(self, row: int, start: int, stop: int) -> Analysis:
        rates = [image.shape[2] // self.frames.shape[1] for image in self.images]
        images = [own[row, None, :, start * k : stop * k] for own, k in zip(self.images, rates, strict=True)]
        return Analysis(self.who[row, None, start:stop], self.frames[row, None, start:stop], images)


def stft(samples: Tensor) -> Tensor:
    """(..., 2 T + 1, BINS + 1), for T whole frames of samples."""
    return torch.stft(samples, FFT, HOP, window=_window(samples), pad_mode="constant", return_complex=True).mT


def powers(spectrum: Tensor) -> Tensor:
    """(N, 2 T, BINS), from the `stft`."""
    kept = spectrum[:, :-1, :BINS]
    return torch.add(kept.real.square(), kept.imag.square())


def masked(spectrum: Tensor, mask: Tensor) -> Tensor:
    """Samples, from their `stft` and a mask (N, 2 T, BINS)."""
    mask = functional.pad(mask[:, None].float(), (0, 1, 0, 1), "replicate")[:, 0]
    samples: Tensor = torch.istft((spectrum * mask).mT, FFT, HOP, window=_window(mask))
    return samples


def _window(like: Tensor) -> Tensor:
    return torch.hann_window(FFT, device=like.device).sqrt()


def _block(inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1)) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (1, kernel[1] // 2), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _spread(image: Tensor, times: int) -> Tensor:
    """Channels become twice the bins, and `times` the frames."""
    cells = image.permute(0, 2, 3, 1).unflatten(3, (times, 2, -1))
    return cells.transpose(2, 3).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)  # type: ignore[no-any-return]


class Extractor(nn.Module):
    def __init__(self, config: ExtractorConfig) -> None:
        super().__init__()
        self.config, dim = config, config.dim
        one, two, three, four = (config.channels * k for k in (1, 2, 3, 4))
        self.down = nn.ModuleList(
            [
                _block(4, one, (3, 5), (1, 2)),
                _block(one, two, (3, 3), (1, 2)),
                _block(two, three, (4, 3), (2, 2)),
                _block(three, four, (3, 3), (1, 2)),
            ]
        )
        self.harmonics = Harmonics(LOW, RATE / FFT)
        self.centre = nn.BatchNorm1d(width := four * LOW // 16 + BINS + 2 * PITCHES)
        self.inputs = nn.Linear(width, dim)
        self.kinds = nn.Embedding(2, dim)
        self.norm = nn.LayerNorm(dim)
        shape = {"dim": dim, "layers": config.layers, "kernel": 15, "dropout": config.dropout, "modes": ["full"]}
        self.body = Layers(ModelConfig.model_validate(shape))
        self.biasing = nn.ModuleList(Biasing(dim, dim) for _ in range(config.layers // 2))
        self.who = nn.Linear(dim, 4)
        self.outputs = nn.Linear(dim, four * LOW // 16 + 2 * BINS)
        self.up = nn.ModuleList(
            [_block(four, 2 * three, (3, 3)), _block(three, 4 * two, (3, 3)), _block(two, 2 * one, (3, 3))]
        )
        self.last = nn.Conv2d(one, 6, 1)
        assert self.last.bias is not None
        nn.init.zeros_(self.last.weight)
        self.last.bias.data = torch.tensor([0, 0.5, -0.5] * 2)
        self.to(memory_format=torch.channels_last)

    def forward(self, spectrum: Tensor, is_anchor: Tensor) -> Analysis:
        """From the `stft` of an anchor and audio that each have unit power, and which frames (N, T) are the anchor."""
        magnitudes = (powers(spectrum) + 1e-5).sqrt()
        levels = magnitudes.log() / 2
        shapes = levels - levels.mean(-1, keepdim=True)  # the same at any level
        known = is_anchor.repeat_interleave(2, 1) * magnitudes.mean(-1).sqrt()  # pauses say little of a speaker
        with torch.autocast(spectrum.device.type, enabled=False):
            combs, pitches = self.harmonics(levels[..., :LOW], known)
        images = [torch.cat([levels[..., :LOW, None], shapes[..., :LOW, None], combs], -1).permute(0, 3, 1, 2)]
        for block in self.down:
            images.append(block(images[-1]))
        whole = torch.cat([shapes, pitches], -1).unflatten(1, (-1, 2)).mean(2)
        joined = torch.cat([images[-1].permute(0, 2, 3, 1).flatten(2), whole], -1)
        frames = self.norm(self.inputs(self.centre(joined.flatten(0, 1)).view_as(joined)))
        frames = frames + 0.3 * self.kinds(is_anchor.long())
        attached = {
            f"layer.{index}": lambda own, biasing=biasing: biasing(own, pool(own, known[:, ::2]))
            for index, biasing in enumerate(self.biasing)
        }
        frames = self.body(
            frames, torch.full(frames.shape[:1], frames.shape[1], device=frames.device), "full", attached
        )
        return Analysis(self.who(frames).float(), frames, images)

    def mask(self, analysis: Analysis) -> Tensor:
        """(N, 2 T, BINS)."""
        coarse, direct = self.outputs(analysis.frames).split([4 * self.config.channels * LOW // 16, 2 * BINS], -1)
        image = coarse.unflatten(-1, (LOW // 16, -1)).permute(0, 3, 1, 2)
        for block, heard, times in zip(self.up, analysis.images[:1:-1], (1, 2, 1), strict=True):
            image = _spread(block(image + heard * (1 + image)), times)
        fine = _spread(self.last(image + analysis.images[1]), 1)
        # For each bin, a logit of its own and a weight for each comb.
        fine = fine[:, 0] + (fine[:, 1:] * analysis.images[0][:, 2:]).sum(1)
        logits = functional.pad(fine, (0, BINS - LOW)) + direct.reshape(len(fine), -1, BINS)
        return 1.2 * torch.sigmoid(logits.float())  # the other voice can cancel the target

    def save(self, path: Path) -> None:
        save_module(path, self, FORMAT, VERSION, self.config, torch.float16)

    @classmethod
    def load(cls, path: Path = SHIPPED) -> Extractor:
        return load_module(path / FILE if path.is_dir() else path, FORMAT, VERSION, ExtractorConfig, cls)
