"""Each meeting recipe, from the first stage to the last, on a miniature of its corpus."""

import json
import shutil

import pytest

from gss.io.data import read_data
from tests.support.miniatures import MINIATURES
from tests.support.models import need_hub
from tests.support.scenes import ROOT, recipe, shell
from tsasr.score.normalize import load_normalizer

GROUPS = {
    "ami": ["EN2002b", "ES2004a"],
    "libricss": ["0L", "0S", "OV10", "OV20", "OV30", "OV40"],
    "chime6": ["S02 dining", "S02 kitchen", "S09 dining", "S09 kitchen"],
    "dipco": ["S01", "S03", "S06", "S07", "S08"],
    "alimeeting": ["R8000_M8000"],
    "notsofar1": ["MTG_30860_mc_plaza_0", "MTG_30860_mc_rockfall_0"],
}
CHANNELS = {"ami": 8, "libricss": 7, "chime6": 24, "dipco": 35, "alimeeting": 8, "notsofar1": 7}


def make_corpus(name, folder):
    need_hub()
    if name == "notsofar1":
        pytest.importorskip("meeteval")
    if name == "alimeeting" and not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")
    MINIATURES[name](folder)


@pytest.mark.parametrize("name", [name for name in MINIATURES if name not in ("ami", "notsofar1")])
def test_each_corpus_is_prepared_and_scored(name, tmp_path):
    make_corpus(name, tmp_path / "corpus")
    options = "--corpus", tmp_path / "corpus", "--work", tmp_path
    recipe(ROOT / "egs" / name, *options, "--stop-stage", 1)
    for system, part in {"close": "close", "distant": "distant", "gss": "array"}.items():
        segments = read_data(tmp_path / "data" / part).segments
        (tmp_path / "decode" / system).mkdir(parents=True)
        (tmp_path / "decode" / system / "text").write_text("".join(f"{s.id} {s.text}\n" for s in segments), "utf-8")
    recipe(ROOT / "egs" / name, *options, "--stage", 5, "--stop-stage", 5)
    scored = json.loads((tmp_path / "decode" / "gss" / "score.json").read_text())
    assert [row["name"] for row in scored["rows"]] == GROUPS[name] and scored["total"]["rate"] == 0
    assert len(segments[0].channels) == CHANNELS[name]


@pytest.mark.slow
def test_ami_trains_on_four_kinds_of_audio(tmp_path):
    make_corpus("ami", tmp_path / "corpus")
    (tmp_path / "train.toml").write_text("[training]\nepochs = 1\n")
    options = "--corpus", tmp_path / "corpus", "--work", tmp_path / "work"
    recipe(ROOT / "egs" / "ami", *options, "--stop-stage", 3)
    training = "--train", "true", "--train-part", "test", "--train-config", tmp_path / "train.toml"
    assert "Training" in recipe(ROOT / "egs" / "ami", *options, *training, "--stage", 8)
    count = len(read_data(tmp_path / "work" / "train_data" / "close").segments)
    assert f"{4 * count} utterances" in (tmp_path / "work" / "model.log" / "train.1.log").read_text()


# The pipeline is shared, so by default one corpus goes through all of it.
@pytest.mark.parametrize("name", [n if n == "ami" else pytest.param(n, marks=pytest.mark.slow) for n in MINIATURES])
def test_gss_beats_the_distant_microphone(name, tmp_path):
    make_corpus(name, tmp_path / "the corpus")
    options = ["--model", "openai/whisper-small" if name == "alimeeting" else "openai/whisper-tiny"]
    if name == "ami":
        options += ["--ablations", "true", "--ablate-channels", "2", "--ablate-iterations", "1"]
    if name == "notsofar1":
        turns = [f"SPEAKER {session} 1 0.5 3 <NA> <NA> x <NA> <NA>\n" for session in GROUPS[name]]
        (tmp_path / "my.rttm").write_text("".join(turns))
        options += ["--diarizer", "spatial,my.rttm"]
    printed = recipe(ROOT / "egs" / name, "--corpus", "the corpus", "--work", "my work", *options, cwd=tmp_path)

    work = tmp_path / "my work"
    close, distant, gss = (
        json.loads((work / "decode" / s / "score.json").read_text()) for s in ("close", "distant", "gss")
    )
    assert max(close["total"]["rate"], gss["total"]["rate"]) < 0.8 * distant["total"]["rate"]
    assert [row["name"] for row in gss["rows"]] == GROUPS[name]
    assert len(read_data(work / "data" / "array").segments[0].channels) == CHANNELS[name]
    page = (work / "RESULTS.md").read_text()
    assert f"{gss['total']['rate']:.2f}" in printed and "steps/separate.sh" in page and "# tsasr 0." in page
    assert (work / "report.html").read_text().count('type="audio/ogg"') >= 4
    if name == "ami":
        assert "22.8" in printed and "not ours" in page and "![WER by Microphones](microphones.png)" in page
        assert (work / "em_iterations.png").read_bytes().startswith(b"\x89PNG")
    if name == "notsofar1":
        rows = {cells[0]: cells[1:4] for line in printed.splitlines() if (cells := line.replace("|", "").split())}
        der, without, with_gss = map(float, rows["spatial"])
        assert der < 15 < float(rows["my.rttm"][0]) and with_gss < without and rows["oracle"][0] == "-"


def test_a_wrong_corpus_gives_one_error(tmp_path):
    result = shell(ROOT / "egs" / "ami" / "run.sh", "--corpus", tmp_path, "--work", tmp_path / "work", "--stage", 1)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1 and "Lhotse cannot prepare" in result.stderr


@pytest.mark.parametrize(
    ("name", "reference", "hypothesis"),
    [
        ("ami", "UM OKAY MM-HMM IT'S TWENTY FIVE EUROS", "Um, okay. Mm-hmm, it\u2019s €25."),
        ("libricss", "MISTER O'HARA CAME IN EIGHTEEN TWELVE", "'Mr. O'Hara came in 1812.'"),
        ("chime6", "hmm the [noise] third one", 'Mhm, the "3rd" one!'),
        ("alimeeting", "这个会议有三十个人OK", "這個會議, 有30個人。ok"),
        ("notsofar1", "<FILL/> OK we will set up one point five percent", "Uh... okay... we'll setup 1.5%."),
    ],
)
def test_rules_bring_a_recogniser_to_the_form_of_the_references(name, reference, hypothesis):
    normalize = load_normalizer(ROOT / "local" / name / "scoring.py")
    assert normalize(reference) == normalize(hypothesis) and len(normalize(reference)) >= 4
