"""A model that `tsasr train` made."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gss.errors import InputError
from tsasr.hardware import batch_seconds, choose_device, choose_dtype
from tsasr.methods.anchoring import Anchoring
from tsasr.models.attachments import NOTHING, Attached, chained
from tsasr.models.config import Mode
from tsasr.models.features import BINS, fbank, whole_windows
from tsasr.models.network import Identity
from tsasr.models.predictors import Stateless
from tsasr.models.store import load_model
from tsasr.models.timing import EDGE, FRAME_SECONDS, HOP, LOOKAHEAD, SUBSAMPLING, WINDOW, closing_silence
from tsasr.optional import need
from tsasr.recognizers.base import ModelOptions, Word
from tsasr.search.base import Search
from tsasr.search.decoder import Decoder
from tsasr.search.fast_beam import FastBeam

BLOCK = 256  # encoder frames that a stream takes at once, at most
SHORTEST = (SUBSAMPLING + LOOKAHEAD) * HOP  # samples that give one encoder frame


class _Decoder(Decoder):
    """Adds k2's search."""

    model: Any

    def check(self) -> None:
        if not isinstance(self.model.predictor, Stateless) or self.model.durations:
            super().check()
        if self.method == "fast_beam":
            self.k2 = need("k2", "--search fast_beam")
            if len(self.bias) ** self.model.config.context >= 2**31:
                raise InputError("--search fast_beam: this model has more contexts than k2 can number")

    def search(self, rows: int) -> Search:
        if self.method != "fast_beam":
            return super().search(rows)
        model = self.model

        def predict(contexts: torch.Tensor) -> Any:
            return model.from_predictor(model.predictor.from_contexts(contexts))

        return FastBeam(self.k2, model, self.bias, self.size, model.config.context, predict)


class Conformer:
    piece_seconds = 15.0
    has_exact_times = False  # a token's time is when it was emitted
    keeps_level = True

    def __init__(self, options: ModelOptions) -> None:
        self.device = choose_device(options.device)
        self.dtype = torch.float32 if options.precision == "auto" else choose_dtype(options.precision, self.device)
        model, units = load_model(options.model)
        self.name, self.units = options.model, units
        self.model = model.to(self.device, self.dtype).requires_grad_(False)
        self.anchoring = Anchoring.load(Path(options.model), model.config)
        self.is_anchored = self.anchoring is not None
        if self.anchoring:
            self.anchoring.to(self.device, self.dtype).requires_grad_(False)
        if options.streaming and "streaming" not in model.config.modes:
            raise InputError(f"{options.model}: was trained with full context only, so it cannot stream")
        self.is_streaming = options.streaming or "full" not in model.config.modes
        if self.is_streaming and options.search.method == "fast_beam":
            raise InputError("--search fast_beam gives no words until the end, so it cannot stream; use --search beam")
        self.step = SUBSAMPLING * model.config.chunk  # feature frames
        self.batch_seconds = batch_seconds(self.device, on_cpu=120)
        pieces = ["", *(name.replace("▁", " ") for name in units.names[1:])]
        bias = torch.zeros(len(pieces), device=self.device)
        bias[units.unknown] = -torch.inf
        self.decoder = _Decoder(self.model, pieces, bias, FRAME_SECONDS, options.search)

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self.name, Path(self.name))

    def features(self, clip: np.ndarray, is_streaming: bool) -> Tensor:
        tail = closing_silence(len(clip), self.step) if is_streaming else max(SHORTEST - len(clip), 0)
        return fbank(np.pad(clip, (0, tail)))

    def anchored(self, features: Tensor, lengths: Tensor, voices: Sequence[Tensor | None] | None) -> Attached:
        if not self.anchoring:
            return NOTHING
        heard = self.anchoring.voices(features, lengths) if self.anchoring.config.gating else None
        return self.anchoring.attach(heard, self.embeddings(voices or [None] * len(features)))

    @torch.inference_mode()
    def embed(self, anchor: np.ndarray) -> Tensor:
        assert self.anchoring is not None
        features = self.features(anchor, is_streaming=False).to(self.device, self.dtype)
        return self.anchoring.embed(features[None], torch.tensor([len(features)], device=self.device))[0]

    def embeddings(self, voices: Sequence[Tensor | None]) -> Tensor:
        """None is anybody."""
        assert self.anchoring is not None
        anybody = torch.zeros(self.anchoring.config.dim, device=self.device)
        return torch.stack([anybody if voice is None else voice for voice in voices])

    @torch.inference_mode()
    def recognize(
        self, clips: Sequence[np.ndarray], attached: Attached = NOTHING, voices: Sequence[Tensor | None] | None = None
    ) -> list[list[Word]]:
        mode: Mode = "streaming" if self.is_streaming else "full"
        features = [self.features(clip, self.is_streaming) for clip in clips]
        lengths = torch.tensor(list(map(len, features)), device=self.device)
        padded = pad_sequence(features, True).to(self.device, self.dtype)
        attached = chained(self.anchored(padded, lengths, voices), attached)
        encoded, lengths = self.model.encode(padded, lengths, mode, attached)
        chunk = self.model.config.chunk if self.is_streaming and self.decoder.method == "beam" else None
        return self.decoder.words(encoded, lengths.tolist(), chunk)

    def listen(self, attached: Attached = NOTHING, voice: Tensor | None = None) -> Listener:
        return Listener(self, attached, voice)


class Listener:
    """One stream at 16 kHz. It holds less than a chunk of audio, and the encoder's and the search's states."""

    @torch.inference_mode()
    def __init__(self, recognizer: Conformer, attached: Attached, voice: Tensor | None) -> None:
        self.recognizer, self.attached = recognizer, attached
        self.cache, self.search = recognizer.model.encoder.empty_cache(), recognizer.decoder.search(1)
        self.held, self.heard = np.zeros(0, np.float32), 0
        if recognizer.anchoring:
            self.embedding, self.voice_cache = (
                recognizer.embeddings([voice]),
                recognizer.anchoring.network.empty_cache(),
            )

    @torch.inference_mode()
    def push(self, samples: np.ndarray) -> list[Word]:
        recognizer, model = self.recognizer, self.recognizer.model
        self.held = np.concatenate([self.held, samples])
        if self.heard < EDGE <= self.heard + len(samples):
            self.held = np.pad(self.held, (EDGE, 0), "symmetric")
        self.heard += len(samples)
        step, overlap, emissions = recognizer.step * HOP, (LOOKAHEAD - 1) * HOP + WINDOW, []
        while (chunks := min((len(self.held) - overlap) // step, max(BLOCK // model.config.chunk, 1))) > 0:
            features = whole_windows(self.held[: chunks * step + overlap]).view(1, -1, BINS)
            features, attached = features.to(recognizer.device, recognizer.dtype), self.attached
            self.held = self.held[chunks * step :]
            if recognizer.anchoring:
                voices, self.voice_cache = recognizer.anchoring.step(features, self.voice_cache)
                attached = chained(recognizer.anchoring.attach(voices, self.embedding), attached)
            encoded, self.cache = model.step(features, self.cache, attached)
            for chunk in encoded.split(model.config.chunk, 1):
                emissions += self.search.advance(chunk, [model.config.chunk])[0]
        return recognizer.decoder.timed(emissions)

    def finish(self) -> list[Word]:
        last = self.push(np.zeros(closing_silence(self.heard, self.recognizer.step), np.float32))
        return last + self.recognizer.decoder.timed(self.search.finish()[0])
