"""Decoding with adapters."""

import shutil

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
from click.testing import CliRunner

from gss import InputError
from tests.support.scenes import invoke, refusal
from tests.support.tones import ACCENTS, RATE, speak
from tsasr.adapt import AdaptOptions, adapt
from tsasr.cli import main
from tsasr.methods.adapters.store import Adapter
from tsasr.models.network import Identity
from tsasr.recognizers import ModelOptions, load_recognizer
from tsasr.recognizers.base import join_pieces
from tsasr.recognizers.personal import Personalized, attach
from tsasr.stream import Stream

WORDS = ["do", "re", "mi"]


def said(speaker, seed=0):
    return speak(WORDS, np.random.default_rng(seed), ACCENTS[speaker])


def texts(words):
    return [word.text for word in words]


@pytest.fixture
def base(tones):
    return load_recognizer(ModelOptions(str(tones / "model")))


@pytest.fixture
def folder(accents, tmp_path):
    return shutil.copytree(accents / "adapters", tmp_path / "adapters")


def test_a_mixed_batch_gives_each_what_it_gets_alone(base, accents, folder, tmp_path):
    adapt(accents / "train", tmp_path / "lhuc", base, AdaptOptions("lhuc", epochs=1))
    adapt(accents / "train", tmp_path / "full", base, AdaptOptions("full", epochs=1))
    for name in ("lhuc", "full"):
        shutil.copy(tmp_path / name / "ann.safetensors", folder / f"{name}.safetensors")
    speakers = ["ann", "bob", "nobody", "lhuc", None, "full", "ann"]
    clips = [said("bob" if speaker == "bob" else "ann", seed) for seed, speaker in enumerate(speakers)]
    before, served = base.recognize(clips), Personalized(base, folder, capacity=2)
    together = served.recognize(clips, speakers)
    assert together == [served.of(speaker).recognize([clip])[0] for clip, speaker in zip(clips, speakers, strict=True)]
    assert texts(together[0]) == texts(together[1]) == WORDS != texts(before[0])
    assert (together[2], together[4]) == (before[2], before[4]) and served._load.cache_info().currsize == 2
    assert base.recognize(clips) == before == Personalized(base, folder, scale=0).recognize(clips, speakers)


def test_the_residual_factor_scales_the_change_and_spares_other_rows(folder):
    adapter, frames = Adapter.load(folder / "ann.safetensors"), torch.randn(2, 7, 32)
    whole, half = (attach([adapter, None], scale, dtype=torch.float32)["layer.0"](frames) for scale in (1, 0.5))
    assert torch.equal(whole[1], frames[1]) and not torch.equal(whole[0], frames[0])
    torch.testing.assert_close(half, (frames + whole) / 2)


def test_a_replaced_file_is_read_again(base, folder):
    served = Personalized(base, folder).of("ann")
    assert texts(served.recognize([said("ann")])[0]) == WORDS
    shutil.copy(folder / "bob.safetensors", folder / "ann.safetensors")
    assert texts(served.recognize([said("bob")])[0]) == WORDS


def test_streams_and_long_audio_keep_their_adapter(tones, folder, tmp_path):
    served = Personalized(load_recognizer(ModelOptions(str(tones / "model"), streaming=True)), folder)
    streams = {speaker: Stream(served.of(speaker)) for speaker in ACCENTS}
    for speaker, stream in streams.items():
        pieces = [piece for part in np.array_split(said(speaker), 30) for piece in stream.push(part)]
        assert texts(join_pieces(pieces + stream.finish())) == WORDS
    options = "--model", tones / "model", "--stream", "--adapter"
    samples = (said("bob") * 2**15).astype("<i2").tobytes()
    assert (
        CliRunner().invoke(main, ["transcribe", *map(str, (*options, folder / "bob.safetensors"))], samples).stdout
        == "stdin do re mi\n"
    )
    soundfile.write(tmp_path / "ann.wav", np.concatenate([said("ann", seed) for seed in range(40)]), RATE)
    by_name, by_file, plain = (
        invoke(main, "transcribe", tmp_path / "ann.wav", *more).stdout
        for more in ((*options, folder), (*options, folder / "ann.safetensors"), options[:-1])
    )
    assert by_name == by_file != plain


