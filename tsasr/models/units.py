"""Sentencepiece units, with the blank first."""

import io
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import sentencepiece

from gss.errors import InputError

BLANK = "<blk>"


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


class Units:
    def __init__(self, proto: bytes) -> None:
        self.proto = proto
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
        self.names: list[str] = self.processor.id_to_piece(list(range(self.processor.get_piece_size())))
        self.unknown: int = self.processor.unk_id()

    @classmethod
    def read(cls, path: Path) -> Units:
        try:
            units = cls(path.read_bytes())
        except (OSError, RuntimeError) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', 'is not a sentencepiece model')}") from None
        if units.names[:1] != [BLANK]:
            raise InputError(f"{path}: its first piece must be {BLANK}, the blank")
        if any(map(units.processor.is_byte, range(len(units.names)))):
            raise InputError(f"{path}: has byte pieces, which are not supported")
        return units

    @classmethod
    def learn(cls, texts: Sequence[str], kind: str, count: int) -> Units:
        """At most `count` units, among them every character."""
        lines = [line for line in map(tidy, texts) if line]
        if not lines:
            raise InputError("every transcript is empty, so there are no units to learn")
        needed = 2 + len({part for line in lines for part in (line.split() if kind == "word" else f" {line}")})
        if needed > count:
            raise InputError(f"units.count is {count}, but the transcripts need at least {needed} {kind} units")
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            model_type=kind,
            vocab_size=count,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=2**20,
            pad_id=0,
            pad_piece=BLANK,
            unk_id=1,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,  # the result depends on it
            minloglevel=2,
        )
        return cls(model.getvalue())

    def encode(self, text: str) -> list[int]:
        return list(self.processor.encode(tidy(text)))

    def missing(self, text: str) -> list[str]:
        """The parts of the text that no unit spells."""
        pieces = zip(self.processor.encode(tidy(text), out_type=str), self.encode(text), strict=True)
        return [piece.replace("▁", " ").strip() for piece, token in pieces if token in (0, self.unknown)]
