"""Training adapters."""

import shutil
from dataclasses import replace

import kaldiio
import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scenes import invoke, refusal
from tests.support.tones import ACCENTS, PITCHES, RATE, save_accents
from tsasr.adapt import AdaptOptions, adapt
from tsasr.adapt.networks import networks_of
from tsasr.adapt.objective import Lattices, Spelling
from tsasr.adapt.style import is_bare, restyle
from tsasr.cli import main
from tsasr.losses.pruned import Targets, path_loss
from tsasr.losses.terms import POWER
from tsasr.methods.adapters import METHODS
from tsasr.methods.adapters.store import Adapter, adapters_in
from tsasr.models.int8 import Int8Linear
from tsasr.recognizers import ModelOptions, load_recognizer
from tsasr.score import score

BRIEF = AdaptOptions(epochs=2, share_epochs=2)


@pytest.fixture(scope="module")
def model(tones):
    return load_recognizer(ModelOptions(str(tones / "model")))


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return save_accents(tmp_path_factory.mktemp("few") / "data", 5)


def wer(tones, data, *options):
    invoke(main, "transcribe", data, "--model", tones / "model", "-o", data / "heard", *options)
    return score(data, data / "heard", normalize="none").total.counts.rate


def weights(folder):
    return {speaker: adapter.own for speaker, adapter in adapters_in(folder)}


@pytest.mark.parametrize("mode", [(), ("--stream",)])
def test_each_speaker_is_helped_by_their_own_adapter_alone(tones, accents, mode):
    test, folder = accents / "test", accents / "adapters"
    base, own, anns = (
        wer(tones, test, *mode, *more)
        for more in ((), ("--adapter", folder), ("--adapter", folder / "ann.safetensors"))
    )
    assert base > 40 and own < base / 4 and anns > 2 * own + 10


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_and_is_served(tones, model, few, tmp_path, method):
    records = adapt(few, tmp_path, model, replace(BRIEF, method=method, kl=0.05))
    assert any(record.is_kept and record.loss < record.base_loss for record in records)
    assert wer(tones, few, "--adapter", tmp_path, "--adapter-scale", 0) == wer(tones, few)
    assert (
        wer(tones, few, "--adapter", tmp_path, "--stream") >= 0 and len((few / "heard").read_text().splitlines()) == 10
    )
    if method.startswith("ivector"):
        stored = kaldiio.load_scp(str(tmp_path / "ivectors.scp"))
        assert stored and all(
            np.array_equal(stored[key], own["fixed.ivector"]) for key, own in weights(tmp_path).items()
        )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_runs_on_parakeet_and_leaves_it_unchanged(parakeet, tmp_path, method):
    data = save_accents(tmp_path / "data", 3, accents={"ann": PITCHES})
    (data / "text").write_text("".join(f"s0-000{number} \n" for number in range(3)))
    recognizer = load_recognizer(ModelOptions(str(parakeet), precision="float32"))
    before = {name: tensor.clone() for name, tensor in recognizer.model.state_dict().items()}
    (record,) = adapt(data, tmp_path / "out", recognizer, replace(BRIEF, method=method))
    assert record.is_kept and record.loss < record.base_loss
    torch.testing.assert_close(dict(recognizer.model.state_dict()), before, rtol=0, atol=0)
    assert (
        len(invoke(main, "transcribe", data, "--model", parakeet, "--adapter", tmp_path / "out").stdout.splitlines())
        == 3
    )


def test_a_bank_gives_what_separate_runs_do_whoever_else_is_in_it(model, few, tmp_path):
    """The third speaker's gradients are huge, and he has more steps."""
    crowd = shutil.copytree(few, tmp_path / "crowd")
    for name in ("wav.scp", "text", "utt2spk"):
        rows = [line.split(maxsplit=1) for line in (few / name).read_text().splitlines()]
        values = {"text": "mi do mi do mi do", "utt2spk": "cat"}
        with (crowd / name).open("a") as file:
            file.writelines(f"c{key} {values.get(name, value)}\n" for key, value in rows)
    adapt(crowd, tmp_path / "bank", model, BRIEF)
    adapt(few, tmp_path / "alone", model, replace(BRIEF, bank=1))
    together, alone = weights(tmp_path / "bank"), weights(tmp_path / "alone")
    for speaker in ACCENTS:
        ours, theirs = together[speaker]["up"].float(), alone[speaker]["up"].float()
        assert (ours - theirs).norm() < 0.01 * theirs.norm()


