"""`tsasr adapt`: an adapter for each speaker of a data directory. Importing this package does not import torch."""

from collections.abc import Callable

from gss.io.audio import DURATION_TOLERANCE
from gss.io.files import StrPath
from tsasr.adapt.options import AdaptOptions
from tsasr.adapt.records import Record
from tsasr.recognizers.base import ModelOptions, Recognizer

__all__ = ["AdaptOptions", "Record", "adapt"]


def adapt(
    data: StrPath,
    out: StrPath,
    model: ModelOptions | Recognizer | None = None,
    options: AdaptOptions | None = None,
    duration_tolerance: float = DURATION_TOLERANCE,
    say: Callable[[str], object] = len,
) -> list[Record]:
    """Write OUT/SPEAKER.safetensors for each speaker whom it helps. Called again, it goes on where it stopped."""
    from tsasr.adapt.run import Run

    return Run(data, out, model or ModelOptions(), options or AdaptOptions(), duration_tolerance, say).finish()
