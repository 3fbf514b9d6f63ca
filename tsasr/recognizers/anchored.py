"""One speaker's words: from a model that was trained with anchors, or from any other behind the extractor."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gss.errors import InputError, log
from gss.io.files import StrPath
from tsasr.data.anchors import Anchor
from tsasr.recognizers import wake
from tsasr.recognizers.base import RATE, Recognizer, Word, shift
from tsasr.recognizers.batching import Clip, Progress, recognize_all

Span = tuple[int, int]
NOTHING = Clip.of(np.zeros(0, np.float32))


class Request(NamedTuple):
    name: str
    clip: Clip
    anchor: Anchor


class Anchored:
    """A recogniser, and its way of listening to one voice."""

    def __init__(self, recognizer: Recognizer, extractor: StrPath | None = None, device: str = "auto") -> None:
        self.recognizer: Any = recognizer
        self.enrolled = lru_cache(maxsize=256)(lambda anchor: self.voice(anchor.read(NOTHING, "")))
        self.filter = None
        if not getattr(recognizer, "is_anchored", False):
            from tsasr.speakers.target import TargetFilter

            self.filter = TargetFilter(Path(extractor) if extractor else None, device)
        elif extractor:
            raise InputError("this model was trained with anchors, and needs no --extractor")

    def voice(self, anchor: np.ndarray) -> Any:
        return self.filter.voice(anchor) if self.filter else self.recognizer.embed(anchor)

    def parts(self, clip: Clip, voice: Any, span: Span | None) -> Iterator[tuple[int, Clip]]:
        """What the recogniser is to hear, and where each part starts. `span` is the anchor's, if the clip holds it."""
        if self.filter is None:
            return iter([(0, clip._replace(voice=voice))])
        return ((start, Clip.of(samples, clip.speaker)) for start, samples in self.filter.turns(clip, voice, span))

    def recognize(self, requests: Iterable[Request], advance: Progress = float) -> Iterator[list[Word]]:
        """The words of each request, in order. Parts of different requests share batches."""
        starts: deque[int | None] = deque()  # of the parts on their way; None ends a request

        def clips() -> Iterator[Clip]:
            for request in requests:
                left = request.clip.length
                for start, part in self._parts(request):
                    starts.append(start)
                    left -= part.length
                    yield part
                starts.append(None)
                advance(left / RATE)
                yield NOTHING

        words: list[list[Word]] = []
        for heard in recognize_all(self.recognizer, clips(), advance):
            if (start := starts.popleft()) is not None:
                words.append(shift(heard, start / RATE))
            else:
                yield list(chain(*words))
                words = []

    def _parts(self, request: Request) -> Iterator[tuple[int, Clip]]:
        name, clip, anchor = request
        if anchor.audio is not None:
            yield from self.parts(clip, self.enrolled(anchor), None)
        elif anchor.text is None:
            yield from self.parts(clip, self.voice(anchor.read(clip, name)), anchor.bounds(clip.length, name))
        elif span := wake.find(self.recognizer, clip, anchor.text):
            first, voice = span[0], self.voice(clip.read(*span))
            for start, part in self.parts(clip.part(first, clip.length), voice, (0, span[1] - first)):
                yield first + start, part
        else:
            log.warning("%s: nobody says %r", name, anchor.text)