def test_share_then_init_equals_one_run_and_a_new_speaker_enrols(model, few, tmp_path):
    options = replace(BRIEF, method="embedding")
    adapt(few, tmp_path / "one", model, options)
    assert not adapt(few, tmp_path / "two", model, replace(options, share_only=True))
    shared = tmp_path / "two" / "shared" / "everyone.safetensors"
    adapt(few, tmp_path / "two", model, replace(BRIEF, init=shared))
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"))
    (record,) = adapt(
        save_accents(tmp_path / "new", 5, 3, {"cat": ACCENTS["bob"]}),
        tmp_path / "cat",
        model,
        replace(BRIEF, init=shared),
    )
    enrolled = Adapter.load(tmp_path / "cat" / "cat.safetensors")
    assert record.steps > 0 and enrolled.common.name == Adapter.load(shared).common.name
    assert enrolled.own["embedding"].shape[1] == 8


def test_an_adapter_that_does_not_help_is_not_kept(tones, tmp_path):
    few = save_accents(tmp_path / "data", 5, accents={"ann": PITCHES, "bob": PITCHES})
    command = "adapt", few, "-o", tmp_path, "--model", tones / "model", "--epochs", 1
    assert invoke(main, *command, "--learning-rate", 1).stdout.count("none helped") == 2
    assert not list(tmp_path.glob("*.safetensors")) and wer(tones, few, "--adapter", tmp_path) == wer(tones, few)


def test_one_speakers_few_utterances_overrule_another_speakers_adapter_but_not_a_shared_one(model, tmp_path):
    data = save_accents(tmp_path / "data", 8, accents={"ann": ACCENTS["ann"]})
    adapt(data, tmp_path / "first", model, replace(BRIEF, share=True))
    plain = save_accents(tmp_path / "plain", 5, accents={"cat": PITCHES})
    for name, is_kept in {"ann": False, "shared/everyone": True}.items():
        options = AdaptOptions(init=tmp_path / "first" / f"{name}.safetensors", epochs=0)
        (record,) = adapt(plain, tmp_path / str(is_kept), model, options)
        assert record.loss > record.base_loss and record.is_kept == is_kept


def test_without_transcripts_the_confident_first_pass_teaches(model, tmp_path):
    data = save_accents(tmp_path / "data", 10, accents={"ann": PITCHES})
    (passed_over,) = adapt(data, tmp_path / "a", model, replace(BRIEF, unsupervised=True))
    (data / "text").unlink()
    (absent,) = adapt(data, tmp_path / "b", model, BRIEF)
    assert 2 <= absent.utterances < 10 and replace(absent, seconds=0) == replace(passed_over, seconds=0)


def test_a_run_resumes_and_replaces_nothing_unasked(tones, few, tmp_path):
    command = "adapt", few, "-o", tmp_path, "--model", tones / "model", "--epochs", 1
    invoke(main, *command)
    whole = (tmp_path / "bob.safetensors").read_bytes()
    (tmp_path / "ann.safetensors").unlink()
    assert [line.split()[0] for line in invoke(main, *command).stdout.splitlines()] == ["1", "ann:"]
    assert "ann.safetensors: was made from other data or settings" in refusal(main, *command, "--seed", 1)
    assert (tmp_path / "bob.safetensors").read_bytes() == whole
    invoke(main, *command, "--seed", 1, "--force")
    assert (tmp_path / "bob.safetensors").read_bytes() != whole and not list(tmp_path.glob(".*"))


