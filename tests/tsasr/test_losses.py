import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers.loss.loss_tdt import tdt_loss

from gss import InputError
from tsasr.losses.backends import choose_loss
from tsasr.losses.pruned import Native, Targets, on_band, path_loss

UNITS = 7
CPU = torch.device("cpu")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]
sizes = st.lists(st.tuples(st.integers(1, 7), st.integers(0, 6)), min_size=1, max_size=3)


def problem(shapes, blank=0, units=UNITS):
    """Targets for (frames, tokens) pairs, and logits of the simple joiner's two sides."""
    torch.manual_seed(len(shapes))
    frames, counts = torch.tensor(shapes).T
    tokens = torch.randint(1, units - 1, (len(shapes), int(counts.max())))
    sides = [(2 * torch.randn(len(shapes), int(n), units)).requires_grad_() for n in (frames.max(), counts.max() + 1)]
    return Targets(tokens, counts, frames, blank), *sides


def whole_band(targets):
    return torch.arange(targets.tokens.shape[1] + 1).expand(len(targets.tokens), int(targets.frames.max()), -1)


def oracle(scores, targets):
    """Graves's recursion over log probabilities (N, T, U + 1, V), one node at a time."""
    losses = []
    for own, tokens, count, frames in zip(scores, *(part.tolist() for part in targets[:3]), strict=True):
        alpha = {(0, 0): own.new_zeros(())}
        for t, u in [(t, u) for t in range(frames) for u in range(count + 1)][1:]:
            ways = [alpha[t - 1, u] + own[t - 1, u, targets.blank]] if t else []
            ways += [alpha[t, u - 1] + own[t, u - 1, tokens[u - 1]]] if u else []
            alpha[t, u] = torch.stack(ways).logsumexp(0)
        losses.append(-alpha[frames - 1, count] - own[frames - 1, count, targets.blank])
    return torch.stack(losses)


def assert_same(ours, theirs, *inputs):
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-4)
    weights = torch.linspace(0.5, 1, len(ours))
    gradients = [torch.autograd.grad(values @ weights, inputs, retain_graph=True) for values in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-4)


@given(sizes, st.sampled_from([0, UNITS - 1]))
def test_the_whole_band_is_the_full_lattice(shapes, blank):
    targets = problem(shapes, blank)[0]
    logits = (3 * torch.randn(*whole_band(targets).shape, UNITS)).requires_grad_()
    loss = Native().pruned(logits, targets, whole_band(targets))
    assert loss.usable.all()
    assert_same(loss.values, oracle(logits.log_softmax(-1), targets), logits)
    sharp = path_loss(logits, targets, whole_band(targets), (), power=8)
    assert_same(sharp, oracle(8 * logits.log_softmax(-1), targets) / 8, logits)


@given(sizes, st.sampled_from([0.0, 0.25]))
def test_the_simple_joiner_is_a_sum(shapes, share):
    targets, acoustic, language = problem(shapes)
    joint, alone = (acoustic[:, :, None] + language[:, None]).log_softmax(-1), language[:, None].log_softmax(-1)
    loss, _ = Native().simple(acoustic, language, targets, language_only=share)
    assert_same(loss.values, oracle((1 - share) * joint + share * alone, targets), acoustic, language)


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 20)), min_size=1, max_size=4), st.integers(2, 5))
def test_the_band_always_holds_a_path(shapes, width):
    targets, acoustic, language = problem(shapes)
    full, band = Native().simple(acoustic, language, targets, width, 0.0)
    pruned = Native().pruned(acoustic[:, :, None] + on_band(language, band), targets, band)
    assert pruned.usable.all() and (pruned.values >= full.values - 1e-3).all()
    assert (band.diff(dim=1) >= 0).all() and band.max() <= targets.tokens.shape[1]


