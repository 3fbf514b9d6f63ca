import json
import re
import shutil

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyannote.core import Annotation, Timeline
from pyannote.core import Segment as Span
from pyannote.metrics.diarization import DiarizationErrorRate
from whisper_normalizer.english import EnglishTextNormalizer

from gss.io.records import Segment
from tests.support.scenes import invoke, refusal, rttm, shell
from tsasr.cli import main
from tsasr.score import Counts, normalize, score
from tsasr.score.counts import bootstrap_interval
from tsasr.score.der import recording_units
from tsasr.score.metrics import align, count

sentences = st.lists(st.sampled_from(["cat", "dog", "hen", "fox"]), max_size=6)


def files(folder, **contents):
    paths = [folder / name.replace("_", ".") for name in contents]
    for path, content in zip(paths, contents.values(), strict=True):
        path.write_bytes(content.encode())
    return paths


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("UM TWENTY FIVE ER PER CENT", "Uh, 25%."),
        ("mm-hmm uh-huh okay", "Mhm. OK."),
        ("IT'S THREE HUNDRED POUNDS", "It\u2019s £300."),
        ("MISTER GREY'S COLOUR [laugh] <unk>", "Mr. Gray's color"),
        ("the first of them", "the 1st (of them)"),
    ],
)
def test_spellings_of_the_same_words_agree(first, second):
    assert normalize(first) == normalize(second) != []


PHRASES = "one twenty hundred and a half point oh double cat it's been I'd dollars per cent $5 3.5 Mr. five. - colour"


@given(st.lists(st.sampled_from(PHRASES.split()), max_size=30).map(" ".join))
def test_normalising_in_parts_is_whispers_normalisation(text):
    assert normalize(text) == EnglishTextNormalizer()(text + " ").split()


@given(sentences.filter(bool), sentences)
def test_counts_are_jiwers(said, heard):
    theirs = jiwer.process_words(" ".join(said), " ".join(heard))
    assert count(align(said, heard)) == Counts(len(said), theirs.substitutions, theirs.deletions, theirs.insertions)


def test_rows_missing_hypotheses_and_alignments(tmp_path):
    ref, hyp, groups = files(
        tmp_path, ref="\ufeffa\tcat dog hen\r\n\r\nb fox fox\nc\n", hyp="c cat\na Cat, hen!", groups="a x|y\nb z\nc z"
    )
    outputs = "--json", tmp_path / "s.json", "--alignments", tmp_path / "ali"
    result = invoke(main, "score", ref, hyp, "--by", groups, *outputs)
    assert "counted as deletions" in result.stderr and "x\\|y" in result.stdout
    figures = json.loads((tmp_path / "s.json").read_text())
    assert [(row["name"], round(row["rate"])) for row in figures["rows"]] == [("x|y", 33), ("z", 150)]
    assert [figures["total"][key] for key in ("words", "deletions", "insertions", "rate")] == [5, 3, 1, 80]
    assert (tmp_path / "ali").read_text().startswith("a\nREF cat dog hen\nHYP cat *   hen\n        D\n")
    assert "| mine | 80.00 |" in invoke(main, "table", "--row", "mine", tmp_path / "s.json").stdout


def test_stm_labels_and_ignored_stretches_are_not_words(tmp_path):
    ref, hyp = files(
        tmp_path,
        ref_stm=";; note\nr 1 A 0 1 <o,f0,male> cat dog\nr 1 gap 1 3 IGNORE_TIME_SEGMENT_IN_SCORING\nr 1 B 3 4 hen\n",
        hyp_STM="r 1 A 0.0 1.0 cat dog\nr 1 B 1.2 2 fox\nr 1 B 3 4 fox\n",
    )
    result = score(ref, hyp, by=["speaker"])
    assert [(row.name, row.counts) for row in result.rows] == [("A", Counts(2)), ("B", Counts(1, 1))]


def test_refusals(tmp_path):
    ref, extra, twice, stm = files(tmp_path, ref="a cat", extra="a cat\nb dog", twice="a cat\na dog", x_stm="r 1 A 1")
    assert "extra:2: b is not in the reference" in refusal(main, "score", ref, extra)
    assert "twice:2: a is there already" in refusal(main, "score", ref, twice)
    assert "x.stm:1: expected" in refusal(main, "score", stm, stm)
    assert "need speakers and times" in refusal(main, "score", ref, ref, "--metric", "cpWER")
    assert "no group for b" in refusal(main, "score", extra, extra, "--by", ref)


def test_interval_matches_plain_resampling():
    rng = np.random.default_rng(1)
    words = rng.integers(1, 20, 300)
    errors = rng.binomial(words, 0.2)
    picks = rng.integers(300, size=(4000, 300))
    plain = np.percentile(100 * errors[picks].sum(1) / words[picks].sum(1), [2.5, 97.5])
    np.testing.assert_allclose(bootstrap_interval(list(map(Counts, words, errors, strict=True))), plain, atol=0.2)


turns = st.lists(st.tuples(st.sampled_from("ABC"), sentences), min_size=1, max_size=6)


