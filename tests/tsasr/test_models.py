import json
import shutil

import lhotse
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gss import InputError
from tsasr.models.config import ModelConfig
from tsasr.models.features import fbank
from tsasr.models.store import load_model
from tsasr.models.transducer import ConformerTransducer
from tsasr.models.units import Units


def small(**changes):
    torch.manual_seed(0)
    config = ModelConfig(**{"dim": 16, "layers": 2, "heads": 2, "kernel": 5, "channels": 4, **changes})
    return ConformerTransducer(config, 6).eval().requires_grad_(False)


@pytest.mark.parametrize(("size", "millions"), [("S", 10), ("M", 31), ("L", 119)])
def test_sizes(size, millions):
    with torch.device("meta"):
        model = ConformerTransducer(ModelConfig(size=size), 500)
    assert sum(p.numel() for p in model.parameters()) / 1e6 == pytest.approx(millions, rel=0.04)


@given(st.integers(400, 5000))
def test_features_are_those_of_lhotse(length):
    samples = np.random.default_rng(length).normal(0.01, 0.1, length).astype(np.float32)
    np.testing.assert_allclose(fbank(samples), lhotse.Fbank().extract(samples, 16000), atol=5e-3)


@given(st.integers(1, 5), st.integers(1, 9), st.lists(st.integers(1, 3), min_size=1, max_size=5))
def test_chunks_give_the_masked_pass(chunk, left, steps):
    encoder = small(chunk=chunk, left=left).encoder
    frames, cache, parts = torch.randn(2, chunk * sum(steps), 16), encoder.empty_cache(2), []
    for part in frames.split([chunk * step for step in steps], 1):
        output, cache = encoder.step(part, cache)
        parts.append(output)
    whole = encoder(frames, torch.tensor([frames.shape[1]] * 2), "streaming")
    torch.testing.assert_close(torch.cat(parts, 1), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("mode", ["full", "streaming"])
def test_padding_changes_nothing_and_only_full_context_sees_ahead(mode):
    model, features = small(chunk=2), torch.randn(2, 83, 80)
    together, lengths = model.encode(features, torch.tensor([83, 43]), mode)
    alone = [model.encode(features[row, None, :43], torch.tensor([43]), mode)[0][0] for row in (0, 1)]
    assert lengths.tolist() == [20, 10]
    assert torch.allclose(together[1, :10], alone[1], atol=1e-5)
    assert torch.allclose(together[0, :10], alone[0], atol=1e-5) == (mode == "streaming")


@pytest.mark.parametrize("changes", [{"context": 1}, {"context": 3}, {"predictor": "lstm"}])
def test_predictor_steps_as_it_trains(changes):
    model, tokens, state = small(**changes), torch.tensor([[0, 3, 2, 5], [0, 1, 1, 4]]), None
    whole = model.from_predictor(model.predictor(tokens, None)[0])
    for index in range(4):
        predicted, state = model.predict(tokens[:, index], state)
        torch.testing.assert_close(predicted, whole[:, index])


def test_attachments_act_on_their_own_utterance():
    model, features, lengths = small(), torch.randn(2, 43, 80), torch.tensor([43, 43])
    second = torch.tensor([0.0, 1.0])[:, None, None]

    def logits(attached):
        return model.join(model.encode(features, lengths, "full", attached)[0], torch.zeros(96))

    plain = logits({})
    for place in ("features", "layer.0", "layer.1", "joiner"):
        changed = logits({place: lambda values: values * (1 + second)})
        assert torch.equal(changed[0], plain[0]) and not torch.allclose(changed[1], plain[1])
    gated = logits({"joiner": lambda values: torch.cat([values, second.expand(2, 10, 1)], -1)})
    torch.testing.assert_close(gated - plain, second * torch.eye(6)[0].expand(2, 10, 6))


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char", "word"])
def test_units_spell_their_text_and_name_what_they_lack(kind):
    units = Units.learn(["cafe\u0301 au\tlait", "", "la  vie"], kind, 30)
    assert units.processor.decode(units.encode("caf\u00e9 la")) == "caf\u00e9 la" and units.names[0] == "<blk>"
    assert units.missing("la vie") == [] and units.missing("la Z") == ["Z"]


def test_a_damaged_model_is_refused(tones, tmp_path):
    def refusal(name, content):
        folder = shutil.copytree(tones / "model", tmp_path / "model", dirs_exist_ok=True)
        (folder / name).write_bytes(content)
        with pytest.raises(InputError) as caught:
            load_model(folder)
        return str(caught.value)

    config = json.loads((tones / "model" / "config.json").read_text())
    assert "model.safetensors: is damaged" in refusal("model.safetensors", b"\0" * 50)
    assert "tokenizer.model: is not" in refusal("tokenizer.model", b"text")
    assert "tokenizer.model" in refusal("tokenizer.model", b"")
    assert "format version 2" in refusal("config.json", json.dumps(config | {"version": 2}).encode())
    assert "do not fit" in refusal("config.json", json.dumps(config | {"model": {}}).encode())
