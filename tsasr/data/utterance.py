"""A recognised segment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gss.io.records import Segment
from tsasr.recognizers.base import Word, shift


@dataclass(frozen=True)
class Utterance:
    """A segment whose text is what was recognised, and its words, timed from the start of the recording."""

    segment: Segment
    words: list[Word]

    @classmethod
    def of(cls, segment: Segment, words: Sequence[Word]) -> Utterance:
        """From words that are timed from the start of the segment."""
        text = " ".join(word.text for word in words)
        return cls(replace(segment, text=text), shift(words, segment.start, segment.duration))

    @property
    def text(self) -> str:
        return self.segment.text or ""
