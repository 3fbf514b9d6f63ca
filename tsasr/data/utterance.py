"""A recognised segment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gss.io.records import Segment
from tsasr.recognizers import Word


@dataclass(frozen=True)
class Utterance:
    """A segment whose text is what was recognised, and its words, timed from the start of the recording."""

    segment: Segment
    words: list[Word]

    @classmethod
    def of(cls, segment: Segment, words: Sequence[Word]) -> "Utterance":
        """From words that are timed from the start of the segment."""
        shifted = [Word(w.text, round(segment.start + w.start, 3), round(segment.start + w.end, 3)) for w in words]
        return cls(replace(segment, text=" ".join(word.text for word in words)), shifted)

    @property
    def text(self) -> str:
        return self.segment.text or ""
