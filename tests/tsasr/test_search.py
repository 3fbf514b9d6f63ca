import gzip
import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gss import InputError
from tests.support.scenes import invoke, refusal
from tsasr.cli import main
from tsasr.search.beam import PATIENCE, Beam
from tsasr.search.greedy import Greedy
from tsasr.search.ngram import Arpa, Fusion
from tsasr.search.phrases import FREE, Phrases

ARPA = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-99 <s> -0.5
-1.0 </s>
-0.7 AB -0.2
-0.9 B -0.3
-2.0 <unk>

\\2-grams:
-0.1 <s> AB
-0.4 AB B
-0.2 B </s>

\\end\\
"""
PIECES = ["", " a", " B", "a", "b", ",", " "]


class Table:
    """Logits are the encoder's output plus a row for the last token."""

    blank = 0

    def __init__(self, units, durations=()):
        self.durations, self.max_symbols = durations, 3 if durations else 1
        self.rows = torch.randn(units, units + len(durations))

    def predict(self, tokens, state):
        return self.rows[tokens], (tokens[None, :, None],)

    def join(self, encoded, predicted):
        return encoded + predicted


def run(search, *blocks):
    parts = [*(search.advance(*block) for block in blocks), search.finish()]
    return [list(itertools.chain(*own)) for own in zip(*parts, strict=True)]


def total(scorer, tokens):
    state, score = scorer.start, 0.0
    for token in tokens:
        state, gain = scorer.step(state, token)
        score += gain
    return score + scorer.end(state)


@given(st.integers(0, 999), st.sampled_from([(), (0, 1, 2, 4)]), st.booleans(), st.integers(1, 9))
def test_batches_and_chunks_change_nothing(seed, durations, is_beam, chunk):
    torch.manual_seed(seed)
    model, bias, lengths = Table(4, durations), torch.zeros(4), [20, 0, 11]
    encoded = 3 * torch.randn(3, 20, 4 + len(durations))

    def search(rows):
        return Beam(model, bias, rows, 3) if is_beam else Greedy(model, bias, rows)

    for own, length, together in zip(encoded, lengths, run(search(3), (encoded, lengths)), strict=True):
        (alone,) = run(search(1), *((part[None], [len(part)]) for part in own[:length].split(chunk)))
        assert [e.token for e in alone] == [e.token for e in together] and (is_beam or alone == together)


@given(st.integers(0, 999), st.booleans())
def test_a_wide_beam_finds_the_likeliest_transcript(seed, is_biased):
    torch.manual_seed(seed)
    model, encoded, sums = Table(3), torch.randn(1, 4, 3), {}
    scorers = [Phrases(["aa a"], ["", " a", "a"], 0.7)] * is_biased
    for path in itertools.product(range(3), repeat=4):
        tokens, score = (), 0.0
        for frame, token in zip(encoded[0], path, strict=True):
            score += (frame + model.rows[tokens[-1] if tokens else 0]).log_softmax(0)[token].item()
            tokens += (token,) * bool(token)
        sums[tokens] = sums.get(tokens, 0) + math.exp(score + sum(total(scorer, tokens) for scorer in scorers))
    (found,) = run(Beam(model, torch.zeros(3), 1, 50, scorers), (encoded, [4]))
    assert sums[tuple(emission.token for emission in found)] == pytest.approx(max(sums.values()), rel=1e-3)


def test_a_stream_decides_in_the_end():
    model, frames = Table(3), torch.tensor([20.0, 0, 0]).repeat(1, 4 * PATIENCE, 1)
    model.rows.zero_()
    frames[0, 0] = torch.tensor([-20, 0.1, 0])
    search = Beam(model, torch.zeros(3), 1, 4)
    given = [[emission.token for emission in search.advance(part, [10])[0]] for part in frames.split(10, 1)]
    assert given.index([1]) <= PATIENCE // 10 + 1 and search.finish() == [[]]


