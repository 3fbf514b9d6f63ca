"""Audio small enough to go inside a page."""

import io

import av
import numpy as np

from tsasr.recognizers import RATE

BIT_RATE = 16_000


def encode(samples: np.ndarray) -> bytes:
    """Ogg Opus from mono samples at 16 kHz. Every clip gets the same peak, so that before and after compare fairly."""
    level = np.pad(samples * (0.7 / (np.abs(samples).max(initial=0) + 1e-9)), (0, max(RATE // 50 - len(samples), 0)))
    frame = av.AudioFrame.from_ndarray(level[None].astype(np.float32), "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    buffer = io.BytesIO()
    with av.open(buffer, "w", "ogg") as container:
        options = {"compression_level": "0", "frame_duration": "60"}
        stream = container.add_stream("libopus", RATE, options, layout="mono", format="flt", bit_rate=BIT_RATE)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()
