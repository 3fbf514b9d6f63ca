"""The command lines of icefall's AMI recipe and ESPnet's CHiME recipes, on manifests from Lhotse's own tools."""

import sys

import lhotse
import numpy as np
import pytest
import soundfile
from lhotse.bin.modes import cli as lhotse_cli

from gss.cli import main
from tests.support import strict_cupy
from tests.support.scenes import Scene, assert_same_audio, flacs, invoke, refusal, rttm

ICEFALL = """--bss-iterations 10 --context-duration 15.0 --use-garbage-class --channels 0,1,2,3
    --min-segment-length 0.05 --max-segment-length 30.0 --max-batch-duration 45.0 --num-buckets 3
    --num-workers 2""".split()
ESPNET = """--bss-iterations 20 --context-duration 15.0 --use-garbage-class --min-segment-length 0.0
    --max-segment-length 200 --max-batch-duration 90 --max-batch-cuts 1 --num-buckets 4 --num-workers 4
    --force-overwrite --duration-tolerance 3.0""".split()
TURNS = [(f"P-{i % 3}", round(0.57 + 9.137 * i, 3), round(12.01 + 9.137 * i, 3)) for i in range(14)] + [("X", 130, 190)]


def prepare(folder, channels_of, shortfall):
    scene = Scene(TURNS, seconds=192, rate=8000)
    sources = []
    for channel, samples in enumerate(scene.samples):
        path = folder / f"S-1.CH{channel}.wav"
        soundfile.write(path, samples[: len(samples) - round(channel * shortfall / 3 * 8000)], 8000)
        sources.append(lhotse.AudioSource("file", [channel], str(path)))
    lhotse.RecordingSet([lhotse.Recording("S-1", sources, 8000, 192 * 8000, 192)]).to_file(folder / "r.jsonl.gz")
    supervisions = [
        lhotse.SupervisionSegment(f"u{i}", "S-1", a, round(b - a, 3), channels_of(i), f"text {i}", "English", who)
        for i, (who, a, b) in enumerate(TURNS)
    ]
    lhotse.SupervisionSet(supervisions).to_file(folder / "s.jsonl.gz")
    cuts, segments = folder / "cuts.jsonl.gz", folder / "segments.jsonl.gz"
    invoke(lhotse_cli, "cut", "simple", "--force-eager", "-r", folder / "r.jsonl.gz", "-s", folder / "s.jsonl.gz", cuts)
    invoke(lhotse_cli, "cut", "trim-to-supervisions", "--discard-overlapping", cuts, segments)
    return scene, supervisions, cuts, segments


@pytest.mark.parametrize(
    ("line", "channels_of", "shortfall"),
    [(ICEFALL, lambda i: [0, 1, 2, 3], 0.01), (ESPNET, lambda i: [c for c in range(4) if c != i % 4], 1.5)],
    ids=["icefall", "espnet"],
)
def test_recipe_lines(tmp_path, monkeypatch, line, channels_of, shortfall):
    scene, supervisions, cuts, segments = prepare(tmp_path, channels_of, shortfall)
    module, windows = sys.modules["gss.enhance"], []
    separate = module.separate_window
    monkeypatch.setattr(module, "separate_window", lambda *args: windows.append(args[2]) or separate(*args))
    invoke(main, "enhance", "cuts", cuts, segments, tmp_path / "one", *line, "-o", tmp_path / "out.jsonl.gz")
    alone = list(windows)

    invoke(main, "utils", "split", 4, segments, tmp_path / "split")
    for job in range(1, 5):
        part = tmp_path / "split" / f"segments.{job}.jsonl.gz"
        assert len(lhotse.load_manifest(part))
        invoke(main, "enhance", "cuts", cuts, part, tmp_path / "four", *line)
    assert windows == alone + alone
    assert_same_audio(tmp_path / "one", tmp_path / "four")
    assert len(flacs(tmp_path / "one")) == len(TURNS)

    def found(item, speaker, to_int):
        name = f"S-1-{speaker}-{to_int(100 * item.start):06d}_{to_int(100 * item.end):06d}.flac"
        samples, rate = soundfile.read(tmp_path / "four" / "S-1" / name)
        assert abs(len(samples) / rate - item.duration) < 1e-3
        return samples

    assert scene.gain([found(supervision, supervision.speaker, int) for supervision in supervisions]) > 5
    for cut in lhotse.load_manifest(segments):
        np.testing.assert_array_equal(*(found(cut, cut.supervisions[0].speaker, f) for f in (round, int)))
    enhanced = lhotse.load_manifest(tmp_path / "out.jsonl.gz")
    lhotse.validate(enhanced, read_data=True)
    kept = {(s.id, s.text, s.speaker, s.language) for cut in enhanced for s in cut.supervisions}
    assert kept == {(s.id, s.text, s.speaker, s.language) for s in supervisions}


