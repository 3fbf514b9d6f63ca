#!/usr/bin/env python3
"""Stream a WAV file through the anchored model in this folder. It needs only NumPy and ONNX Runtime.

python listen.py AUDIO.wav START END
"""

import argparse
import sys
import wave
from pathlib import Path

import numpy as np
import onnxruntime

RATE = 16000


class Model:
    def __init__(self, folder: Path, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        kind = ".int8" if (folder / "encoder.int8.onnx").exists() else ""
        names = ["features", *(name + kind for name in ("anchor", "encoder", "decoder", "joiner"))]
        self.features, self.anchor, self.encoder, self.decoder, self.joiner = (
            onnxruntime.InferenceSession(folder / f"{name}.onnx", options, ["CPUExecutionProvider"]) for name in names
        )
        self.sizes = {key: int(value) for key, value in self.encoder.get_modelmeta().custom_metadata_map.items()}
        lines = (folder / "tokens.txt").read_text("utf-8").splitlines()
        self.pieces = [line.rsplit(" ", 1)[0].replace("▁", " ") for line in lines]

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """The embedding of an anchor: float32 samples at 16 kHz."""
        edge = self.sizes["edge"]
        padded = np.pad(samples, (edge, edge + self.sizes["hop"] // 2), "symmetric")
        return np.asarray(self.anchor.run(None, {"x": self.features.run(None, {"samples": padded})[0]})[0])


class Listener:
    """One stream, with greedy search. Without an embedding it hears anybody."""

    def __init__(self, model: Model, embedding: np.ndarray | None = None) -> None:
        self.model, self.held, self.heard, self.frame = model, np.zeros(0, np.float32), 0, 0
        inputs = model.encoder.get_inputs()[1:]
        self.state = {own.name: np.zeros(own.shape, np.int64 if "int" in own.type else np.float32) for own in inputs}
        if embedding is not None:
            self.state["embedding"] = embedding
        self.context = np.zeros(model.decoder.get_inputs()[0].shape, np.int64)
        self.predicted = model.decoder.run(None, {"y": self.context})[0]

    def push(self, samples: np.ndarray) -> list[tuple[str, float]]:
        """New pieces of text, each with its time. A piece that starts a word starts with a space."""
        model, sizes, pieces = self.model, self.model.sizes, []
        self.held = np.concatenate([self.held, samples], dtype=np.float32)
        if self.heard < sizes["edge"] <= self.heard + len(samples):
            self.held = np.pad(self.held, (sizes["edge"], 0), "symmetric")
        self.heard += len(samples)
        while len(self.held) >= sizes["samples"]:
            features = model.features.run(None, {"samples": self.held[: sizes["samples"]]})[0]
            self.held = self.held[sizes["step"] :]
            frames, *caches = model.encoder.run(None, {"x": features, **self.state})
            self.state.update(zip([name for name in self.state if name != "embedding"], caches, strict=True))
            for frame in frames[0]:
                logits = model.joiner.run(None, {"encoder_out": frame[None], "decoder_out": self.predicted})[0][0]
                logits[sizes["unknown"]] = -np.inf
                if token := int(logits.argmax()):
                    pieces.append((model.pieces[token], self.frame * sizes["step"] / len(frames[0]) / RATE))
                    self.context = np.append(self.context[:, 1:], [[token]], 1)
                    self.predicted = model.decoder.run(None, {"y": self.context})[0]
                self.frame += 1
        return pieces

    def finish(self) -> list[tuple[str, float]]:
        """A streaming model speaks late, so silence brings out its last words."""
        sizes = self.model.sizes
        to_whole = -(self.heard + sizes["tail"]) % sizes["step"]
        return self.push(np.zeros(sizes["tail"] + to_whole + sizes["samples"] - sizes["step"], np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("audio", help="16-bit mono WAV at 16 kHz")
    parser.add_argument("start", type=float, help="of the wake word, in seconds")
    parser.add_argument("end", type=float)
    given = parser.parse_args()
    try:
        file = wave.open(given.audio)  # noqa: SIM115
    except (OSError, EOFError, wave.Error) as error:
        sys.exit(f"{given.audio}: cannot be read as WAV: {error}")
    if file.getparams()[:3] != (1, 2, RATE):
        sys.exit(f"{given.audio}: is not 16-bit mono at 16 kHz")
    if not 0 <= given.start <= given.end - 0.199 or given.end > file.getnframes() / RATE:
        sys.exit(f"{given.audio}: the anchor must lie within the audio, and last at least 0.2 s")

    def read(count: int) -> np.ndarray:
        return np.frombuffer(file.readframes(count), np.int16).astype(np.float32) / 2**15

    model, samples = Model(Path(__file__).parent), read(round(given.end * RATE))
    if not (anchor := samples[round(given.start * RATE) :]).any():
        sys.exit(f"{given.audio}: the anchor is silent")
    listener = Listener(model, model.embed(anchor))
    while len(samples):
        print("".join(text for text, _ in listener.push(samples)), end="", flush=True)
        samples = read(RATE // 10)
    print("".join(text for text, _ in listener.finish()))


if __name__ == "__main__":
    main()
