"""An anchored model that `tsasr export` wrote, on ONNX Runtime."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gss.errors import InputError
from tsasr.models.timing import FRAME_SECONDS
from tsasr.optional import need
from tsasr.recognizers.base import ModelOptions, Word, join_pieces


class Exported:
    piece_seconds, batch_seconds = 15.0, 120.0
    has_exact_times = False
    keeps_level = is_streaming = is_anchored = True

    def __init__(self, options: ModelOptions) -> None:
        if options.device == "cuda":
            raise InputError("--device cuda: ONNX models run on the CPU")
        if options.search.chosen != "greedy":
            raise InputError(f"{options.model}: an anchored ONNX model takes only --search greedy")
        need("onnxruntime", "An ONNX model")
        from tsasr.export import listen

        self.runtime = listen
        try:
            self.model = listen.Model(Path(options.model))
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InputError(f"{options.model}: is not a whole export: {str(error).splitlines()[0]}") from None
        self.embed = self.model.embed

    def recognize(self, clips: Sequence[np.ndarray], voices: Sequence[Any] | None = None) -> list[list[Word]]:
        pairs = zip(clips, map(self.listen, voices or [None] * len(clips)), strict=True)
        return [join_pieces(listener.push(clip) + listener.finish()) for clip, listener in pairs]

    def listen(self, voice: Any = None) -> Listener:
        return Listener(self.runtime.Listener(self.model, voice))


class Listener:
    def __init__(self, listener: Any) -> None:
        self.listener = listener

    def push(self, samples: np.ndarray) -> list[Word]:
        return _timed(self.listener.push(samples))

    def finish(self) -> list[Word]:
        return _timed(self.listener.finish())


def _timed(pieces: Iterable[tuple[str, float]]) -> list[Word]:
    return [Word(text, time, time + FRAME_SECONDS) for text, time in pieces]