@given(st.lists(st.integers(1, len(PIECES) - 1), max_size=14))
def test_only_whole_phrases_earn_a_bonus(tokens):
    words = "".join(PIECES[token] for token in tokens).lower().replace(",", " ").split()
    pairs = sum(pair == ("b", "bb") for pair in itertools.pairwise(words))
    earned = (3 - FREE) * words.count("aba") + (4 - FREE) * pairs
    assert total(Phrases(["ABA", "b,  bb", "aaaaaaaaaaaaaaaaaaaa"], PIECES, 2.0), tokens) == pytest.approx(2 * earned)


def test_a_phrase_inside_another_counts_once():
    scorer = Phrases(["abab", "abab baba", "a abab b"], PIECES, 1.0)
    assert total(scorer, [1, 4, 3, 4, 2, 3]) == total(scorer, [1, 1, 4, 3, 4, 2, 3]) == 4 - FREE
    assert total(scorer, [1, 4, 3, 4, 2, 3, 4, 3]) == 9 - FREE


@pytest.mark.parametrize("name", ["lm.arpa", "lm.arpa.gz"])
def test_language_model_backs_off(tmp_path, name):
    content = ("\ufeffA comment\r\n" + ARPA.replace(" ", "\t").replace("\n", "\r\n")).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    scorer = Fusion(Arpa(tmp_path / name), PIECES, 1 / math.log(10), 0.25)
    assert total(scorer, [1, 4, 5, 2]) == pytest.approx(-0.1 - 0.4 - 0.2 + 0.5)
    assert total(scorer, [2, 1, 4]) == pytest.approx(-0.5 - 0.9 - 0.3 - 0.7 - 0.2 - 1.0 + 0.5)
    assert total(scorer, [1]) == total(scorer, [1, 3, 3]) == pytest.approx(-0.5 - 7 - 1.0 + 0.25)


def test_language_model_of_units(tmp_path):
    (tmp_path / "lm").write_text(ARPA.replace("AB", "▁a").replace("B", "b"), "utf-8")
    assert total(Fusion(Arpa(tmp_path / "lm"), PIECES, 1 / math.log(10), 0), [1, 4]) == pytest.approx(-0.7)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "not in ARPA format"),
        ("\\end\\", "", "cut short"),
        ("-0.4 AB B", "-0.4 AB", "lm:14: expected a log probability"),
        ("-0.9", "nan", "lm:9: expected"),
        ("-0.4 AB B\n", "", "lm:16: 2 2-grams"),
        ("2=3", "2=9000000", "lm:3: the limit"),
    ],
)
def test_a_bad_language_model_is_refused(tmp_path, old, new, message):
    (tmp_path / "lm").write_text(ARPA.replace(old, new))
    with pytest.raises(InputError, match=message):
        Arpa(tmp_path / "lm")


@pytest.mark.parametrize("method", ["greedy", "beam", "fast_beam"])
def test_each_search_reads_the_tones(tones, method):
    if method == "fast_beam":
        pytest.importorskip("k2")
    printed = invoke(main, "transcribe", tones / "test", "--model", tones / "model", "--search", method).stdout
    assert printed == (tones / "test" / "text").read_text()


def test_phrases_and_language_models_steer_parakeet(parakeet, room):
    def words(*options):
        return invoke(main, "transcribe", room / "room.wav", "--model", parakeet, *options).stdout.split()

    (room / "phrases").write_text("\ufeff2INGS\r\n\r\n")
    (room / "lm").write_text(ARPA.replace("AB", "THE").replace("B", "TO"))
    assert "2ings" not in words("--search", "beam")
    assert "2ings" in words("--phrases", room / "phrases", "--phrase-weight", 12)
    fused = words("--lm", room / "lm", "--lm-weight", 2, "--lm-bonus", 4)[1:]
    assert fused and {word.strip(".") for word in fused} <= {"the", "to"}
    options = "transcribe", room / "room.wav", "--model", parakeet
    assert "need --search beam" in refusal(main, *options, "--phrases", room / "phrases", "--search", "greedy")
    assert "stateless" in refusal(main, *options, "--search", "fast_beam")
    assert "cannot stream" in refusal(main, *options, "--stream")
