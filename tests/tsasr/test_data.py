"""`tsasr data`."""

import io
import os
import pickle
import shutil
import tempfile
from pathlib import Path

import kaldiio
import lhotse
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from gss.io.audio import Audio
from gss.io.data import read_data
from gss.io.kaldi import read_table
from tests.support.scenes import invoke, refusal, rttm, shell
from tsasr.cli import main
from tsasr.data.to_kaldi import export_kaldi

SEGMENTS = {"u1": ("B", 0.5, 3.5), "u2": ("A", 2.5, 5.5), "u3": ("B", 6.0, 8.5), "u4": ("A", 7.0, 7.5)}


@pytest.fixture
def kaldi(tmp_path, scene, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path("in")
    folder.mkdir()
    soundfile.write("my room.flac", scene.samples.T, 16000)
    (folder / "wav.scp").write_text("room my room.flac\n")
    (folder / "segments").write_text("".join(f"{key} room {a} {b}\n" for key, (_, a, b) in SEGMENTS.items()))
    (folder / "utt2spk").write_text("".join(f"{key} {who}\n" for key, (who, _, _) in SEGMENTS.items()))
    (folder / "text").write_text("".join(f"{key} words of {key}\n" for key in SEGMENTS))
    (folder / "spk2gender").write_text("A F\nB m\n")
    matrices = {key: np.full((3, 2), n, np.float32) for n, key in enumerate(SEGMENTS)}
    kaldiio.save_ark("feats.ark", matrices, scp=str(folder / "feats.scp"))
    return folder


def data(*words):
    return invoke(main, "data", *words).output


def ids(folder):
    return [segment.id for segment in read_data(folder).segments]


def accepted_by_kaldi(folder):
    """Kaldi's own check where KALDI_ROOT is set, and in any case its rule of order."""
    if root := os.environ.get("KALDI_ROOT"):
        result = shell(
            "utils/validate_data_dir.sh", "--no-feats", "--non-print", Path(folder).absolute(), cwd=f"{root}/egs/wsj/s5"
        )
        assert result.returncode == 0, result.stdout
    variables = os.environ | {"LC_ALL": "C"}
    return all(
        not shell("sort", key, "-C", Path(folder, "utt2spk"), env=variables).returncode for key in ("-k1,1", "-k2")
    )


def test_round_trip_keeps_audio_words_tables_and_features(kaldi, scene):
    assert "4 utterances, 2 speakers, 1 recordings" in data("import-kaldi", kaldi, "lhotse")
    lhotse.validate_recordings_and_supervisions(
        *(lhotse.load_manifest(f"lhotse/{name}.jsonl.gz") for name in ("recordings", "supervisions")), read_data=True
    )
    assert "renamed SPEAKER-ID" in data("export-kaldi", "lhotse", "out")
    assert accepted_by_kaldi("out") and data("validate", "out", "--read-audio")
    back = read_data("out")
    assert {s.id: (s.speaker, s.start, s.end) for s in back.segments} == {f"{v[0]}-{k}": v for k, v in SEGMENTS.items()}
    np.testing.assert_array_equal(Audio(back.recordings["room"]).read(0, 160000), soundfile.read("my room.flac")[0].T)
    assert kaldiio.load_scp("out/feats.scp")["B-u3"][0, 0] == 2 and Path("out/spk2gender").read_text() == "A f\nB m\n"
    data("export-kaldi", "lhotse", "out", "--fbank", 40, "--channels", 1, "--force")
    assert kaldiio.load_scp("out/feats.scp")["B-u1"].shape == (300, 40) and data("validate", "out")


@pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")
def test_pipes_run_only_on_request(kaldi):
    data("export-kaldi", kaldi, "piped", "--pipes", "--channels", 2)
    line = Path("piped/wav.scp").read_text()
    Path("piped/wav.scp").write_text(line.replace("room sox", "room touch ran; sox"))
    for words in (["validate", "piped"], ["import-kaldi", "piped", "out"], ["subset", "piped", "out"]):
        assert "wav.scp:1" in refusal(main, "data", *words) and not Path("ran").exists() and not Path("out").exists()
    data("import-kaldi", "piped", "out", "--run-commands")
    audio = Audio(read_data("out").recordings["room"])
    np.testing.assert_array_equal(audio.read(0, audio.length)[0], soundfile.read("my room.flac")[0][:, 2])


def test_audio_in_an_archive(kaldi):
    kaldiio.save_ark("wav.ark", {"room": (8000, np.arange(80000, dtype=np.int16))}, scp="in/wav.scp")
    data("import-kaldi", kaldi, "out")
    assert Audio(read_data("out").recordings["room"]).read(5, 6) == 5 / 2**15


@given(st.lists(st.tuples(*[st.text("aZ0-_+é", min_size=1, max_size=3)] * 2), min_size=1, unique_by=lambda row: row[0]))
def test_any_names_come_out_in_kaldis_order(rows):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        soundfile.write(folder / "a.wav", np.zeros(80), 8000)
        for file, value in {"wav.scp": "a.wav", "text": "x", "utt2spk": None}.items():
            (folder / file).write_text("".join(f"{key} {value or who}\n" for key, who in rows))
        export_kaldi(folder, folder / "out")
        assert accepted_by_kaldi(folder / "out") and len(ids(folder / "out")) == len(rows)


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("wav.scp", "room none.wav\n", "wav.scp:1: no such file"),
        ("wav.scp", "room in/text\n", "wav.scp:1: in/text: cannot be read as audio"),
        ("segments", "\nu1 room 9 12\n", "segments:2: u1 ends at 12.0 s"),
        ("segments", "u1 room 1 1\n", "segments:1: utterance u1 has no length"),
        ("text", "u1 a\n", "segments:2: utterance u2 has no text"),
        ("text", "u1\nu2\nu3\nu4\nu5 a\n", "text:5: there is no utterance u5"),
        ("spk2utt", "A u1 u2\nB u3 u4\n", "spk2utt:1: utt2spk gives u1 to B"),
        ("spk2gender", "A f\n", "segments:1: speaker B is not in in/spk2gender"),
        ("feats.scp", "u1 touch ran |\n", "feats.scp:1: expected"),
        ("feats.scp", "".join(f"{key} feats.ark:5\n" for key in SEGMENTS), "feats.scp:1: "),
        ("feats.scp", "".join(f"{key} pickle\n" for key in SEGMENTS), "does not point at a Kaldi matrix"),
    ],
)
def test_validate_names_the_line(kaldi, file, content, expected):
    Path("pickle").write_bytes(b"PKL" + pickle.dumps(io.BytesIO()))
    (kaldi / file).write_text(content)
    assert expected in refusal(main, "data", "validate", kaldi)


