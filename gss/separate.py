"""One window of audio through WPE, the mixture model and a beamformer per piece."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gss.backend import Array, Backend, to_host
from gss.beamform import beamform, best_reference, covariance, mvdr, output_power, post_mask
from gss.cacgmm import Mixture, cacgmm
from gss.channels import select_channels
from gss.linalg import TINY
from gss.settings import Settings
from gss.stft import hop_at, istft, stft
from gss.windows import Span, Window
from gss.wpe import wpe

OVERLAP = 4  # frames of 64 ms, every 16 ms
WPE_DELAY = 2
WPE_INPUTS = 64  # taps times channels, at low frequencies
WPE_BANDS = ((0, 1.0), (2000, 0.75), (4000, 0.5), (8001, 0.25))  # from this many Hz, this share of the taps
CLEAN_RATIO = 30  # of wanted to unwanted power, at which the post-mask's floor is one half
MIN_FRAMES = 800  # that a stride must leave


@dataclass(frozen=True)
class Separated:
    pieces: dict[Span, np.ndarray]
    warning: str = ""


def separate_window(samples: np.ndarray, rate: int, window: Window, settings: Settings, backend: Backend) -> Separated:
    """Separate the pieces of a window, from its samples (len(window.channels), window.stop - window.start)."""
    rows = select_channels(samples, rate, settings.best_channels)
    if not rows:
        return Separated({piece: np.zeros(piece.length, np.float32) for piece in window.pieces})
    channels = [window.channels[row] for row in rows]
    model = _WindowModel(samples if len(rows) == len(samples) else samples[rows], rate, window, settings, backend)

    def extract(piece: Span) -> np.ndarray:
        own = [index for index, channel in enumerate(channels) if channel in piece.channels]
        return model.extract(piece, own if len(own) > 1 else list(range(len(channels))))

    pieces = backend.map(extract, window.pieces)
    if not all(np.isfinite(piece).all() for piece in pieces):  # CuPy's solvers give NaN where NumPy's raise
        raise FloatingPointError(
            f"separation gave NaN between {window.start / rate:.2f} and {window.stop / rate:.2f} s"
        )
    warning = ""
    if len(rows) == 1 and settings.use_beamformer:
        warning = "only one channel is neither dead nor a copy, so the speakers are not separated"
    elif len(rows) < min(len(samples), settings.best_channels or len(samples)):
        unused = ",".join(str(channel) for channel in window.channels if channel not in channels)
        warning = f"left out channel {unused} as dead, clipped or a copy of another"
    return Separated(dict(zip(window.pieces, pieces, strict=True)), warning)


class _WindowModel:
    """The dereverberated spectrum of a window, and its masks."""

    def __init__(self, samples: np.ndarray, rate: int, window: Window, settings: Settings, backend: Backend) -> None:
        self.rate, self.window, self.settings = rate, window, settings
        self.backend, self.xp = backend, backend.xp
        self.hop = hop_at(rate)
        self.speakers = sorted({turn.speaker for turn in window.turns})
        self.spectrum = stft(self.xp.asarray(samples), OVERLAP * self.hop, self.hop, settings.taper, backend)
        bins, frames, channels = self.spectrum.shape
        self.stride = max(min(settings.frame_stride, frames // MIN_FRAMES), 1)

        self.activity = self.xp.asarray(self._activity(frames))
        self._references: dict[tuple[int, tuple[int, ...]], int] = {}
        self.mixture = None
        if settings.use_beamformer and channels > 1:
            masks = self.xp.empty((bins, len(self.activity), frames), self.xp.float32)
            self.mixture = Mixture(masks, self.xp.empty((*masks.shape[:2], channels, channels), self.xp.complex64))

        edges = [min(round(hertz * OVERLAP * self.hop / rate), bins) for hertz, _ in WPE_BANDS] + [bins]
        tiles = []
        for (first, last), (_, share) in zip(pairwise(edges), WPE_BANDS, strict=True):
            taps = self._taps(share)
            floats_per_frame = max(2 * channels * (taps + 1), channels**2 + 4 * len(self.activity))
            tiles += [(tile, taps) for tile in backend.tiles(first, last, 4 * frames * floats_per_frame)]
        backend.map(lambda job: self._fit(*job), tiles)

    def _activity(self, frames: int) -> np.ndarray:
        activity = np.zeros((len(self.speakers) + self.settings.use_garbage_class, frames), np.float32)
        activity[len(self.speakers) :] = self.settings.noise_head_start
        for turn in self.window.turns:
            activity[self.speakers.index(turn.speaker), self._frames(turn)] = 1
        return activity

    def _frames(self, span: Span) -> slice:
        """The frames that overlap a span."""
        reach = (OVERLAP // 2 - 1) * self.hop
        first, last = span.start - self.window.start - reach, span.stop - self.window.start + reach
        return slice(max(first // self.hop, 0), -(-last // self.hop) + 1)

    def _taps(self, share: float) -> int:
        _, frames, channels = self.spectrum.shape
        taps = self.settings.wpe_taps or max(round(share * min(WPE_INPUTS / channels, 16)), 2)
        # With too few frames per coefficient, the filter predicts the speech itself.
        return min(taps, frames // (6 * channels)) if self.settings.use_wpe else 0

    def _fit(self, tile: slice, taps: int) -> None:
        settings, part = self.settings, self.spectrum[tile]
        if taps:
            part[:] = wpe(part, taps, WPE_DELAY, settings.wpe_iterations, settings.wpe_exponent, self.stride)
        if self.mixture:
            fitted = cacgmm(part, self.activity, settings.bss_iterations, self.stride)
            self.mixture.masks[tile], self.mixture.covariances[tile] = fitted

    def extract(self, piece: Span, channels: list[int]) -> np.ndarray:
        frames = self._frames(piece)
        spectrum = self.spectrum[:, frames]
        if self.mixture:
            masks, covariances = self.mixture.masks[..., frames], self.mixture.covariances
            if len(channels) < spectrum.shape[-1]:
                rows = self.xp.asarray(channels)
                spectrum, covariances = spectrum.take(rows, -1), covariances.take(rows, -1).take(rows, -2)
            beam = self._beam(spectrum, masks, covariances, self.speakers.index(piece.speaker), tuple(channels))
        else:
            beam = spectrum[..., channels[0]]
        first = piece.start - self.window.start - frames.start * self.hop
        return to_host(istft(beam, self.hop, self.settings.taper)[first : first + piece.length])

    def _beam(
        self, spectrum: Array, masks: Array, covariances: Array, speaker: int, channels: tuple[int, ...]
    ) -> Array:
        settings, mask = self.settings, masks[:, speaker]
        others = 1 - mask
        # A short turn has too few frames of its own, so the window's covariances fill in.
        shares = settings.borrowed_frames * len(channels) * masks.mean(-1)
        target, noise = _target_and_rest(covariances, shares, speaker)
        for tile in self.backend.tiles(0, len(spectrum), 64 * mask.shape[1] * len(channels)):
            target[tile] += covariance(spectrum[tile], mask[tile])
            noise[tile] += covariance(spectrum[tile], others[tile])
        # One reference per speaker and window, so that the voice does not jump between the pieces of a turn.
        if (speaker, channels) not in self._references:
            overall = _target_and_rest(covariances, self.activity.clip(0, 1).mean(-1)[None], speaker)
            self._references[speaker, channels] = best_reference(*overall, settings.sharpen)
        filters = mvdr(target, noise, settings.sharpen, settings.normalize, self._references[speaker, channels])
        beam = beamform(spectrum, filters)
        if settings.mask_floor < 1:
            column, steady = filters[..., None], self.xp.zeros(len(beam))
            if settings.use_garbage_class:
                others -= masks[:, -1]
                steady = output_power(column, covariances[:, -1])[:, 0]
            # Where the beamformer has left little to remove, a mask would only distort.
            wanted, unwanted = (self.xp.abs(output_power(column, source)) for source in (target, noise))
            floor = self.xp.maximum(wanted / (wanted + CLEAN_RATIO * unwanted + TINY), settings.mask_floor)
            beam *= post_mask(beam, mask, others, steady, floor.astype(mask.dtype))
        return beam


def _target_and_rest(covariances: Array, shares: Array, speaker: int) -> tuple[Array, Array]:
    """From covariances (F, K, D, D) weighted by shares (F, K): the speaker's, and the sum of the others."""
    weighted = shares[..., None, None] * covariances
    target = weighted[:, speaker].copy()
    weighted[:, speaker] = 0
    return target, weighted.sum(1)
