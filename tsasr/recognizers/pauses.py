"""Finding pauses, and speech, by level alone."""

import numpy as np

from tsasr.recognizers.base import RATE, Word

FRAME = RATE // 100
PAUSE_FRAMES = 30
STOP_FRAMES = 8  # of quiet that can lie within a word
END_FRAMES = 50  # of quiet that end a phrase
MIN_GAP_FRAMES = 70  # without a word, before we suspect that some were missed
WORD_MARGIN_FRAMES = 12  # by which a word's sound can outlast its times
MIN_SPEECH_FRAMES = 20


def _levels(samples: np.ndarray) -> np.ndarray:
    emphasised = np.diff(samples)  # lifts fricatives above hum
    return np.asarray(np.abs(emphasised[: len(emphasised) // FRAME * FRAME]).reshape(-1, FRAME).mean(1))


def quietest(samples: np.ndarray) -> int:
    """The middle of the quietest 0.3 s."""
    return int(np.convolve(_levels(samples), np.hanning(PAUSE_FRAMES), "valid").argmin() + PAUSE_FRAMES // 2) * FRAME


def bursts(samples: np.ndarray) -> list[tuple[int, int]]:
    """The stretches within 26 dB of the loud parts and 10 dB above the quiet ones, joined over the briefest gaps."""
    if not len(levels := _levels(samples)):
        return []
    quiet, loud = np.percentile(levels, [5, 95])
    frames = np.flatnonzero(levels >= min(max(loud / 20, 3 * quiet), loud))
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > STOP_FRAMES) + 1)
    return [(int(run[0]) * FRAME, int(run[-1] + 1) * FRAME) for run in runs]


def speech_span(samples: np.ndarray) -> tuple[int, int]:
    found = bursts(samples)
    return (found[0][0], found[-1][1]) if found else (0, len(samples))


def ends_in_pause(samples: np.ndarray) -> bool:
    """Whether the last half second is 16 dB below the speech before it."""
    levels = np.convolve(_levels(samples), np.ones(5) / 5, "same")
    before, last = levels[:-END_FRAMES], levels[-END_FRAMES:]
    return bool((before > 6 * last.max() + 2**-15).sum() >= MIN_SPEECH_FRAMES // 2)


def sound_seconds(samples: np.ndarray) -> float:
    """How long the audio is 4 dB above its quiet parts, and above the last bits of a 16-bit sample."""
    if len(samples) < 4 * FRAME:
        return 0.0
    levels = np.convolve(_levels(samples), np.ones(3) / 3, "valid")
    return float((levels > max(1.6 * np.percentile(levels, 5), 2**-15)).sum() * FRAME / RATE)


def unexplained(samples: np.ndarray, words: list[Word]) -> list[tuple[int, int]]:
    """Stretches with no words that sound like speech: 12 dB above their own floor, and within 20 dB of the loudest."""
    levels = _levels(samples)
    times = [round(time * RATE / FRAME) for word in words for time in (word.start, word.end)]
    starts = [0, *(end + WORD_MARGIN_FRAMES for end in times[1::2])]
    stops = [*(min(start - WORD_MARGIN_FRAMES, len(levels)) for start in times[::2]), len(levels)]
    found = []
    for start, stop in zip(starts, stops, strict=True):
        if stop - start >= MIN_GAP_FRAMES:
            threshold = max(4 * np.percentile(levels[start:stop], 10), np.percentile(levels, 95) / 10)
            if (levels[start:stop] > threshold).sum() >= MIN_SPEECH_FRAMES:
                found.append((start * FRAME, stop * FRAME))
    return found
