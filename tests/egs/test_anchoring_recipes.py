"""The assistant's and the extractor's recipes, on tones."""

import json
import sys

import numpy as np
import pytest
import soundfile

from gss.io.data import read_data
from tests.support.scenes import ROOT, recipe, shell
from tests.support.talkers import NOTES, RATE, save_talkers, say
from tests.support.tones import CONFIG
from tsasr.data.anchors import read_anchors
from tsasr.methods.extractor import Extractor


@pytest.mark.slow
def test_the_assistant_from_own_data_to_tables(tmp_path):
    for seed, (part, count) in enumerate({"train": 150, "dev": 6, "test": 12}.items()):
        save_talkers(tmp_path / "my data" / part, count, seed)
    (tmp_path / "a.toml").write_text(CONFIG.replace("ctc = true", "ctc = true\nmodes = ['streaming']"))
    mixed = "training.epochs=8 training.batch_seconds=5 training.optimizer=muon mixing.overlap=0.2 mixing.colour=0"
    options = "--train-config", "a.toml", "--mixed-set", mixed, "--ablations=false"
    command = ROOT / "egs" / "assistant", "--source", "own", "--corpus", "my data", "--work", "my work", *options
    assert "Full method" in recipe(*command, "--onnx=false", cwd=tmp_path)
    plain, full = (
        json.loads((tmp_path / "my work" / "decode" / f"{name}_mixed" / "score.json").read_text())["total"]["rate"]
        for name in ("plain", "model")
    )
    assert full < 0.5 * plain and "100%,0dB" in (tmp_path / "my work" / "RESULTS.md").read_text()


def test_commands_follow_the_wake_word_and_speakers_keep_to_one_part(tmp_path):
    rng = np.random.default_rng(0)
    for word in ("go", "yes", "Stop"):
        (tmp_path / word).mkdir()
        for speaker in range(40):
            soundfile.write(tmp_path / word / f"{speaker:08x}_nohash_0.wav", say("ann", ["do", "re"], rng)[0], RATE)
    result = shell(sys.executable, ROOT / "local" / "speech_commands" / "prepare.py", tmp_path, tmp_path / "data")
    assert result.returncode == 0, result.stderr
    parts = [read_data(tmp_path / "data" / part).segments for part in ("train", "dev", "test")]
    assert sum(len({segment.speaker for segment in part}) for part in parts) == 40
    anchors = read_anchors(tmp_path / "data" / "test" / "utt2anchor")
    assert all(own.text.split().count("go") == 1 and own.text.startswith("go ") for own in parts[2])
    assert all(anchors[own.id].span[1] < 0.7 * own.duration for own in parts[2])


def test_the_extractor_from_folders_to_weights(tmp_path):
    rng = np.random.default_rng(0)
    for talker in NOTES:
        (folder := tmp_path / "the corpus" / "part" / talker).mkdir(parents=True)
        soundfile.write(folder / "one.flac", say(talker, ["do", "re", "mi"] * 8, rng)[0], RATE)
    small = "extractor.dim=16 extractor.layers=2 extractor.channels=2 training.batch_seconds=12"
    options = "--parts", "part", "--set", f"{small} training.epochs=2 training.steps=9 training.learning_rate=0.02"
    recipe(ROOT / "egs" / "extractor", "--corpus", "the corpus", "--work", "my work", *options, cwd=tmp_path)
    lines = (tmp_path / "my work" / "model.log" / "train.1.log").read_text().split("Epoch ")[1:]
    before, after = (float(line.split(" who ")[1].split()[0]) for line in lines)
    assert after < before and Extractor.load(tmp_path / "my work" / "model").config.dim == 16
