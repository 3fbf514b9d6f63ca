"""`tsasr transcribe`: the words in audio files or in the utterances of a data directory."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from gss.command import progress
from gss.errors import InputError
from gss.io.audio import DURATION_TOLERANCE
from gss.io.files import StrPath
from gss.io.records import Recording, Segment
from tsasr.data.anchors import TABLE, Anchor, read_anchors
from tsasr.data.clips import open_clips, utterances_in
from tsasr.data.utterance import Utterance
from tsasr.recognizers import RATE, ModelOptions, Recognizer, load_recognizer
from tsasr.recognizers.anchored import Anchored, Request
from tsasr.recognizers.base import load_for_stream
from tsasr.recognizers.batching import recognize_all


def transcribe(
    inputs: Sequence[StrPath],
    model: ModelOptions | Recognizer | None = None,
    channels: Sequence[int] | None = None,
    word_times: bool = True,
    duration_tolerance: float = DURATION_TOLERANCE,
    *,
    anchor: Anchor | Mapping[str, Anchor] | Literal["auto"] | None = "auto",
    extractor: StrPath | None = None,
    adapter: StrPath | None = None,
    adapter_scale: float = 1.0,
) -> Iterator[Utterance]:
    """Transcribe the mean of the channels, in the order given. Every input is checked before the model is loaded.

    `anchor` is one for all utterances, or one for each ID. With "auto" they come from a data directory's utt2anchor.
    `adapter` is a file for all utterances, or a folder with one for each speaker.
    """
    pairs, anchors = [], {}
    for path in map(Path, inputs):
        pairs += (own := utterances_in(path))
        chosen = (read_anchors(path / TABLE) if (path / TABLE).is_file() else None) if anchor == "auto" else anchor
        if chosen is None:
            continue
        for _, segment in own:
            if isinstance(chosen, Mapping) and segment.id not in chosen:
                raise InputError(f"{segment.place}: utterance {segment.id} has no anchor in {TABLE}")
            anchors[segment.id] = chosen[segment.id] if isinstance(chosen, Mapping) else chosen
    if extractor and not anchors:
        raise InputError("--extractor needs an anchor")
    return transcribe_segments(
        pairs, model, channels, word_times, duration_tolerance, anchors, extractor, adapter, adapter_scale
    )


def transcribe_segments(
    pairs: Sequence[tuple[Recording, Segment]],
    model: ModelOptions | Recognizer | None = None,
    channels: Sequence[int] | None = None,
    word_times: bool = True,
    duration_tolerance: float = DURATION_TOLERANCE,
    anchors: Mapping[str, Anchor] | None = None,
    extractor: StrPath | None = None,
    adapter: StrPath | None = None,
    adapter_scale: float = 1.0,
) -> Iterator[Utterance]:
    opened, anchors = open_clips(pairs, channels, duration_tolerance), anchors or {}
    if not opened:
        return
    checked = set()
    for segment, clip in opened:
        if (anchor := anchors.get(segment.id)) and anchor.text is None and (anchor.span or anchor not in checked):
            anchor.read(clip, _name(segment))
            checked.add(anchor)
    if adapter is not None:
        from tsasr.recognizers.personal import Personalized, check_adapters

        check_adapters(Path(adapter), adapter_scale)
    recognizer: Any
    if not isinstance(model, ModelOptions | None):
        recognizer = model
    elif model and model.streaming:
        recognizer = load_for_stream(model, bool(anchors))
    else:
        recognizer = load_recognizer(model, word_times or any(own.text for own in anchors.values()))
    if adapter is not None:
        recognizer = Personalized(recognizer, adapter, scale=adapter_scale)
    if getattr(recognizer, "is_folder", False) and recognizer.speaker is None:
        recognizer.check(segment.speaker for segment, _ in opened)
        opened = [(segment, clip._replace(speaker=segment.speaker)) for segment, clip in opened]
    device = model.device if isinstance(model, ModelOptions) else "auto"
    anchored = Anchored(recognizer, extractor, device) if anchors else None
    with progress("decoding", sum(clip.length for _, clip in opened) / RATE) as advance:
        for has_anchor, group in groupby(opened, lambda pair: pair[0].id in anchors):
            own = list(group)
            if anchored and has_anchor:
                heard = anchored.recognize((Request(_name(s), clip, anchors[s.id]) for s, clip in own), advance)
            else:
                heard = recognize_all(recognizer, (clip for _, clip in own), advance)
            for (segment, _), words in zip(own, heard, strict=True):
                yield Utterance.of(segment, words)


def _name(segment: Segment) -> str:
    """For messages: a file's path, or an utterance's ID."""
    return segment.place if os.path.isfile(segment.place) else f"utterance {segment.id}"
