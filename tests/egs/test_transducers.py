"""The training recipes, on tones in each corpus's layout."""

import json
import sys

import numpy as np
import soundfile

from gss.io.data import read_data
from tests.support.scenes import ROOT, recipe, shell
from tsasr.train.config import read_config


def test_librispeech_from_corpus_to_table(tones, tmp_path):
    for part, source in {"train": "train", "test-clean": "test"}.items():
        (chapter := tmp_path / "the corpus" / part / "1" / "2").mkdir(parents=True)
        lines = (tones / source / "text").read_text().splitlines()
        (chapter / "1-2.trans.txt").write_text("".join(f"1-2-{line.upper()}\n" for line in lines))
        for path in (tones / source).glob("*.wav"):
            soundfile.write(chapter / f"1-2-{path.stem.upper()}.flac", *soundfile.read(path))
    parts = "--train-parts", "train", "--valid-part", "test-clean", "--test-parts", "test-clean"
    options = (
        "--train-config",
        tones / "train.toml",
        "--set",
        "model.predictor_dim=32 model.joiner_dim=32",
        "--onnx=false",
    )
    printed = recipe(
        ROOT / "egs" / "librispeech", "--corpus", "the corpus", "--work", "my work", *parts, *options, cwd=tmp_path
    )

    work = tmp_path / "my work"
    for mode in ("full", "streaming"):
        assert (
            json.loads((work / "decode" / f"model_{mode}_test-clean" / "score.json").read_text())["total"]["rate"] < 10
        )
    assert "3.7" in printed and "Training" in printed and "50th percentile" in printed
    assert "steps/train.sh" in (work / "RESULTS.md").read_text()


def test_digit_strings_keep_the_splits_apart(tmp_path):
    for digit in range(10):
        for take, level in {0: 0.1, 5: 0.2, 10: 0.4}.items():
            soundfile.write(tmp_path / f"{digit}_someone_{take}.wav", np.full(800, level), 8000)
    assert shell(sys.executable, ROOT / "local" / "fsdd" / "prepare.py", tmp_path, tmp_path / "data").returncode == 0
    for part, level in {"test": 0.1, "dev": 0.2, "train": 0.4}.items():
        data = read_data(tmp_path / "data" / part)
        assert [word for segment in data.segments for word in segment.text.split()].count("seven") == 11
        for segment in data.segments:
            samples = soundfile.read(data.recordings[segment.recording].paths[0])[0]
            assert (np.abs(samples - level) < 0.01).sum() == 800 * len(segment.text.split())


def test_every_config_is_valid():
    configs = {f"{path.parts[-3]}/{path.stem}": read_config(path) for path in ROOT.glob("egs/*/conf/*.toml")}
    sizes = {name: config.model.size for name, config in configs.items() if name != "extractor/train"}
    assert [name for name in sorted(sizes) if sizes[name] == "M"] == [
        "ami/train",
        "assistant/librispeech",
        "librispeech/train",
    ]
