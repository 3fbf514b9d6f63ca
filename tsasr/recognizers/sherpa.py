"""A transducer in ONNX files, as `tsasr export` and icefall write them, run by sherpa-onnx."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gss.errors import InputError
from gss.io.files import read_lines
from tsasr.models.timing import FRAME_SECONDS, closing_silence
from tsasr.optional import need
from tsasr.recognizers.base import RATE, ModelOptions, Word, join_pieces

PARTS = ("encoder", "decoder", "joiner")
STREAMING_KINDS = ("conformer", "ebranchformer", "lstm", "zipformer", "zipformer2")


class Sherpa:
    piece_seconds, batch_seconds = 15.0, 120.0
    has_exact_times = False
    keeps_level = True

    def __init__(self, options: ModelOptions) -> None:
        folder, search = Path(options.model), options.search
        if options.device == "cuda":
            raise InputError("--device cuda: ONNX models run on the CPU")
        if search.phrases or search.lm or search.method == "fast_beam":
            raise InputError(f"{folder}: with an ONNX model there is no --phrases, --lm or --search fast_beam")
        sherpa = need("sherpa_onnx", "An ONNX model")
        files = {part: _find(folder, part, options.precision) for part in PARTS}
        # sherpa-onnx ends the process when it dislikes a file, so they are checked first.
        encoder, decoder, _ = map(_metadata, files.values())
        tokens = _read_tokens(folder / "tokens.txt", decoder, files["decoder"])
        self.is_streaming = "decode_chunk_len" in encoder
        if options.streaming and not self.is_streaming:
            raise InputError(f"{folder}: was exported with full context, so it cannot stream")
        if self.is_streaming and encoder.get("model_type") not in STREAMING_KINDS:
            raise InputError(f"{files['encoder']}: is not one of the kinds {', '.join(STREAMING_KINDS)}")
        self.step = int(encoder.get("decode_chunk_len", 0))
        self.lookahead = int(encoder.get("T", 0)) - self.step
        with tempfile.TemporaryDirectory() as scratch:
            (table := Path(scratch, "tokens.txt")).write_text(tokens, "utf-8")
            self.engine = (sherpa.OnlineRecognizer if self.is_streaming else sherpa.OfflineRecognizer).from_transducer(
                **{part: str(path) for part, path in files.items()},
                tokens=str(table),
                num_threads=1 if options.streaming else min(os.process_cpu_count() or 1, 4),
                decoding_method="greedy_search" if search.chosen == "greedy" else "modified_beam_search",
                max_active_paths=search.beam,
            )

    def recognize(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        streams = [self.engine.create_stream() for _ in clips]
        for stream, clip in zip(streams, clips, strict=True):
            stream.accept_waveform(RATE, clip)
        if not self.is_streaming:
            self.engine.decode_streams(streams)
            return [join_pieces(_timed(stream.result)) for stream in streams]
        for stream, clip in zip(streams, clips, strict=True):
            self.close(stream, len(clip))
        self.catch_up(streams)
        return [join_pieces(_timed(self.engine.get_result_all(stream))) for stream in streams]

    def close(self, stream: Any, heard: int) -> None:
        # sherpa-onnx waits for one frame more than it reads.
        stream.accept_waveform(RATE, np.zeros(closing_silence(heard, self.step, self.lookahead + 1), np.float32))
        stream.input_finished()

    def catch_up(self, streams: Sequence[Any]) -> bool:
        """Decode all whole chunks, and say whether there were any."""
        worked = False
        while ready := [stream for stream in streams if self.engine.is_ready(stream)]:
            self.engine.decode_streams(ready)
            worked = True
        return worked

    def listen(self) -> Listener:
        return Listener(self)


class Listener:
    """One stream at 16 kHz. sherpa-onnx keeps its tokens, and its beam search may revise any of them."""

    def __init__(self, recognizer: Sherpa) -> None:
        if recognizer.engine.config.decoding_method != "greedy_search":
            raise InputError("with an ONNX model, a live stream takes only --search greedy")
        self.recognizer, self.stream = recognizer, recognizer.engine.create_stream()
        self.heard = self.given = 0

    def push(self, samples: np.ndarray) -> list[Word]:
        self.stream.accept_waveform(RATE, samples)
        self.heard += len(samples)
        return self._news()

    def finish(self) -> list[Word]:
        self.recognizer.close(self.stream, self.heard)
        return self._news()

    def _news(self) -> list[Word]:
        if not self.recognizer.catch_up([self.stream]):
            return []
        pieces = list(_timed(self.recognizer.engine.get_result_all(self.stream), self.given))
        self.given += len(pieces)
        return pieces


def _timed(result: Any, first: int = 0) -> Iterable[Word]:
    pairs = zip(result.tokens[first:], result.timestamps[first:], strict=True)
    return (Word(token.replace("▁", " "), time, time + FRAME_SECONDS) for token, time in pairs)


def _find(folder: Path, part: str, precision: str) -> Path:
    """icefall's releases hold each part both in int8 and not."""
    files = sorted(folder.glob(f"{part}*.onnx"))
    wanted = [path for path in files if (".int8." in path.name) == (precision == "int8")]
    if not wanted and (precision == "auto" or (precision == "int8" and part != "encoder")):
        wanted = files
    if len(wanted) != 1 or precision == "bfloat16":
        found = ", ".join(path.name for path in files) or "none"
        raise InputError(f"{folder}: needs exactly one {part}*.onnx for --precision {precision}, and has {found}")
    return wanted[0]


def _metadata(path: Path) -> dict[str, str]:
    runtime = need("onnxruntime", "An ONNX model")
    options = runtime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    try:
        return dict(runtime.InferenceSession(path, options).get_modelmeta().custom_metadata_map)
    except Exception as error:  # ONNX Runtime's errors have no other base
        raise InputError(f"{path}: is damaged, or is not ONNX: {str(error).splitlines()[0]}") from None


def _read_tokens(path: Path, decoder: dict[str, str], source: Path) -> str:
    """The table in the one form that sherpa-onnx reads."""
    if not {"vocab_size", "context_size"} <= decoder.keys():
        raise InputError(f"{source}: is not a stateless predictor as 'tsasr export' and icefall write them")
    names = {}
    for place, line in read_lines(path):
        *name, number = line.split()
        if len(name) > 1 or not number.isdecimal():
            raise InputError(f"{place}: expected 'TOKEN NUMBER'")
        names[int(number)] = "".join(name)
    if lacking := set(range(int(decoder["vocab_size"]))) - names.keys():
        raise InputError(f"{path}: has no token {min(lacking)}, which {source.name} has")
    return "".join(f"{name} {number}\n" for number, name in names.items())