def test_channels_of_different_length_need_the_tolerance(tmp_path):
    _, _, cuts, segments = prepare(tmp_path, lambda i: [0, 1, 2, 3], 1.5)
    assert "CH3.wav: is 1.50 s shorter" in refusal(main, "enhance", "cuts", cuts, segments, tmp_path / "out")
    assert "is not one segment" in refusal(main, "enhance", "cuts", cuts, cuts, tmp_path / "out")


def test_kaldi_directory_and_more_jobs_than_windows(room):
    (room / "wav.scp").write_text("room room.wav\n")
    (room / "segments").write_text("a room 0.5 3.5\nb room 2.5 5.5\nc room 6 8.5\nd room 7 9.5\n")
    (room / "utt2spk").write_text("a A\nb B\nc A\nd B\n")
    invoke(main, "utils", "split", 2, room, room / "split")
    for job in (1, 2):
        invoke(main, "enhance", "cuts", room, room / "split" / f"cuts.{job}.jsonl.gz", room / "cuts")
    invoke(main, "enhance", "recording", room / "room.wav", room / "room.rttm", room / "plain")
    assert_same_audio(room / "cuts", room / "plain")


def test_a_segments_own_channels_are_all_that_it_hears(room):
    recording = lhotse.Recording.from_file(room / "room.wav")
    turns = [lhotse.SupervisionSegment("a", "room", 0.5, 3, [1, 3], speaker="A")]
    cuts = lhotse.CutSet.from_manifests(lhotse.RecordingSet([recording]), lhotse.SupervisionSet(turns))
    cuts.to_file(room / "c.jsonl")
    cuts.trim_to_supervisions(keep_overlapping=False).to_file(room / "s.jsonl")
    invoke(main, "enhance", "cuts", room / "c.jsonl", room / "s.jsonl", room / "own")
    invoke(main, "enhance", "cuts", room / "c.jsonl", room / "s.jsonl", room / "asked", "-c", "1,3")
    assert_same_audio(room / "own", room / "asked")


def test_rttm_to_supervisions(tmp_path):
    (tmp_path / "a.rttm").write_text(rttm([("A", 1, 2.5)], "a"))
    (tmp_path / "b.RTTM").write_text(rttm([("B", 3, 4), ("B", 5, 5)], "b"))
    invoke(main, "utils", "rttm-to-supervisions", "--channels", 3, tmp_path, tmp_path / "s.jsonl.gz")
    read = [
        (s.recording_id, s.speaker, s.start, s.end, s.channel) for s in lhotse.load_manifest(tmp_path / "s.jsonl.gz")
    ]
    assert read == [("a", "A", 1, 2.5, [0, 1, 2]), ("b", "B", 3, 4, [0, 1, 2])]


def test_gpu_check(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    invoke(main, "utils", "gpu_check", 4, "run.pl")
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy.make())
    invoke(main, "utils", "gpu_check", 4, "queue.pl", "--gpu", "1", "--mem", "4G")
    assert "4 jobs would share 1 GPU" in refusal(main, "utils", "gpu_check", 4, "run.pl")
