"""A test set for anchored recognition: each utterance with another talker, at set shifts and ratios."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gss.command import progress
from gss.errors import InputError
from gss.io.audio import write_flac
from gss.io.files import StrPath
from gss.io.kaldi import write_table
from tsasr.data.directory import new_folder
from tsasr.recognizers.base import RATE
from tsasr.recognizers.batching import Clip
from tsasr.train.anchored import Talkers, anchor_of, audio_of
from tsasr.train.augment import at_level, rms
from tsasr.train.config import TrainingConfig
from tsasr.train.examples import Example, read_examples

PEAK = 0.99


def simulate_mixtures(
    data: StrPath, out: StrPath, shifts: Sequence[int], ratios: Sequence[int], seed: int = 0, force: bool = False
) -> None:
    """Write a Kaldi directory with utt2anchor, and with each mixture's shift and ratio in utt2group.

    A shift is where the other talker starts, in percent of the target's speech after its anchor. One below 0 is the
    percentage of the other's speech that comes before the target. Each utterance gets every shift, and the ratios, in
    dB, take turns. With no shifts, each utterance stays alone.
    """
    examples, final = read_examples(Path(data), TrainingConfig(longest=120), 0.5), Path(out).resolve()
    talkers, rng = Talkers(examples), np.random.default_rng(seed)
    if not ratios:
        raise InputError("mixtures need a ratio")
    tables: dict[str, dict[str, str]] = {name: {} for name in ("wav.scp", "text", "utt2spk", "utt2anchor", "utt2group")}
    with new_folder(out, [data], force) as draft, progress("mixing", len(examples)) as advance:
        for number, example in enumerate(examples):
            segment, clip, anchor = example.segment, audio_of(example), anchor_of(example)
            target, after = clip.read(0, clip.length), 0 if isinstance(anchor, Clip) else anchor[1]
            if isinstance(anchor, Clip):
                write_flac(draft / "audio" / f"{number}.flac", anchor.read(0, anchor.length), RATE)
            for place, shift in enumerate([*dict.fromkeys(shifts)] or (None,)):
                mixture, delay, key, group = target, 0, segment.id, "alone"
                if shift is not None:
                    ratio = ratios[(number + place) % len(ratios)]
                    other = _speech(talkers.turn(talkers.other(segment.speaker, rng), rng))
                    mixture, delay = _add(target, at_level(other, rms(target) * 10 ** (-ratio / 20)), shift, after)
                    key, group = f"{key}-shift{shift}", f"{shift}%,{ratio}dB"
                name = f"{number}_{place}.flac"
                write_flac(draft / "audio" / name, mixture / max(np.abs(mixture).max() / PEAK, 1), RATE)
                where = f"{final}/audio/{number}.flac"
                if not isinstance(anchor, Clip):
                    where = " ".join(f"{(delay + sample) / RATE:.4f}" for sample in anchor)
                values = f"{final}/audio/{name}", segment.text, segment.speaker, where, group
                for table, value in zip(tables.values(), values, strict=True):
                    table[key] = value or ""
            advance(1)
        for file, table in tables.items():
            write_table(draft / file, table)


def _speech(example: Example) -> np.ndarray:
    """Without its anchor, since the other talker does not say the wake word."""
    clip, anchor = audio_of(example), anchor_of(example)
    return clip.read(0 if isinstance(anchor, Clip) else min(anchor[1], clip.length // 2), clip.length)


def _add(target: np.ndarray, other: np.ndarray, shift: int, after: int) -> tuple[np.ndarray, int]:
    """The mixture, and the sample at which the target starts in it."""
    start = after + (len(target) - after) * shift // 100 if shift >= 0 else len(other) * shift // 100
    delay, start = max(-start, 0), max(start, 0)
    mixture = np.pad(target, (delay, max(start + len(other) - delay - len(target), 0)))
    mixture[start : start + len(other)] += other
    return mixture, delay
