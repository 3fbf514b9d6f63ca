import errno
import os
import pstats
import resource
import subprocess
import time
from pathlib import Path

import lhotse
import numpy as np
import pytest
import soundfile

from gss.cli import main
from tests.support.scenes import TURNS, Scene, assert_same_audio, flacs, installed, invoke, refusal, rttm, shell


def command(room, out="out", audio="room.wav"):
    return "enhance", "recording", room / audio, room / "room.rttm", room / out


def times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.flac")}


def test_writes_one_file_per_turn(room, scene):
    result = invoke(main, *command(room), "--profiler-output", room / "profile")
    names = [f"room-{who}-{100 * a:06.0f}_{100 * b:06.0f}.flac" for who, a, b in TURNS]
    assert sorted(os.listdir(room / "out" / "room")) == sorted(names)
    assert scene.gain([flacs(room / "out")[name] for name in names]) > 6
    assert not result.output
    assert pstats.Stats(str(room / "profile")).total_calls


def test_does_not_import_torch(room):
    result = shell(installed("gss"), *command(room), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    assert "numpy" in result.stderr and "torch" not in result.stderr


def test_batching_options_and_split_files_change_nothing(room):
    invoke(main, *command(room))
    batching = "--max-batch-duration 5 --max-batch-cuts 1 --num-buckets 9 --num-workers 3".split()
    invoke(main, *command(room, "batched"), *batching)
    assert_same_audio(room / "out", room / "batched")
    samples = soundfile.read(room / "room.wav", dtype="int16")[0]
    for name, columns in (("a.wav", [0, 1]), ("b.flac", [2]), ("c.wav", [3, 0])):
        soundfile.write(room / name, samples[:, columns], 16000)
    files = [room / name for name in ("a.wav", "b.flac", "c.wav", "room.rttm", "parts")]
    invoke(main, "enhance", "recording", *files, "--channels", "0-3")
    assert_same_audio(room / "out", room / "parts")


def test_short_touching_and_late_turns(room):
    turns = [*TURNS, ("A", 3.5, 4.0), ("A", 5.6, 5.63), ("B", 9.6, 10.4), ("A", 11, 12), ("B", 1, 1), TURNS[0]]
    (room / "room.rttm").write_text(rttm(turns))
    warnings = invoke(main, *command(room)).stderr.splitlines()
    clips = flacs(room / "out")
    assert len(clips) == 7 and len(warnings) == 2
    assert len(clips["room-A-000560_000563.flac"]) == 480 and clips["room-A-000560_000563.flac"].any()
    assert len(clips["room-B-000960_001040.flac"]) == 6400


def test_names_stay_in_the_folder_and_whole_in_the_manifest(room):
    names = ["spk-1", "Zoë", "../../up", "..%2F..%2Fup"]
    (room / "room.rttm").write_text(rttm([(name, 1, 3) for name in names], ".."))
    for _ in range(2):
        invoke(main, *command(room), "-o", room / "cuts.jsonl.gz")
        cuts = lhotse.load_manifest(room / "cuts.jsonl.gz")
        lhotse.validate(cuts, read_data=True)
        assert sorted(cut.supervisions[0].speaker for cut in cuts) == sorted(names)
    assert len(flacs(room / "out")) == len(list(room.rglob("*.flac"))) == 4


def test_rerun_redoes_only_what_is_missing_or_stale(room):
    invoke(main, *command(room))
    invoke(main, *command(room, "fresh"))
    first = times(room / "out")
    lost, broken, *kept = first
    lost.unlink()
    broken.write_bytes(b"")
    invoke(main, *command(room))
    assert_same_audio(room / "out", room / "fresh")
    assert all(times(room / "out")[path] == first[path] for path in kept)
    for options in (["--no-wpe"], ["--no-wpe", "--force-overwrite"], ["--no-wpe", "-c", "0,1"]):
        before = times(room / "out")
        invoke(main, *command(room), *options)
        assert all(time != before[path] for path, time in times(room / "out").items())


def test_keeps_another_programs_file_unless_forced(room):
    path = room / "out" / "room" / "room-A-000050_000350.flac"
    path.parent.mkdir(parents=True)
    soundfile.write(path, np.zeros(100), 16000)
    assert "--force-overwrite" in invoke(main, *command(room)).stderr
    assert soundfile.info(path).frames == 100
    invoke(main, *command(room), "--force-overwrite")
    assert soundfile.info(path).frames == 48000


def test_killed_run_resumes_to_the_same_samples(tmp_path):
    Scene([("AB"[i % 2], 4 * i, 4 * i + 5) for i in range(70)], seconds=290, rate=8000).save(tmp_path)
    process = subprocess.Popen([installed("gss"), *command(tmp_path)])
    while process.poll() is None and not any(tmp_path.rglob("*.flac")):
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert 0 < len(flacs(tmp_path / "out")) < 70
    invoke(main, *command(tmp_path))
    invoke(main, *command(tmp_path, "whole"))
    assert_same_audio(tmp_path / "out", tmp_path / "whole")


def test_failed_write_is_one_error_and_leaves_no_part_file(room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result = shell(
        installed("gss"), *command(room), preexec_fn=limit, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert result.returncode == 1 and result.stderr.endswith(".flac: File too large\n")
    assert len(result.stderr.splitlines()) == 1 and not os.listdir(room / "out" / "room")


def test_full_disk_keeps_the_earlier_files(room, monkeypatch):
    def fill(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    invoke(main, *command(room))
    before = times(room / "out")
    monkeypatch.setattr(Path, "write_bytes", fill)
    assert "No space left" in refusal(main, *command(room), "--force-overwrite")
    assert times(room / "out") == before and len(os.listdir(room / "out" / "room")) == 4


@pytest.mark.parametrize(
    ("audio", "more_rttm", "options", "expected"),
    [
        ("none.wav", "", [], "none.wav: no such file"),
        ("room.rttm", "", [], "room.rttm: cannot be read as audio"),
        ("mono.wav", "", [], "mono.wav: has one channel"),
        ("room.wav", "", ["-c", "1"], "at least two"),
        ("room.wav", "", ["-c", "0,4"], "no channel 4"),
        ("room.wav", "", ["--recording-id", "hall"], "recording hall; it has room"),
        ("room.wav", "", ["-i", "0"], "--bss-iterations is 0"),
        ("room.wav", "SPEAKER room 1 9.0", [], "room.rttm:5: expected"),
        ("room.wav", rttm([(f"s{i}", 1, 2) for i in range(40)]), [], "the limit is 32"),
    ],
)
def test_bad_input_is_refused_before_any_work(room, audio, more_rttm, options, expected):
    soundfile.write(room / "mono.wav", np.zeros(160_000), 16000)
    (room / "room.rttm").write_text(rttm(TURNS) + more_rttm)
    assert expected in refusal(main, *command(room, audio=audio), *options)
    assert not (room / "out").exists()


def test_says_when_it_assumes_the_recording(room):
    (room / "room.rttm").write_text(rttm(TURNS, "hall"))
    assert "its only recording, hall" in invoke(main, *command(room)).stderr
    assert len(flacs(room / "out" / "hall")) == 4


def test_an_output_never_replaces_an_input(room):
    assert "would be lost" in refusal(main, *command(room), "-o", room / "room.rttm")