def test_odd_speakers_and_utterances(tones, tmp_path):
    data = save_accents(tmp_path / "data", 6, accents={"../a/b": ACCENTS["ann"]})
    soundfile.write(data / "s0-0000.wav", np.zeros(RATE), RATE)
    (data / "text").write_text((data / "text").read_text().upper().replace("S0", "s0").replace("0001 ", "0001 ZEBRA "))
    (data / "utt2spk").write_text((data / "utt2spk").read_text().replace("0005 ../a/b", "0005 lone"))
    result = invoke(main, "adapt", data, "-o", tmp_path / "out", "--model", tones / "model", "--epochs", 2)
    assert "are silent" in result.output and "text:2: " in result.output.replace("wav.scp", "text")
    assert "cannot spell" in result.output and "lone: no adapter, since it has fewer than 2" in result.output
    assert list(weights(tmp_path / "out")) == ["../a/b"] and not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--share", "--init", "x"), "only one of --init and --share"),
        (("--init", "absent"), "absent: no such file"),
        (("--kl", "nan"), "--kl must be 0 or more"),
        (("--bank", 0), "--bank must be 1 or more"),
        (("--method", "pooling", "--size", 7), "--size 7"),
    ],
)
def test_bad_options_are_refused(tones, few, tmp_path, options, cause):
    assert cause in refusal(main, "adapt", few, "-o", tmp_path, "--model", tones / "model", *options)


@pytest.mark.parametrize(
    ("transcript", "heard", "expected"),
    [
        ("WHAT A DREAM THAT WOULD BE", "Would a dream, that would be.", "What a dream, that would be."),
        ("I SAW KATE IN PARIS", "I saw Cate in Paris!", "I saw Kate in Paris!"),
        ("THEN I'LL GO", "then go", "then I'll go"),
        ("TWENTY ONE BIG CATS", "21 big cuts.", "21 big cats."),
        ("COME HERE <NOISE>", "", "Come here."),
        ("NO, KATE.", "No, cat!", "No, kate!"),
        ("I met Kate today", "I met cats, today.", "I met Kate, today."),
        ("IS IT", "Is it so?", "Is it?"),
        ("NEW T SHIRT", "New t-shirt.", "New t shirt."),
    ],
)
def test_bare_transcripts_take_the_style_of_the_first_pass(transcript, heard, expected):
    assert is_bare(transcript) and restyle(transcript, heard) == expected and not is_bare("Come here.")


@given(
    *[st.lists(st.sampled_from(words), max_size=8) for words in (["A", "I", "IT'S", "CAT"], ["a", "Cat,", "dog.", "-"])]
)
def test_restyling_changes_no_word(said, heard):
    assert [word.strip(".,").upper() for word in restyle(" ".join(said), " ".join(heard)).split()] == said


@pytest.mark.parametrize("kind", ["conformer", "parakeet"])
def test_the_kept_nodes_hold_nearly_all_of_the_lattice(model, parakeet, kind):
    recognizer = model if kind == "conformer" else load_recognizer(ModelOptions(str(parakeet), precision="float32"))
    network, bias = networks_of(recognizer, False)[0], torch.zeros_like(recognizer.decoder.bias)
    torch.manual_seed(0)
    encoded, tokens, frames, blank = (
        torch.randn(1, 20, 32 if kind == "parakeet" else 96),
        torch.tensor([2, 3, 4, 2]),
        torch.tensor([20]),
        network.model.blank,
    )
    predicted = network.history(torch.tensor([[blank, *tokens]]))
    logits, targets = (
        network.model.join(encoded[:, :, None], predicted[:, None]),
        Targets(tokens[None], torch.tensor([4]), frames, blank),
    )
    whole = path_loss(
        logits, targets, torch.arange(5).expand(1, 20, 5), network.model.durations, 1 if kind == "parakeet" else POWER
    )
    lattices = Lattices(network, [Spelling.of(tokens.tolist(), range(len(bias)), blank)], encoded, frames, bias)
    assert len(lattices.logits) < 100 and -1e-3 < lattices.loss() - whole < 0.05


def test_int8_products_are_close_both_ways_and_rows_stay_apart():
    torch.manual_seed(0)
    exact = torch.nn.Linear(256, 128).requires_grad_(False)
    rounded, rows = (
        Int8Linear(exact.weight, exact.bias),
        (torch.randn(2, 5, 256) * torch.tensor([1, 1e3])[:, None, None]).requires_grad_(),
    )
    outer = torch.randn(2, 5, 128)
    for ours, theirs in zip(
        *((layer(rows), *torch.autograd.grad(layer(rows), rows, outer)) for layer in (rounded, exact)), strict=True
    ):
        assert (ours[0] - theirs[0]).norm() < 0.02 * theirs[0].norm()
    assert torch.equal(rounded(rows)[0], rounded(rows[0]))
