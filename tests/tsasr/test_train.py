import re
import shutil
import subprocess
import time

import kaldiio
import numpy as np
import pytest
import soundfile
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gss import InputError
from tests.support.scenes import installed, invoke, refusal, shell
from tests.support.tones import RATE
from tsasr.cli import main
from tsasr.models.store import load_model, read_tensors
from tsasr.train.augment import Augmenter
from tsasr.train.config import AugmentConfig, read_config

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def arguments(tones, out, *changes, data=None):
    sets = [word for change in ("training.epochs=2", *changes) for word in ("--set", change)]
    return ["train", tones / "train.toml", data or tones / "test", "-o", out, "--device", "cpu", *sets]


def weights(folder):
    return load_model(folder).model.state_dict()


def test_the_model_is_the_average_of_its_last_epochs(tones):
    last = [read_tensors(path)[0] for path in (tones / "model" / "training").glob("epoch-*")]
    assert len(last) == 2
    torch.testing.assert_close(weights(tones / "model"), {key: (last[0][key] + last[1][key]) / 2 for key in last[0]})
    events = EventAccumulator(str(tones / "model" / "training" / "tensorboard")).Reload().Scalars("train/transducer")
    assert events[-1].value < events[0].value / 10


def test_a_killed_run_resumes_to_the_same_weights(tones, tmp_path):
    changes = "model.dropout=0.1", "augment.room=0.5", "augment.time_masks=1", "training.batch_seconds=1"
    invoke(main, *arguments(tones, tmp_path / "whole", *changes))
    command = arguments(tones, tmp_path / "killed", *changes, "training.checkpoint_seconds=0")
    with subprocess.Popen([installed("tsasr"), *command]) as process:
        while not (tmp_path / "killed" / "training" / "checkpoint.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert "has not finished" in refusal(main, "transcribe", tones / "test", "--model", tmp_path / "killed")
    assert "training.seed was 0" in refusal(main, *command, "--set", "training.seed=1")
    assert "Going on after step" in invoke(main, *command, "--workers", 1).stdout
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_two_processes_and_accumulation_train_as_one_does(tones, tmp_path):
    changes = "training.batch_seconds=2", "training.learning_rate=1e-3", "losses.distillation=0.1"
    one = invoke(main, *arguments(tones, tmp_path / "one", *changes)).stdout
    invoke(main, *arguments(tones, tmp_path / "parts", *changes, "training.device_seconds=0.5"))
    launch = installed("torchrun"), "--standalone", "--nproc-per-node", 2, "--no-python", installed("tsasr")
    two = shell(*launch, *arguments(tones, tmp_path / "two", *changes))
    assert "Loss: native; 2 x cpu" in two.stdout and "Loss: native; 1 x cpu" in one, two.stderr
    for other in ("two", "parts"):
        torch.testing.assert_close(weights(tmp_path / other), weights(tmp_path / "one"), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        (["model.predictor=lstm", "model.modes=['full']"], []),
        (["model.durations=[0,1,2]", "model.modes=['streaming']"], []),
        ([], ["--loss", "k2"]),
        pytest.param(["losses.distillation=0.1"], ["--device", "cuda"], marks=needs_gpu),
        pytest.param([], ["--device", "cuda", "--precision", "float16"], marks=needs_gpu),
    ],
)
def test_each_kind_of_model_learns(tones, tmp_path, changes, options):
    if "k2" in options:
        pytest.importorskip("k2")
    command = arguments(tones, tmp_path, "training.epochs=10", *changes, data=tones / "train")
    assert "validation: transducer 0." in invoke(main, *command, "--valid", tones / "test", *options).stdout
    for search in ("greedy", "beam"):
        printed = invoke(main, "transcribe", tones / "test", "--model", tmp_path, "--search", search).stdout
        assert len(set(printed.splitlines()) & set((tones / "test" / "text").read_text().splitlines())) >= 18


