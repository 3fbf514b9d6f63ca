import json
import shutil

import pytest
import soundfile

from tests.support.models import need_hub
from tests.support.scenes import ROOT, SCHEDULER, recipe


def demo(folder, *options, root=ROOT, work="a work folder"):
    return recipe(root / "egs" / "demo", "--work", work, *options, cwd=folder)


@pytest.fixture
def corpus(tmp_path, scene):
    for speaker in range(4):
        chapter = tmp_path / "speech" / str(speaker) / "7"
        chapter.mkdir(parents=True)
        soundfile.write(chapter / f"{speaker}-7-0.flac", scene.samples[speaker, 8000:56_000], 16000)
        (chapter / f"{speaker}-7.trans.txt").write_text(f"{speaker}-7-0 TO THE END\n")
    return tmp_path / "speech"


def test_demo_skips_only_what_is_unchanged(tmp_path, corpus, parakeet):
    options = "--speech", corpus, "--model", parakeet, "--nj", 2
    first, second = demo(tmp_path, *options), demo(tmp_path, *options)
    assert (first.count("done already"), second.count("done already")) == (0, 10)
    assert first.splitlines()[-3:] == second.splitlines()[-3:]
    assert [line.split("|")[4].strip() for line in first.splitlines()[-3:]] == ["12"] * 3
    (tmp_path / "a work folder" / "gss" / "cuts.jsonl.gz").unlink()
    assert demo(tmp_path, *options).count("done already") == 6
    assert "done already" not in demo(tmp_path, *options, "--seed", 1, "--stop-stage", 2)


@pytest.mark.slow
def test_gss_beats_one_microphone_on_spoken_words(tmp_path):
    need_hub()
    demo(tmp_path, "--seconds", 25, "--model", "openai/whisper-tiny")
    decoded = tmp_path / "a work folder" / "decode"
    mic, gss = (json.loads((decoded / name / "score.json").read_text())["total"]["rate"] for name in ("mic", "gss"))
    assert gss < mic / 2


@pytest.mark.scheduler
@pytest.mark.skipif(not SCHEDULER, reason="runs under tests/cluster.sh")
def test_only_cmd_sh_changes_for_a_cluster(tmp_path, corpus, parakeet):
    copy = tmp_path / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "work", "tests"))
    runner = f"run.py --scheduler {SCHEDULER} --mem 500M --time 0:10:00"
    (copy / "cmd.sh").write_text((ROOT / "cmd.sh").read_text().replace('="run.py"', f'="{runner}"'))
    options = "--speech", corpus, "--model", parakeet, "--nj", 2
    demo(tmp_path, *options, work="here")
    demo(tmp_path, *options, work="a cluster", root=copy)
    for system in ("mic", "wpe", "gss"):
        for name in ("text", "score.json"):
            here, there = (tmp_path / work / "decode" / system / name for work in ("here", "a cluster"))
            assert here.read_text() == there.read_text()
    assert f"through {runner}" in (tmp_path / "a cluster" / "RESULTS.md").read_text()