def test_subset_split_and_combine(kaldi):
    Path("list").write_text("A\r\n")
    data("subset", kaldi, "a", "--speakers", "list")
    data("subset", kaldi, "b", "--speakers", "list", "--invert")
    data("subset", kaldi, "c", "--min-duration", 1, "--per-speaker", 1)
    assert (ids("a"), ids("b"), ids("c")) == (["u2", "u4"], ["u1", "u3"], ["u1", "u2"])
    assert list(read_table("a/spk2gender")) == ["A"] and list(read_table("b/feats.scp")) == ["u1", "u3"]
    data("split", 3, kaldi, "parts")
    assert [ids(f"parts/{n}") for n in (1, 2, 3)] == [["u1"], ["u2"], ["u3", "u4"]]
    data("combine", "a", "b", "c", "-o", "all")
    assert sorted(ids("all")) == list(SEGMENTS) and data("validate", "all")

    assert "list:1: A is not in" in refusal(main, "data", "subset", "b", "x", "--speakers", "list")
    assert "too few" in refusal(main, "data", "split", 3, kaldi, "x", "--by", "speaker")
    assert "not empty" in refusal(main, "data", "subset", "a", kaldi)
    assert "would be lost" in refusal(main, "data", "subset", "a", "a", "--force")
    (kaldi / "text").write_text("u2 other words\n")
    data("subset", kaldi, "d")
    assert "u2 differs" in refusal(main, "data", "combine", "a", "d", "-o", "x") and not Path("x").exists()


def test_to_and_from_icefall(kaldi):
    data("export-icefall", kaldi, "manifests", "--channel", 2)
    cuts = {cut.id: cut for cut in lhotse.load_manifest("manifests/cuts_test_gss.jsonl.gz")}
    np.testing.assert_array_equal(cuts["u4"].load_audio()[0], soundfile.read("my room.flac")[0][112000:120000, 2])
    assert len(cuts) > 10 and len(lhotse.load_manifest("manifests/cuts_dev_ihm.jsonl.gz")) > 10
    Path("recogs").write_text("".join(f"{key}:\tref=['A']\n{key}:\thyp={[key, 'X']}\n" for key in cuts))
    assert data("import-icefall", "recogs") == "".join(f"{key} {key} X\n" for key in SEGMENTS)


def test_turns_from_an_rttm(kaldi):
    Path("a.rttm").write_text(rttm([("x", 0, 2), ("y", 8, 99)]) + rttm([("z", 1, 2)], "elsewhere"))
    for flags, expected in (([], [(0, 2), (8, 10)]), (["--crop"], [(0.5, 2), (8, 8.5)])):
        data("import-rttm", kaldi, "a.rttm", "-o", "out", "--force", *flags)
        assert [(s.start, s.end) for s in read_data("out").segments] == expected
    assert read_data("out").segments[0].channels == (0, 1, 2, 3)