def test_an_export_holds_the_adapter(tones, accents, folder, tmp_path):
    invoke(
        main,
        "export",
        tones / "model",
        "-o",
        tmp_path / "onnx",
        "--adapter",
        folder / "ann.safetensors",
        "--mode",
        "full",
    )
    ours, theirs = (
        invoke(main, "transcribe", accents / "test", "--model", *more).stdout
        for more in ((tones / "model", "--adapter", folder / "ann.safetensors"), (tmp_path / "onnx",))
    )
    assert ours == theirs
    assert "tsasr export --adapter" in refusal(
        main, "transcribe", accents / "test", "--model", tmp_path / "onnx", "--adapter", folder
    )


def flip(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (flip, "is damaged: its checksum"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: safetensors.torch.save_file({"x": torch.zeros(1)}, path), "is not in the format tsasr-adapter"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b'"version":"1"', b'"version":"9"')),
            "has format version 9",
        ),
    ],
)
def test_a_damaged_adapter_is_refused_before_any_output(tones, accents, folder, damage, cause):
    damage(folder / "bob.safetensors")
    line = refusal(main, "transcribe", accents / "test", "--model", tones / "model", "--adapter", folder)
    assert f"{folder / 'bob.safetensors'}: {cause}" in line


def test_an_adapter_fits_its_model_anywhere_and_no_other(tones, parakeet, folder, tmp_path):
    moved, file = shutil.copytree(tones / "model", tmp_path / "moved"), folder / "ann.safetensors"
    served = Personalized(load_recognizer(ModelOptions(str(moved), precision="bfloat16")), file)
    assert texts(served.recognize([said("ann")])[0]) == WORDS
    tensors = safetensors.torch.load((moved / "model.safetensors").read_bytes())
    safetensors.torch.save_file(tensors | {"output.bias": tensors["output.bias"] + 1e-3}, moved / "model.safetensors")
    for other in (moved, parakeet):
        with pytest.raises(
            InputError, match=rf"ann.safetensors: was trained for the model model \(\w+\), and not for {other.name}"
        ):
            Personalized(load_recognizer(ModelOptions(str(other))), file)
    assert "was trained for" in refusal(main, "export", moved, "-o", tmp_path / "onnx", "--adapter", file)


def test_unknown_speakers_and_lost_common_weights_are_named(tones, base, accents, folder, tmp_path):
    command = "transcribe", "--model", tones / "model", "--adapter"
    assert "no adapter for 1 of 1 speakers, such as u" in refusal(main, *command, folder, tones / "test")
    adapt(accents / "train", tmp_path / "svd", base, AdaptOptions("svd", epochs=1))
    shutil.rmtree(tmp_path / "svd" / "shared")
    assert "needs the weights that its speakers share" in refusal(main, *command, tmp_path / "svd", accents / "test")


def test_format_1_keeps_its_meaning(tmp_path):
    """The literals are those of files that users have stored."""
    ramp = torch.arange(5000.0)
    safetensors.torch.save_file({"b": ramp, "a": ramp[:7].clone()}, tmp_path / "model.safetensors")
    base = Identity.of("a/model", tmp_path)
    assert base.fingerprint == "1ecfbaaed2b59ff3"
    shapes = {"down": (8, 4, 2), "down_bias": (8, 1, 2), "up": (8, 2, 4), "up_bias": (8, 1, 4)}
    own = {name: (ramp[: np.prod(shape)].view(shape) / 8).half() for name, shape in shapes.items()}
    own |= {"fixed.mean": torch.ones(8, 1, 4), "fixed.deviation": torch.full((8, 1, 4), 2.0)}
    config = '{"method":"residual","shape":{"layers":24,"dim":4,"hidden":16,"bins":80},"first":4,"size":2}'
    notes = {"format": "tsasr-adapter", "version": "1", "config": config, "common": "", "checksum": "b29d355e"}
    notes |= {"base": base.name, "base_fingerprint": base.fingerprint}
    safetensors.torch.save_file(own, tmp_path / "ann.safetensors", notes)
    attached = attach([Adapter.load(tmp_path / "ann.safetensors", base)], dtype=torch.float32)
    assert list(attached) == [f"layer.{index}" for index in (3, 5, 8, 10, 13, 15, 18, 20)]
    # The frame is standardised to (-1, -1, 1, 1), which gives the hidden units (1, 1.125).
    adapted = attached["layer.3"](torch.tensor([[[0.0, 0, 4, 4]]]))
    torch.testing.assert_close(adapted, torch.tensor([[[1.125, 1.90625, 6.6875, 7.46875]]]))
