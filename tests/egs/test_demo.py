import json
import os
import sys

import pytest
import soundfile

from tests.support.models import need_hub
from tests.support.scenes import ROOT, shell


def demo(folder, *options):
    words = "--stage", 1, "--work", "a work folder", *options
    result = shell(ROOT / "egs" / "demo" / "run.sh", *words, cwd=folder, env=os.environ | {"TSASR_VENV": sys.prefix})
    assert result.returncode == 0, result.stderr
    return result.stdout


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
    assert (first.count("done already"), second.count("done already")) == (0, 9)
    assert first.splitlines()[-3:] == second.splitlines()[-3:]
    assert [line.split("|")[4].strip() for line in first.splitlines()[-3:]] == ["12"] * 3
    (tmp_path / "a work folder" / "gss" / "cuts.jsonl.gz").unlink()
    assert demo(tmp_path, *options).count("done already") == 6
    assert "done already" not in demo(tmp_path, *options, "--seed", 1, "--stop-stage", 2)


def test_gss_beats_one_microphone_on_spoken_words(tmp_path):
    need_hub()
    demo(tmp_path, "--seconds", 25, "--model", "openai/whisper-tiny")
    decoded = tmp_path / "a work folder" / "decode"
    mic, gss = (json.loads((decoded / name / "score.json").read_text())["total"]["rate"] for name in ("mic", "gss"))
    assert gss < mic / 2
