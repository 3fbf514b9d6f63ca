import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from gss.cli import main
from gss.devices import align
from gss.diarize import diarize
from gss.diarize.activity import stretches
from gss.diarize.places import Places, speakers_of
from gss.io.rttm import read_rttm
from tests.support.scenes import Scene, der, invoke, refusal

TURNS = [("ABC"[n % 3], 1 + 5.0 * n, 7.5 + 5.0 * n) for n in range(14)]


@pytest.fixture(scope="module")
def long_scene():
    return Scene(TURNS, seconds=75)


def speakers(turns):
    return len({speaker for speaker, _, _ in turns})


def test_overlapping_speakers_keep_their_labels_across_blocks(long_scene):
    turns = diarize(long_scene.samples, 16000)
    assert speakers(turns) == 3 and der(TURNS, turns) < 5 and turns[0][0] == "spk1"
    assert speakers(diarize(long_scene.samples, 16000, 2)) == 2
    assert der(TURNS, diarize(1e-3 * soxr.resample(long_scene.samples.T, 16000, 44100).T, 44100, 3)) < 5


def test_obvious_answers():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(320_000) * (np.arange(320_000) // 80_000 % 2)  # a fan that is switched on and off
    fan = np.stack([lfilter(rng.standard_normal(30), 1, noise) for _ in range(4)]) + rng.standard_normal((4, 320_000))
    for samples in (np.zeros((4, 0)), np.zeros((4, 50_000)), fan[:, :100], fan[:, :80_000], fan):
        assert diarize(samples, 16000) == []
    alone = Scene([("A", 1, 4), ("A", 6, 9)])
    assert der(alone.turns, diarize(alone.samples, 16000)) < 8
    assert der(alone.turns, diarize(np.pad(alone.samples, ((0, 1), (0, 3_000_000))), 16000)) < 8


def test_a_coincident_pair_has_only_levels():
    scene = Scene([(who, start, end - 1.5) for who, start, end in TURNS[:6]], seconds=32)
    angles = {"A": 0.25, "B": 0.8, "C": 1.3}
    samples = sum(np.outer([np.cos(angles[who]), np.sin(angles[who])], dry) for who, dry in scene.dry.items())
    turns = diarize(samples + 0.01 * np.random.default_rng(0).standard_normal(samples.shape), 16000)
    assert speakers(turns) == 3 and der(scene.turns, turns) < 8


@pytest.mark.parametrize(("chunks", "count"), [(3, 1), (100, 2)])
def test_unlike_places_heard_together_are_one_talker_only_if_little_was_heard(chunks, count):
    sums = np.zeros((2, 100, 4))
    sums[0, :50, 1] = sums[1, 50:, 1] = 1  # vowels and hisses
    assert len(set(speakers_of(Places(sums, np.full(2, chunks)), np.array([[1, 0.6], [0.6, 1]]), None))) == count


@given(st.lists(st.sampled_from([0.0, 1.0]), max_size=40), st.integers(0, 5))
def test_stretches_cover_every_burst_and_no_long_pause(values, pause):
    covered = np.zeros(len(values), bool)
    for start, end in stretches(np.array(values), 1.0, 0.5, 0, 0, pause):
        covered[int(start) : int(end)] = True
        assert values[int(start)] and values[int(end) - 1]
        assert np.diff(np.flatnonzero(values[int(start) : int(end)])).max(initial=1) <= pause + 1
    assert covered[np.array(values) > 0].all()


def test_command(tmp_path, scene):
    soundfile.write(tmp_path / "my room.wav", scene.samples.T, 16000)
    words = "diarize", tmp_path / "my room.wav", "-o", tmp_path / "out.rttm"
    assert "only one channel" in refusal(main, *words, "--channels", 1) and not (tmp_path / "out.rttm").exists()
    invoke(main, *words)
    turns = read_rttm(tmp_path / "out.rttm")
    assert turns[0].recording == "my_room" and der(scene.turns, [(t.speaker, t.start, t.end) for t in turns]) < 8


@pytest.mark.parametrize(("offset", "ppm"), [(0, 0), (20_000, 0), (-37_123, 0), (5000, 60), (0, -20)])
def test_devices_are_brought_into_step(tmp_path, long_scene, offset, ppm):
    other = np.pad(long_scene.samples[2:].T, ((max(offset, 0), 0), (0, 0)))[max(-offset, 0) :]
    paths = tmp_path / "a.wav", tmp_path / "b.wav"
    soundfile.write(paths[0], long_scene.samples[:2].T, 16000)
    soundfile.write(paths[1], soxr.resample(other, 16000, 48000 * (1 + ppm / 1e6)), 48000)
    aligned = align(paths, tmp_path / "aligned")
    assert (aligned == paths) == (offset == ppm == 0)
    if aligned != paths:
        samples, lags = soundfile.read(aligned[1])[0][:, 0], []
        for start in (80_000, 1_100_000):
            true = long_scene.samples[2, start : start + 30_000]
            lags.append(np.correlate(samples[start - 50 : start + 30_050], true).argmax() - 50)
        assert abs(lags[0] - lags[1]) <= 1 and abs(lags[0]) < 20
        stamp = aligned[1].stat().st_mtime_ns
        assert align(paths, tmp_path / "aligned")[1].stat().st_mtime_ns == stamp
    invoke(main, "diarize", *paths, "-o", tmp_path / "out.rttm")
    assert der(TURNS, [(t.speaker, t.start, t.end) for t in read_rttm(tmp_path / "out.rttm")]) < 8


def test_files_of_different_meetings_are_refused(tmp_path, scene):
    hiss = 0.01 * np.random.default_rng(0).standard_normal(160_000)
    for name, samples in {"a": scene.samples[:2].T, "other": Scene(seed=1).samples[0], "unused": hiss}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 16000)
    words = "diarize", tmp_path / "a.wav", tmp_path / "unused.wav", tmp_path / "other.wav", "-o", tmp_path / "out.rttm"
    assert "other.wav: has no sound in common with" in refusal(main, *words)
    invoke(main, *words, "--channels", "0-2")
