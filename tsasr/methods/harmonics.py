"""Which harmonics of a mixture lie at the pitches that an anchor has. A network is slow to find that out by itself."""

import torch
from torch import Tensor, nn

PITCHES = 80
LOWEST, HIGHEST = 60, 480  # Hz
SPREAD = 2.5  # semitones by which the anchor's pitches are widened
SHARPNESS = 6.0


class Harmonics(nn.Module):
    combs: Tensor
    detectors: Tensor
    widening: Tensor

    def __init__(self, bins: int, spacing: float) -> None:
        """For a spectrum with bins this many Hz apart."""
        super().__init__()
        frequencies, steps = spacing * torch.arange(bins), torch.linspace(0, 1, PITCHES)
        pitches = LOWEST * (HIGHEST / LOWEST) ** steps
        numbers = frequencies / pitches[:, None]
        # A pitch between two of these misses the high harmonics, so the combs fade.
        combs = torch.cos(2 * torch.pi * numbers) * (numbers > 0.5) * torch.exp(-((numbers / 16) ** 2))
        envelope = torch.softmax(-(((frequencies[:, None] - frequencies) / 150) ** 2), 0)
        detectors = (torch.eye(bins) - envelope) @ (combs / (1 + frequencies / 700)).T
        semitones = 12 * (pitches[:, None] / pitches).log2()
        self.register_buffer("combs", combs, persistent=False)
        self.register_buffer("detectors", detectors / detectors.norm(dim=0), persistent=False)
        self.register_buffer("widening", torch.exp(-((semitones / SPREAD) ** 2) / 2), persistent=False)

    def forward(self, levels: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        """From log magnitudes (N, T, bins), and each frame's weight (N, T) as part of the anchor.

        The results are two combs (N, T, bins, 2), at the likeliest pitch within the anchor's range and outside it,
        and the strength (N, T, 2 PITCHES) of each pitch, first within that range and then outside it.
        """
        strengths = levels @ self.detectors
        voiced = known * strengths.amax(-1).square()
        counts = voiced[:, None] @ torch.softmax(SHARPNESS * strengths, -1) @ self.widening
        usual = counts / (counts.amax(-1, keepdim=True) + 1e-9)
        parts = torch.stack([strengths * usual**0.5, strengths * (1 - usual)], -2).relu()
        chosen = torch.softmax(SHARPNESS * parts, -1) * parts
        return (chosen @ self.combs).mT, parts.flatten(2)