@given(turns, turns, st.sampled_from(["cpwer", "tcpwer"]))
def test_speaker_metrics_are_meetevals(tmp_path_factory, said, heard, metric):
    meeteval = pytest.importorskip("meeteval")
    sides = [
        [
            {"session_id": "r", "speaker": who, "start_time": 3 * i, "end_time": 3 * i + 2, "words": " ".join(words)}
            for i, (who, words) in enumerate(side)
        ]
        for side in (said, heard)
    ]
    paths = files(tmp_path_factory.getbasetemp(), ref_json=json.dumps(sides[0]), hyp_json=json.dumps(sides[1]))
    options = {"collar": 1} if metric == "tcpwer" else {}
    theirs = getattr(meeteval.wer, metric)(*map(meeteval.io.SegLST, sides), **options)["r"]
    ours = score(*paths, metric, collar=1).total.counts
    assert (ours.errors, ours.words) == (theirs.errors, theirs.length)


def test_a_missing_recording_is_all_deletions(tmp_path):
    pytest.importorskip("meeteval")
    ref, hyp = files(tmp_path, ref_stm="r 1 A 0 1 cat\nq 1 A 0 1 dog hen", hyp_stm="r 1 spk0 0 2 cat")
    assert score(ref, hyp, "tcpwer").total.counts == Counts(3, deletions=2)


def test_characters_and_rules_of_ones_own(tmp_path):
    for name, content in {
        "ref": "u 你好 世界 ab",
        "hyp": "u 你 好世人 AB",
        "rules.py": "normalize = str.lower",
    }.items():
        (tmp_path / name).write_text(content)
    files = tmp_path / "ref", tmp_path / "hyp"
    assert score(*files, "cer", normalize="none").total.counts == Counts(6, 3, 0, 0)
    assert score(*files, "cer", normalize=tmp_path / "rules.py").total.counts == Counts(6, 1, 0, 0)


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs sclite")
def test_counts_agree_with_sclite(tmp_path):
    rng = np.random.default_rng(0)
    said = [rng.integers(500, size=rng.integers(1, 25)).tolist() for _ in range(300)]
    edits = [[]] * 2 + [[1000]] * 2 + [[None, 1001]] + [[None]] * 25
    heard = [[new or old for old in words for new in edits[rng.integers(len(edits))]] for words in said]
    for name, side in {"ref": said, "hyp": heard}.items():
        lines = [" ".join(f"w{word}" for word in words) for words in side]
        (tmp_path / name).write_text("".join(f"s-{n} {line}\n" for n, line in enumerate(lines)))
        (tmp_path / f"{name}.trn").write_text("".join(f"{line} (s-{n})\n" for n, line in enumerate(lines)))
    words = "sctk sclite -r ref.trn trn -h hyp.trn trn -i rm -o rsum stdout".split()
    (line,) = (line for line in shell(*words, cwd=tmp_path).stdout.splitlines() if "| Sum " in line)
    _, total, _, substitutions, deletions, insertions, *_ = map(int, re.findall(r"\d+", line))
    counts = score(tmp_path / "ref", tmp_path / "hyp", normalize="none").total.counts
    assert counts == Counts(total, substitutions, deletions, insertions) and counts.errors > 300


def test_der_has_three_parts_and_scores_overlap(tmp_path):
    reference, hypothesis = tmp_path / "true.rttm", tmp_path / "found.RTTM"
    reference.write_text(rttm([("A", 0, 10), ("A", 2, 3), ("B", 8, 18)]))
    hypothesis.write_text(rttm([("y", 0, 11), ("x", 11, 21)]))
    assert score(reference, hypothesis, "der").total.counts == Counts(20_000, 1000, 2000, 3000)
    assert score(reference, hypothesis, "der", collar=0.25).total.counts.words == 17_000
    invoke(main, "score", reference, hypothesis, "--json", tmp_path / "der.json")
    assert "30.00" in invoke(main, "table", "--row", "x", tmp_path / "der.json").stdout
    hypothesis.write_text("")
    assert score(reference, hypothesis, "der").total.counts == Counts(20_000, 0, 20_000, 0)


spoken = st.lists(st.tuples(st.sampled_from("ABC"), st.integers(0, 30), st.integers(1, 9)), min_size=1, max_size=8)


@given(spoken, spoken, st.sampled_from([0, 0.25]))
def test_der_is_that_of_the_library_on_the_whole_timeline(true, found, collar):
    sides = [Annotation(), Annotation()]
    for side, turns in zip(sides, (true, found), strict=True):
        for track, (speaker, start, length) in enumerate(turns):
            side[Span(start, start + length), track] = speaker
    sides = [side.support() for side in sides]
    expected = DiarizationErrorRate(2 * collar)(*sides, uem=Timeline([Span(0, 40)]))
    segments = [[Segment("r", who, s.start, s.end) for s, _, who in side.itertracks(True)] for side in sides]
    assert next(recording_units(*segments, collar)).counts.rate == pytest.approx(100 * expected)
