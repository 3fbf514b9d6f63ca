"""How samples, feature frames and encoder frames line up."""

from tsasr.recognizers.base import RATE

HOP, WINDOW = 160, 400  # samples
EDGE = (WINDOW - HOP) // 2  # samples by which the first window starts before the audio
SUBSAMPLING = 4
LOOKAHEAD = 3  # feature frames that an encoder frame needs beyond its own four
FRAME_SECONDS = HOP * SUBSAMPLING / RATE
TAIL = round(0.4 * RATE)  # samples of silence that end a stream, since a streaming model speaks late


def subsampled[Lengths](features: Lengths) -> Lengths:
    """The encoder frames that so many feature frames give."""
    return (features - LOOKAHEAD) // SUBSAMPLING  # type: ignore[operator, return-value]


def closing_silence(samples: int, step: int, lookahead: int = LOOKAHEAD) -> int:
    """The samples to add to a stream: the tail, and then what fills its last chunk of `step` feature frames."""
    return TAIL + -(samples + TAIL) % (step * HOP) + lookahead * HOP + EDGE
