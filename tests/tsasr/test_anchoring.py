"""Our transducer, trained with anchors."""

import re
import shutil
import sys

import numpy as np
import pytest
import soundfile
import torch

from gss import InputError
from tests.support.scenes import invoke, refusal, shell
from tests.support.talkers import ANCHORED, RATE, save_talkers, say
from tsasr.cli import main
from tsasr.data.anchors import Anchor
from tsasr.export import export
from tsasr.methods.anchoring import AnchorConfig, Anchoring
from tsasr.models.config import ModelConfig
from tsasr.recognizers import ModelOptions, load_recognizer
from tsasr.recognizers.base import join_pieces
from tsasr.stream import Stream
from tsasr.train.config import read_config
from tsasr.train.run import train


@pytest.fixture(scope="module")
def talkers(tones, tmp_path_factory):
    """A folder with a model, and talk.wav, in which bob speaks, then ann, then bob, then ann."""
    folder, rng = tmp_path_factory.mktemp("talkers"), np.random.default_rng(5)
    (folder / "train.toml").write_text(ANCHORED)
    config = read_config(folder / "train.toml", ["training.epochs=6", "training.batch_seconds=5"])
    data = save_talkers(folder / "train", 120)
    train(config, data, folder / "model", init=tones / "model", device="cpu", say=len)
    turns = [
        say(*turn, rng) for turn in (("bob", ["re"]), ("ann", ["do", "mi"]), ("bob", ["do", "mi"]), ("ann", ["re"]))
    ]
    soundfile.write(folder / "talk.wav", np.concatenate([samples for samples, _ in turns]), RATE)
    soundfile.write(folder / "bob.wav", say("bob", ["mi"], rng)[0], RATE)
    return folder, tuple(round(time + len(turns[0][0]) / RATE, 2) for time in turns[1][1])


def heard(folder, *options, model="model"):
    return invoke(main, "transcribe", folder / "talk.wav", "--model", folder / model, *options).stdout.split()[1:]


def streamed(model, anchor, samples, pieces):
    stream = Stream(model, anchor=anchor)
    return join_pieces([w for part in np.array_split(samples, pieces) for w in stream.push(part)] + stream.finish())


def test_the_anchor_decides_whose_words_are_written(talkers):
    folder, (start, end) = talkers
    assert heard(folder, "--anchor", f"{start}:{end}") == ["do", "mi", "re"]
    assert heard(folder, "--anchor", f"{start}:{end}", "--search", "beam") == ["do", "mi", "re"]
    assert heard(folder, "--enroll", folder / "bob.wav") == ["re", "do", "mi"]
    assert heard(folder, "--anchor-text", "Do!") == ["do", "mi", "re"]
    assert heard(folder, "--anchor-text", "fa") == []


def test_a_stream_gives_the_words_of_the_file_however_it_is_cut(talkers):
    folder, span = talkers
    model, samples = load_recognizer(ModelOptions(str(folder / "model"))), soundfile.read(folder / "talk.wav")[0]
    for anchor, words in {
        Anchor(span): "do mi re",
        Anchor(text="do"): "do mi re",
        Anchor(audio=folder / "bob.wav"): "re do mi",
    }.items():
        whole = streamed(model, anchor, samples, 1)
        assert [word.text for word in whole] == words.split() and whole == streamed(model, anchor, samples, 97)
    with pytest.raises(InputError, match="the stream: the anchor from 1 to 60 s is not within"):
        streamed(model, Anchor((1, 60)), samples, 3)


def test_a_wake_word_is_found_late_in_a_stream_in_bounded_memory(talkers):
    folder, _ = talkers
    stream, rng = Stream(ModelOptions(str(folder / "model")), anchor=Anchor(text="do")), np.random.default_rng(0)
    assert not any(stream.push(say("cat", ["re", "mi"], rng)[0]) for _ in range(40))
    assert len(stream._listener.held) < 22 * RATE
    words = join_pieces(stream.push(soundfile.read(folder / "talk.wav")[0]) + stream.finish())
    assert [word.text for word in words] == ["do", "mi", "re"] and words[0].start > 25


def test_utt2anchor_is_used_in_a_batch_of_different_speakers(talkers, tmp_path):
    folder, _ = talkers
    data, mixed = save_talkers(tmp_path / "data", 6, seed=1), tmp_path / "mixed"
    invoke(main, "simulate", "mixtures", data, mixed, "--shift", -100, "--shift", 100, "--ratio", 0)
    invoke(main, "data", "validate", mixed)
    command = "transcribe", mixed, "--model", folder / "model"
    assert invoke(main, *command).stdout == (mixed / "text").read_text()
    assert len(invoke(main, *command, "--no-anchor").stdout) > len((mixed / "text").read_text())


