"""wav2vec2 and its relatives with a CTC head."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
import transformers

from gss.errors import InputError
from tsasr.hardware import batch_seconds
from tsasr.recognizers.base import RATE, Word, join_pieces
from tsasr.recognizers.pretrained import Pretrained
from tsasr.recognizers.scripts import foreign_tokens


class Ctc:
    piece_seconds = 20.0
    has_exact_times = True

    def __init__(self, source: Pretrained) -> None:
        config = source.config
        has_head = any(name.endswith("ForCTC") for name in config.architectures or ())
        if not has_head or not hasattr(config, "inputs_to_logits_ratio"):
            raise InputError(f"{source.name}: this {source.kind} model is not Parakeet TDT, Whisper or wav2vec2 CTC")
        self.extractor = source.load(transformers.AutoFeatureExtractor)
        tokenizer = source.load(transformers.AutoTokenizer)
        special = set(tokenizer.all_special_tokens)
        self.pieces = [
            " " if token == tokenizer.word_delimiter_token else "" if token in special else token
            for token in tokenizer.convert_ids_to_tokens(range(config.vocab_size))
        ]
        self.foreign = foreign_tokens(self.pieces, source.language)
        self.frame_seconds = config.inputs_to_logits_ratio / RATE
        # A model that takes no attention mask would hear the padding.
        self.batch_seconds = batch_seconds(source.device, on_cpu=20) if self.extractor.return_attention_mask else 0.0
        self.model = source.model(transformers.AutoModelForCTC)

    @torch.inference_mode()
    def recognize(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        inputs = self.extractor(list(clips), sampling_rate=RATE, padding=True, return_tensors="pt")
        logits = self.model(**inputs.to(self.model.device, self.model.dtype)).logits
        logits[..., self.foreign] = -torch.inf
        return [
            self._words(path[: int(len(clip) / RATE / self.frame_seconds)])
            for clip, path in zip(clips, logits.argmax(-1).tolist(), strict=True)
        ]

    def _words(self, path: list[int]) -> list[Word]:
        pieces, frame = [], 0
        for token, run in groupby(path):
            start, frame = frame, frame + len(list(run))
            pieces.append(Word(self.pieces[token], start * self.frame_seconds, frame * self.frame_seconds))
        return join_pieces(pieces)
