"""What separated audio says about an array's turns: where they really begin and end, and whose voice they hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, tee

import numpy as np

from gss.backend import choose_namespace, open_backend
from gss.command import progress
from gss.diarize.spatial import Turn
from gss.enhance import separate_turns
from gss.io.audio import Audio
from gss.settings import Settings
from gss.windows import Plan, Span
from tsasr.recognizers import RATE
from tsasr.speakers.clustering import centres_of, cut_by_voice, partition, thinning
from tsasr.speakers.encoder import VoiceEncoder, Windows, centroid

LONGEST = 45.0  # seconds of a turn that are heard at once
QUIET = 10**-2.5  # of a turn's loudest frames
MARGIN = 0.15  # seconds kept around its sound
SAME_VOICE, OTHER_VOICE = 0.9, 0.8  # cosines between centroids: above one, places are joined; below the other, parted
# A change of timbre alone moves the embeddings as far, so the pitch must differ too: by this many octaves, and by this
# many over the root of the number of windows.
OTHER_PITCH, PITCH_DOUBT = 0.1, 0.8
MIN_WINDOWS = 12  # of each voice, to part them
MAX_SHARED = 0.1  # of the smaller's time, that two places of one talker can be heard at once


@dataclass(frozen=True)
class Heard:
    speaker: str
    start: float
    end: float
    windows: Windows | None  # timed from `start`

    @property
    def turn(self) -> Turn:
        return self.speaker, self.start, self.end


def listen(
    audio: Audio,
    channels: tuple[int, ...],
    turns: Sequence[Turn],
    encoder: VoiceEncoder | None,
    settings: Settings,
    device: str,
) -> list[Heard]:
    """Separate the turns, trim the silence at their ends, and embed them. `audio` is at 16 kHz."""
    spans, is_first, is_last = [], set(), set()
    for speaker, start, end in turns:
        edges = np.linspace(start, min(end, audio.duration), int((end - start) // LONGEST) + 2) * RATE
        own = [Span(round(a), round(b), speaker, channels) for a, b in pairwise(edges) if b >= a + 1]
        spans += own
        is_first.update(own[:1])
        is_last.update(own[-1:])
    spans = sorted(set(spans))

    def trimmed() -> Iterator[tuple[Heard, np.ndarray]]:
        plan = Plan(spans, audio.length, RATE, settings)
        with (
            open_backend(choose_namespace(device)) as backend,
            progress("listening", sum(s.length for s in spans) / RATE) as advance,
        ):
            for span, samples in separate_turns(audio.read, plan, spans, backend, audio.name, quiet=True):
                first, last = _sound(samples)
                first, last = first if span in is_first else 0, last if span in is_last else span.length
                yield (
                    Heard(span.speaker, (span.start + first) / RATE, (span.start + last) / RATE, None),
                    samples[first:last],
                )
                advance(span.length / RATE)

    if encoder is None:
        return [heard for heard, _ in trimmed()]
    ahead, behind = tee(trimmed())
    embedded = encoder.windows(samples for _, samples in ahead)
    return [replace(heard, windows=windows) for windows, (heard, _) in zip(embedded, behind, strict=True)]


def _sound(samples: np.ndarray) -> tuple[int, int]:
    frame, margin = RATE // 50, round(MARGIN * RATE)
    power = np.pad(samples, (0, -len(samples) % frame)).reshape(-1, frame).var(1)
    loud = np.flatnonzero(power >= QUIET * np.quantile(power, 0.95))
    return max(int(loud[0]) * frame - margin, 0), min(int(loud[-1] + 1) * frame + margin, len(samples))


def _by_speaker(heard: Sequence[Heard]) -> dict[str, list[Heard]]:
    groups = defaultdict(list)
    for one in heard:
        groups[one.speaker].append(one)
    return groups


def _windows_by_speaker(heard: Sequence[Heard], only_alone: bool = False) -> dict[str, Windows]:
    """`only_alone` keeps whole windows in which no one else talks."""
    talking = np.sum(list(_activity(heard).values()), 0) if only_alone else np.zeros(1)

    def kept(one: Heard) -> Windows:
        assert one.windows is not None
        near = np.clip(10 * (one.start + one.windows.times[:, None]) + [-6, 0, 6], 0, len(talking) - 1).astype(int)
        return one.windows.take((talking[near] <= 1).all(1) & (one.end - one.start > 1.5 * only_alone))

    return {
        speaker: Windows(*map(np.concatenate, zip(*map(kept, group), strict=True)))
        for speaker, group in _by_speaker(heard).items()
    }


def voices_of(heard: Sequence[Heard]) -> dict[str, np.ndarray]:
    """Each speaker's embedding."""
    return {speaker: centroid(windows.vectors) for speaker, windows in _windows_by_speaker(heard).items()}