@pytest.mark.parametrize("int8", [pytest.param(False, marks=pytest.mark.slow), True])
def test_the_export_streams_without_torch(talkers, tmp_path, int8):
    folder, (start, end) = talkers
    export(folder / "model", tmp_path, int8=int8)
    script = "import runpy, sys; sys.modules.update(torch=None, tsasr=None); sys.argv.pop(0)\n"
    script += "runpy.run_path(sys.argv[0], run_name='__main__')"
    result = shell(sys.executable, "-c", script, tmp_path / "listen.py", folder / "talk.wav", start, end)
    assert result.stdout.split() == ["do", "mi", "re"], result.stderr
    assert heard(folder, "--enroll", folder / "bob.wav", model=tmp_path) == ["re", "do", "mi"]
    anchor = soundfile.read(folder / "bob.wav", dtype="float32")[0]
    ours, theirs = (load_recognizer(ModelOptions(str(path))).embed(anchor) for path in (folder / "model", tmp_path))
    np.testing.assert_allclose(theirs[0], ours, atol=0.1 if int8 else 1e-3)
    (tmp_path / "features.onnx").unlink()
    assert "is not a whole export" in refusal(main, "transcribe", folder / "talk.wav", "--model", tmp_path)


def test_anchor_adapter_stream_and_int8_together(talkers, tmp_path):
    """Ann's transcripts call each do a mi and each mi a do, so only her adapter gives those words."""
    folder, (start, end) = talkers
    data = save_talkers(tmp_path / "data", 45)
    (data / "text").write_text(
        re.sub("do|mi", lambda word: "mi" if word[0] == "do" else "do", (data / "text").read_text())
    )
    (tmp_path / "ann").write_text("ann\n")
    invoke(main, "data", "subset", data, tmp_path / "own", "--speakers", tmp_path / "ann")
    invoke(main, "adapt", tmp_path / "own", "-o", tmp_path / "adapters", "--model", folder / "model", "--epochs", 20)
    adapter, anchor = (
        ("--adapter", tmp_path / "adapters" / "ann.safetensors"),
        ("--anchor", f"{start}:{end}", "--stream"),
    )
    assert heard(folder, *anchor) == ["do", "mi", "re"] and heard(folder, *anchor, *adapter) == ["mi", "do", "re"]
    invoke(main, "export", folder / "model", "-o", tmp_path / "onnx", "--int8", *adapter)
    assert heard(folder, *anchor, model=tmp_path / "onnx") == ["mi", "do", "re"]


def test_damaged_anchoring_is_refused(talkers, tmp_path):
    folder, _ = talkers
    model = shutil.copytree(folder / "model", tmp_path / "model")
    shutil.copy(model / "model.safetensors", model / "anchoring.safetensors")
    assert "anchoring.safetensors: is not in the format" in refusal(
        main, "transcribe", folder / "talk.wav", "--model", model
    )


def test_padding_does_not_change_an_embedding_and_no_anchor_opens_the_gate():
    torch.manual_seed(0)
    anchoring, features = Anchoring(AnchorConfig(), ModelConfig()).eval(), torch.randn(1, 90, 80)
    padded = anchoring.embed(features.repeat(2, 1, 1), torch.tensor([50, 0]))
    torch.testing.assert_close(padded[:1], anchoring.embed(features[:, :50], torch.tensor([50])))
    voices = anchoring.voices(features.repeat(2, 1, 1), torch.tensor([90, 90]))
    rises = anchoring.attach(voices, padded)["joiner"](torch.zeros(2, voices.shape[1], 96))[..., -1]
    assert not padded[1].any() and rises[1].max() < 1e-3 < rises[0].max()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["anchor.dim=8"], r"needs the table \[mixing\]"),
        (["losses.vic=1"], r"losses.vic needs the table \[anchor\]"),
        (["mixing.alone=0", "anchor.gating=false", "losses.gate=1"], "needs anchor.gating"),
        (["mixing.alone=0", "anchor.gating=false", "anchor.biasing=false"], "no effect"),
    ],
)
def test_a_config_that_cannot_work_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        read_config("tiny", changes)
