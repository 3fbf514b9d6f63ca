"""Small array recordings with known sources, and ways to run the commands on them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
from click.testing import CliRunner
from fast_bss_eval.numpy import sdr
from scipy.signal import lfilter, oaconvolve

from gss.io.records import Segment
from tsasr.score.der import recording_units

ROOT = Path(__file__).parents[2]
SCHEDULER = os.environ.get("TEST_SCHEDULER")  # set by tests/cluster.sh
TURNS = (("A", 0.5, 3.5), ("B", 2.5, 5.5), ("A", 6.0, 8.5), ("B", 7.0, 9.5))


class Scene:
    """Speakers that are sparse in time and frequency, as speech is, in a room with a little echo and noise."""

    def __init__(self, turns=TURNS, seconds=10, rate=16000, channels=4, seed=0):
        rng = np.random.default_rng(seed)
        self.turns, self.rate, length = turns, rate, round(seconds * rate)
        self.dry = {speaker: np.zeros(length) for speaker, _, _ in turns}
        for speaker, start, end in turns:
            stretch = self.dry[speaker][round(start * rate) : round(end * rate)]
            for syllable in np.array_split(stretch, max(round(8 * (end - start)), 1)):
                formant = [1, -1.94 * np.cos(2 * np.pi * rng.uniform(200, 3500) / rate), 0.94]
                sound = lfilter([1], formant, rng.standard_normal(len(syllable)))
                syllable[:] = sound / sound.std() * np.hanning(len(syllable))
        self.samples = 0.02 * rng.standard_normal((channels, length))
        for dry in self.dry.values():
            tail = np.exp(-np.arange(rate // 5) / (0.04 * rate)) * 3 / np.sqrt(rate)
            response = tail * rng.standard_normal((channels, len(tail)))
            response[range(channels), rng.integers(0, rate // 1000, channels)] = 1
            self.samples += oaconvolve(dry[None], response, axes=1)[:, :length]
        self.samples = (self.samples / (2 * np.abs(self.samples).max())).astype(np.float32)

    def cut(self, signal, turn):
        return signal[round(turn[1] * self.rate) : round(turn[2] * self.rate)]

    def sdr(self, clips):
        pairs = [(self.cut(self.dry[turn[0]], turn), clip) for turn, clip in zip(self.turns, clips, strict=True)]
        return np.mean([sdr(dry[None], clip[None].astype(float), filter_length=self.rate // 32) for dry, clip in pairs])

    def gain(self, clips):
        """In dB over the first microphone."""
        return self.sdr(clips) - self.sdr([self.cut(self.samples[0], turn) for turn in self.turns])

    def save(self, folder, name="room"):
        soundfile.write(folder / f"{name}.wav", self.samples.T, self.rate)
        (folder / f"{name}.rttm").write_text(rttm(self.turns, name))


def rttm(turns, name="room"):
    return "".join(f"SPEAKER {name} 1 {a:.3f} {b - a:.3f} <NA> <NA> {who} <NA> <NA>\n" for who, a, b in turns)


def complex_noise(seed, *shape):
    rng = np.random.default_rng(seed)
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def flacs(folder):
    """Every file's samples by name, links left out."""
    paths = sorted(path for path in Path(folder).rglob("*.flac") if not path.is_symlink())
    return {path.name: soundfile.read(path, dtype="int16")[0] for path in paths}


def assert_same_audio(first, second):
    ours, theirs = flacs(first), flacs(second)
    assert ours and ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


def invoke(main, *arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def refusal(main, *arguments):
    """The one line of error that a command must end with."""
    (line,) = invoke(main, *arguments, code=1).output.splitlines()
    assert line.startswith(f"{main.name}: error: ")
    return line


def installed(name):
    return Path(sys.executable).with_name(name)


def shell(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)


def recipe(folder, *words, **options):
    """What a recipe prints, run in this environment rather than one of its own."""
    result = shell(folder / "run.sh", "--stage", 1, *words, env=os.environ | {"TSASR_VENV": sys.prefix}, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def der(true, found):
    """In percent, of two lists of (speaker, start, end)."""
    (unit,) = recording_units(*([Segment("r", *turn) for turn in turns] for turns in (true, found)), 0)
    return unit.counts.rate