def test_stored_features_are_checked_and_a_bad_matrix_is_passed_over(tones, tmp_path):
    data = tmp_path / "data"
    invoke(main, "data", "export-kaldi", tones / "test", data, "--fbank", 80)
    matrices = {key: matrix.copy() for key, matrix in kaldiio.load_scp(str(data / "feats.scp")).items()}

    def command(name, change):
        kaldiio.save_ark(
            str(data / "own.ark"), {k: change(k, m) for k, m in matrices.items()}, scp=str(data / "feats.scp")
        )
        return arguments(tones, tmp_path / name, "training.features=feats.scp", data=data)

    def losses(*words):
        return np.array(re.findall(r"simple ([\d.]+)", invoke(main, *words).stdout), float)

    plain = losses(*command("plain", lambda key, m: m))
    np.testing.assert_allclose(losses(*command("kaldi", lambda key, m: m + np.log(2**30))), plain, rtol=1e-3)
    assert "is not the log mel" in refusal(main, *command("normalised", lambda key, m: m - m.mean(0)))
    result = invoke(
        main, *command("nan", lambda key, m: m * np.nan if key.endswith("u001") else m), "--precision", "bfloat16"
    )
    assert "1 of the" in result.stderr and all(value.isfinite().all() for value in weights(tmp_path / "nan").values())


def test_missing_characters_are_reported_before_training(tones, tmp_path):
    data = shutil.copytree(tones / "test", tmp_path / "data")
    text = (data / "text").read_text()
    (data / "text").write_text(text.replace("u001 ", "u001 é "), "utf-8")
    result = invoke(main, *arguments(tones, tmp_path / "more", data=data), "--init", tones / "model")
    assert re.search("1 of 20 utterances, first u001, .* lacks: 'é'", result.output.splitlines()[0])
    assert "transducer 0." in result.stdout.splitlines()[2]
    (data / "text").write_text(text.upper().replace("U0", "u0"))
    command = arguments(tones, tmp_path / "upper", data=data)
    assert "16 of 20" in refusal(main, *command, "--tokenizer", tones / "model" / "tokenizer.model")
    assert "another shape" in refusal(main, *command, "--init", tones / "model", "--set", "model.layers=1")
    assert "not an empty folder" in refusal(main, *arguments(tones, data))
    assert not (tmp_path / "upper").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\n\nDim = 8", r"toml:3: model.Dim: there is no such setting"),
        ("[training]\nepochs = 1.5", r"toml:2: training.epochs: 1.5 should be a valid integer"),
        ("[training]\nepochs = \n", r"toml.*: not TOML"),
        ("\n[model]\nheads = 5", r"toml:2: model: dim \(96\) must be"),
        ("[losses]\nctc = 1", "needs model.ctc"),
        ("[losses]\nother = 1", "there is no term other"),
        ("model = 3", "toml:1: model"),
    ],
)
def test_a_bad_config_is_refused_by_line(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_config(tmp_path / "a.toml")


def test_a_config_as_windows_saves_it(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbf[model]\r\n\r\nsize\t=\t"m"\r\n')
    assert read_config(tmp_path / "a.toml") == read_config("M") == read_config("tiny", ["model.size=M"])


def test_noise_and_rooms_come_from_their_folders(tmp_path):
    times, rng = np.arange(RATE) / RATE, np.random.default_rng(0)
    for name, samples in {
        "noises": np.sin(2 * np.pi * 1000 * times[:1600]),
        "rirs": np.eye(50)[[10, 40]].T @ [1, 0.5],
    }.items():
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "a.wav", samples / 2, RATE)
    still = {"speed": 0, "gain": [0, 0], "snr": [20, 20], "room": 0}
    speech = np.sin(2 * np.pi * 300 * times, dtype=np.float32)
    spectrum = np.abs(np.fft.rfft(Augmenter(AugmentConfig(**still, noise=1), tmp_path / "noises").audio(speech, rng)))
    assert spectrum[300] / spectrum[1000] == pytest.approx(10, rel=0.01)
    heard = Augmenter(AugmentConfig(**still, noise=0), None, tmp_path / "rirs").audio(np.eye(100)[5], rng, in_room=True)
    assert np.flatnonzero(np.abs(heard) > 0.01).tolist() == [5, 35]
