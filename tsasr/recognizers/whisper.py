"""Whisper, with word times from its cross-attention."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from gss.errors import InputError
from tsasr.recognizers.base import RATE, Word, join_pieces
from tsasr.recognizers.pretrained import Pretrained

PROMPT = 4  # tokens, at most


def _most_tokens(samples: int) -> int:
    """More than anyone says in that time, in any script. In noise, Whisper can repeat a phrase without end."""
    return 12 + 20 * samples // RATE


class Whisper:
    piece_seconds = 30.0
    has_exact_times = False
    BATCH = 16  # every clip is padded to 30 s, so the count is what takes memory

    def __init__(self, source: Pretrained, word_times: bool) -> None:
        self.processor = source.load(transformers.AutoProcessor)
        self.model = source.model(transformers.WhisperForConditionalGeneration)
        self.batch_seconds = self.BATCH * self.piece_seconds
        config = self.model.generation_config
        self.word_times = word_times and hasattr(config, "alignment_heads")
        is_multilingual = getattr(config, "is_multilingual", False)
        known = [code.strip("<|>") for code in config.lang_to_id] if is_multilingual else ["en"]
        if source.language not in (None, *known):
            raise InputError(f"--language {source.language}: with this model, choose from {', '.join(sorted(known))}")
        self.prompt = {"task": "transcribe", "language": source.language} if is_multilingual else {}

    def recognize(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        size = self.BATCH // 4 if self.word_times else self.BATCH  # times keep every layer's attention
        return [words for first in range(0, len(clips), size) for words in self._generate(clips[first : first + size])]

    @torch.inference_mode()
    def _generate(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        inputs = self.processor(list(clips), sampling_rate=RATE, return_tensors="pt", return_attention_mask=True)
        output = self.model.generate(
            inputs.input_features.to(self.model.device, self.model.dtype),
            attention_mask=inputs.attention_mask.to(self.model.device),
            return_token_timestamps=self.word_times,
            return_dict_in_generate=True,
            max_new_tokens=min(_most_tokens(max(map(len, clips))), self.model.config.max_target_positions - PROMPT),
            **self.prompt,
        )
        results = []
        for row, clip in enumerate(clips):
            tokens = output["sequences"][row].tolist()
            if self.word_times:
                ends = output["token_timestamps"][row].tolist()
                spans = list(zip([0.0, *ends], ends, strict=False))
            else:
                spans = [(0.0, len(clip) / RATE)] * len(tokens)
            results.append(self._words(tokens[: PROMPT + _most_tokens(len(clip))], spans))
        return results

    def _words(self, tokens: list[int], spans: list[tuple[float, float]]) -> list[Word]:
        tokenizer = self.processor.tokenizer
        pieces, pending = [], []
        for index, token in enumerate(tokens):
            if token < tokenizer.eos_token_id:  # the special tokens come last in the vocabulary
                pending.append(index)
                text = tokenizer.decode([tokens[i] for i in pending], clean_up_tokenization_spaces=False)
                if not text.endswith("\ufffd"):  # a character's bytes can span tokens
                    pieces.append(Word(text, spans[pending[0]][0], spans[index][1]))
                    pending = []
        return join_pieces(pieces)