def test_the_band_follows_a_sharp_alignment():
    targets, acoustic, language = problem([(200, 30)], units=40)
    spoken = torch.zeros(200, dtype=torch.int64)
    spoken[torch.randperm(200)[:30].sort().values] = targets.tokens[0]
    acoustic = 9.0 * torch.nn.functional.one_hot(spoken, 40)[None]
    full, band = Native().simple(acoustic, 0 * language, targets, 5, 0.0)
    pruned = Native().pruned(acoustic[:, :, None].expand(-1, -1, 5, -1), targets, band)
    assert pruned.values.item() == pytest.approx(full.values.item(), abs=0.3)


@pytest.mark.parametrize("durations", [[0, 1, 2, 3, 4], [0, 1, 3], [1, 2]])
@pytest.mark.parametrize("shapes", [[(9, 4), (6, 3), (7, 0)], [(12, 5)]])
def test_durations_match_transformers(shapes, durations):
    targets = problem(shapes, blank=UNITS - 1)[0]
    logits = torch.randn(*whole_band(targets).shape, UNITS + len(durations), requires_grad=True)
    ours = Native().pruned(logits, targets, whole_band(targets), durations).values
    tokens, lengths = logits.split([UNITS, len(durations)], -1)
    theirs = tdt_loss(tokens, lengths, targets.tokens, targets.frames, targets.counts, UNITS - 1, durations, 0, "none")
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4)
    mine, other = (torch.autograd.grad(values.sum(), logits)[0] for values in (ours, theirs))
    assert mine.isfinite().all() and (0 not in durations or other.isfinite().all())
    torch.testing.assert_close(mine, other.where(other.isfinite(), mine), rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["native", "k2"])
@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_bad_utterance_leaves_the_others_alone(name, poison):
    if name == "k2":
        pytest.importorskip("k2")
    backend, results = choose_loss(name, CPU), []
    for value in (1.0, poison):
        targets, acoustic, language = problem([(6, 3), (6, 3), (4, 0), (0, 2)])
        acoustic.data[1, 2, 3] = value
        simple, band = backend.simple(acoustic, language, targets, 3)
        pruned = backend.pruned(acoustic[:, :, None] + on_band(language, band), targets, band)
        results.append(torch.autograd.grad((simple.values + pruned.values).sum(), acoustic)[0])
    assert simple.usable.tolist() == pruned.usable.tolist() == [True, False, True, False]
    assert not results[1][[1, 3]].any()
    torch.testing.assert_close(results[0][[0, 2]], results[1][[0, 2]])


@pytest.mark.parametrize("shapes", [[(120, 30), (80, 25), (40, 0), (9, 2)], [(4, 19), (10, 3)], [(5, 1)], [(5, 0)]])
def test_matches_k2(shapes):
    pytest.importorskip("k2")
    targets, acoustic, language = problem(shapes, units=50)
    k2 = choose_loss("k2", CPU)
    (theirs, band), (ours, _) = (backend.simple(acoustic, language, targets) for backend in (k2, Native()))
    assert_same(ours.values, theirs.values, acoustic, language)
    logits = torch.randn(*band.shape, 50, requires_grad=True)
    assert_same(*(backend.pruned(logits, targets, band).values for backend in (Native(), k2)), logits)


@pytest.mark.parametrize("device", DEVICES)
def test_half_precision_on_any_device(device):
    targets, acoustic, language = problem([(40, 9), (30, 0)])
    results = []
    for place, dtype in (("cpu", torch.float32), (device, torch.bfloat16)):
        moved = Targets(*(part.to(place) for part in targets[:3]))
        heard, predicted = (side.to(place, dtype) for side in (acoustic, language))
        simple, band = Native().simple(heard, predicted, moved, 10)
        values = simple.values + Native().pruned(heard[:, :, None] + on_band(predicted, band), moved, band).values
        results.append((values.cpu(), torch.autograd.grad(values.sum(), acoustic)[0]))
    torch.testing.assert_close(*results, rtol=0.02, atol=0.1)


def test_k2_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "k2", None)
    assert choose_loss("auto", torch.device("cuda")).name == "native"
    with pytest.raises(InputError, match="needs k2"):
        choose_loss("k2", CPU)
