"""Everything that decides the separated audio, other than the input."""

from dataclasses import dataclass

from gss.errors import InputError

LIMITS = {
    "bss_iterations": (1, 1000),
    "wpe_taps": (1, 40),
    "wpe_iterations": (1, 100),
    "window_duration": (0, 120),
    "context_duration": (0, 120),
    "max_segment_length": (0.5, float("inf")),
    "mask_floor": (0, 1),
    "best_channels": (2, float("inf")),
    "frame_stride": (1, 4),
}


@dataclass(frozen=True)
class Settings:
    use_wpe: bool = True
    wpe_taps: int | None = None  # None: fewer with more channels, and fewer at high frequencies
    wpe_iterations: int = 1
    wpe_exponent: float = 0.4
    use_beamformer: bool = True  # False: the first channel, after WPE if that is on
    bss_iterations: int = 4
    use_garbage_class: bool = True  # a class for noise, always active
    mask_floor: float = 0.15  # of the mask after the beamformer; 1 turns it off
    best_channels: int | None = None  # keep this many in each window, by envelope variance

    window_duration: float = 45.0  # the segments centred in one cell of this grid share a model; 0: one model each
    context_duration: float = 2.0  # heard on both sides of a window's segments
    max_segment_length: float = 30.0  # that one beamformer covers
    online: bool = False  # hear at most 1.1 s past the end of a segment

    taper: str = "hann"
    frame_stride: int = 2  # statistics come from every n-th frame, where there are plenty
    noise_head_start: float = 3.0  # the noise class's first share of each frame, against 1 for each speaker
    borrowed_frames: int = 4  # per channel, that the window's covariances count for beside a segment's own
    sharpen: bool = True  # see `souden_mvdr`
    normalize: bool = False  # see `mvdr`

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                allowed = f"at least {low}" if high == float("inf") else f"from {low} to {high}"
                raise InputError(f"--{name.replace('_', '-')} is {value}; it must be {allowed}")


PRESETS = {
    "default": Settings(),
    # The algorithm of Raj, Povey and Khudanpur (2023), with one segment per batch.
    "reference": Settings(
        wpe_taps=10,
        wpe_iterations=3,
        wpe_exponent=1.0,
        bss_iterations=10,
        mask_floor=1.0,
        window_duration=0.0,
        context_duration=15.0,
        max_segment_length=15.0,
        taper="blackman",
        frame_stride=1,
        noise_head_start=1.0,
        borrowed_frames=0,
        sharpen=False,
        normalize=True,
    ),
}