def _activity(heard: Sequence[Heard]) -> dict[str, np.ndarray]:
    """Ten frames a second."""
    length = round(10 * max(one.end for one in heard)) + 1
    active: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(length, np.int8))
    for one in heard:
        active[one.speaker][round(10 * one.start) : round(10 * one.end)] = 1
    return active


def regroup(heard: list[Heard], count: int | None) -> list[Heard]:
    """Part voices that share a place, and join places that share a voice; further than is sure, to reach `count`."""
    while heard and (parted := _part_one(heard, is_forced=False)):
        heard = parted
    while heard and (joined := _join_two(heard, is_forced=False)) and len(_by_speaker(heard)) != count:
        heard = joined
    while count and len(_by_speaker(heard)) > count and (joined := _join_two(heard, is_forced=True)):
        heard = joined
    while heard and count and len(_by_speaker(heard)) < count and (parted := _part_one(heard, is_forced=True)):
        heard = parted
    return heard


def _part_one(heard: list[Heard], is_forced: bool) -> list[Heard] | None:
    options = []
    for speaker, windows in _windows_by_speaker(heard, only_alone=not is_forced).items():
        _, vectors, pitches = windows.take(thinning(len(windows.times)))
        labels = partition(vectors, 2) if len(vectors) > 1 else np.zeros(0, int)
        if np.bincount(labels, minlength=2).min() >= max(1 if is_forced else MIN_WINDOWS, 0.1 * len(vectors)):
            centres = centres_of(vectors, labels)
            voiced = [pitches[(labels == label) & ~np.isnan(pitches)] for label in (0, 1)]
            fewest = min(map(len, voiced))
            apart = abs(np.median(voiced[0]) - np.median(voiced[1])) if fewest else 0.0
            is_other_pitch = apart > max(OTHER_PITCH, PITCH_DOUBT / max(fewest, 1) ** 0.5)
            if is_forced or (centres[0] @ centres[1] < OTHER_VOICE and is_other_pitch):
                options.append((float(centres[0] @ centres[1] - is_other_pitch), speaker, centres))
    if not options:
        return None
    _, speaker, centres = min(options, key=lambda option: option[0])
    result = [one for one in heard if one.speaker != speaker]
    for one in _by_speaker(heard)[speaker]:
        assert one.windows is not None
        times = one.start + one.windows.times
        for label, start, end in cut_by_voice(one.start, one.end, one.windows, centres):
            inside = one.windows._replace(times=times - start).take((start <= times) & (times <= end))
            result.append(Heard(f"{speaker}.{label}", start, end, inside))
    return result if len(_by_speaker(result)) > len(_by_speaker(heard)) else None


def _join_two(heard: list[Heard], is_forced: bool) -> list[Heard] | None:
    centres, active = voices_of(heard), _activity(heard)

    def likeness(pair: tuple[str, str]) -> float:
        first, second = (active[speaker] for speaker in pair)
        is_shared = (first & second).sum() > MAX_SHARED * min(first.sum(), second.sum())
        return float(centres[pair[0]] @ centres[pair[1]] - 0.1 * is_shared)

    best = max(combinations(centres, 2), key=likeness, default=None)
    if best is None or (likeness(best) < SAME_VOICE and not is_forced):
        return None
    return [replace(one, speaker=best[0]) if one.speaker == best[1] else one for one in heard]
