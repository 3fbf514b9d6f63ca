import shutil

import numpy as np
import pytest
import torch

from tests.support.scenes import ROOT, invoke, refusal
from tests.support.tones import speak
from tsasr.cli import main
from tsasr.export import export
from tsasr.models.config import ModelConfig
from tsasr.models.store import load_model, save_model
from tsasr.models.transducer import ConformerTransducer
from tsasr.recognizers import ModelOptions, load_recognizer
from tsasr.recognizers.base import join_pieces
from tsasr.stream import Stream


def texts(results):
    return [[word.text for word in words] for words in results]


@pytest.mark.parametrize("mode", ["streaming", "full"])
def test_sherpa_gives_the_same_words(tones, tmp_path, mode):
    model, units = load_model(tones / "model")
    with torch.no_grad():
        model.output.bias[:2] -= torch.tensor([16, 100])  # many tokens, so that any difference shows
    save_model(tmp_path / "model", model, units)
    export(tmp_path / "model", tmp_path / "onnx", mode)
    speech = speak("do mi re do re".split(), np.random.default_rng(0))
    clips = [speech[:length] for length in (3300, 9000, 10_240, 17_777, None)]
    ours, theirs = (
        load_recognizer(ModelOptions(str(tmp_path / n), streaming=mode != "full")) for n in ("model", "onnx")
    )
    expected = texts(ours.recognize(clips))
    assert texts(theirs.recognize(clips)) == expected and len(expected[-1]) > 5
    assert str(ROOT).encode() not in (tmp_path / "onnx" / "encoder.onnx").read_bytes()
    if mode == "streaming":
        stream = Stream(theirs)
        pieces = [piece for part in np.array_split(speech, 23) for piece in stream.push(part)]
        assert texts([join_pieces(pieces + stream.finish())]) == expected[-1:]


def test_int8_reads_the_tones_and_damage_is_named(tones, tmp_path):
    out = tmp_path / "onnx"
    invoke(main, "export", tones / "model", "-o", out, "--int8")
    options = "transcribe", tones / "test", "--model", out
    (out / "tokens.txt").write_bytes(b"\xef\xbb\xbf" + (out / "tokens.txt").read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert invoke(main, *options).stdout == (tones / "test" / "text").read_text()
    assert invoke(main, *options, "--search", "beam").stdout == (tones / "test" / "text").read_text()
    assert "is not empty" in refusal(main, "export", tones / "model", "-o", out)
    (out / "tokens.txt").write_text("<blk> 0\n")
    assert "has no token 1" in refusal(main, *options)
    (out / "joiner.int8.onnx").write_text("damaged")
    assert "joiner.int8.onnx: is damaged" in refusal(main, *options)
    shutil.copy(out / "encoder.int8.onnx", out / "encoder-2.int8.onnx")
    assert "exactly one encoder" in refusal(main, *options)


def test_an_lstm_is_refused(tones, tmp_path):
    units = load_model(tones / "model").units
    save_model(tmp_path, ConformerTransducer(ModelConfig(predictor="lstm"), len(units.names)), units)
    assert "stateless" in refusal(main, "export", tmp_path, "-o", tmp_path / "onnx")
