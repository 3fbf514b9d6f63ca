"""Speaker embeddings from an LSTM trained with the generalised end-to-end loss (Wan et al. 2018)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers.audio_utils import mel_filter_bank

from tsasr.hardware import choose_device
from tsasr.recognizers import RATE
from tsasr.speakers.pitch import pitch_around
from tsasr.speakers.weights import voice_weights

SIZE, HOP, MELS, WIDTH = 400, 160, 40, 256
WINDOW, STEP = 160, 50  # frames of 10 ms
LEVEL = 1e-3  # the mean square of the audio that it was trained on
MEL_LEVEL = 9e-3  # the mean of its mel bands
BATCH = 128


class Windows(NamedTuple):
    times: np.ndarray  # (N,), their centres, in seconds from the start of the clip
    vectors: np.ndarray  # (N, WIDTH), of unit length
    pitches: np.ndarray  # (N,), in octaves, or NaN

    def take(self, rows: np.ndarray | slice) -> Windows:
        return Windows(*(column[rows] for column in self))


class VoiceEncoder(nn.Module):
    def __init__(self, device: str = "auto") -> None:
        super().__init__()
        self.lstm, self.linear = nn.LSTM(MELS, WIDTH, 3, batch_first=True), nn.Linear(WIDTH, WIDTH)
        # torch reads this old format only as a full pickle. `voice_weights` has checked its hash.
        state = torch.load(voice_weights(), "cpu", weights_only=False)["model_state"]
        self.load_state_dict({name: state[name] for name in self.state_dict()})
        self.filters = torch.from_numpy(
            mel_filter_bank(SIZE // 2 + 1, MELS, 0, RATE / 2, RATE, "slaney", "slaney")
        ).float()
        self.to(choose_device(device)).eval()

    def windows(self, clips: Iterable[np.ndarray]) -> Iterator[Windows]:
        """For each clip at 16 kHz, the embeddings of 1.6 s every 0.5 s. A shorter clip is repeated."""
        pending: list[tuple[np.ndarray, Tensor, np.ndarray]] = []
        for clip in clips:
            times, features = self._features(clip)
            pending.append((times, features, pitch_around(clip, times, WINDOW * HOP / RATE / 2)))
            if sum(len(times) for times, _, _ in pending) >= 2 * BATCH:
                yield from self._embed(*zip(*pending, strict=True))
                pending = []
        if pending:
            yield from self._embed(*zip(*pending, strict=True))

    def embed(self, clip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Times and embeddings of sparser windows, each brought to one level, since the talker may change."""
        times, features = self._features(clip, WINDOW // 2)
        return times, self._vectors(features * (MEL_LEVEL / (features.mean((1, 2), keepdim=True) + 1e-20))).numpy()

    def _features(self, clip: np.ndarray, step: int = STEP) -> tuple[np.ndarray, Tensor]:
        samples = torch.from_numpy(np.resize(clip, max(len(clip), WINDOW * HOP)).astype(np.float32))
        power = torch.stft(samples, SIZE, HOP, window=torch.hann_window(SIZE), return_complex=True).abs().square()
        mels = power.T @ self.filters * (LEVEL / (samples.square().mean() + 1e-20))
        starts = np.linspace(0, len(mels) - WINDOW, (len(mels) - WINDOW) // step + 1).round().astype(int)
        times = np.minimum((starts + WINDOW / 2) * HOP, len(clip) - min(len(clip), WINDOW * HOP) / 2) / RATE
        return times, torch.stack([mels[start : start + WINDOW] for start in starts])

    @torch.inference_mode()
    def _vectors(self, features: Tensor) -> Tensor:
        batches = features.to(self.linear.weight.device).split(BATCH)
        return nn.functional.normalize(torch.cat([self.linear(self.lstm(b)[1][0][-1]).relu() for b in batches])).cpu()

    def _embed(
        self, times: Sequence[np.ndarray], features: tuple[Tensor, ...], pitches: Sequence[np.ndarray]
    ) -> Iterator[Windows]:
        parts = self._vectors(torch.cat(features)).split([len(own) for own in times])
        return map(Windows, times, (part.numpy() for part in parts), pitches, strict=True)


def centroid(vectors: np.ndarray) -> np.ndarray:
    total = vectors.sum(0)
    return np.asarray(total / (np.linalg.norm(total) + 1e-20))
