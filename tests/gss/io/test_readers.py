import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gss import InputError
from gss.io.data import read_data
from gss.io.manifests import parse_supervision
from gss.io.records import Segment
from gss.io.rttm import read_rttm, read_turns, write_rttm
from tests.support.scenes import TURNS, rttm

CLEAN = rttm(TURNS)


def parse(folder, content):
    (folder / "x.rttm").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_rttm(folder / "x.rttm")


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN.replace(" ", "\t").replace("\n", "\r\n") + "\r\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" <NA>\n", "\n\n  "),
        CLEAN.replace("SPEAKER", "speaker").replace("room 1", "room <NA>"),
        ";; note\nSPKR-INFO room 1 <NA> <NA> <NA> unknown A <NA> <NA>\n" + CLEAN.rstrip() + " ;; the last",
        "".join(f"\ufeff{line}" for line in CLEAN.splitlines(True)[::-1]),
    ],
)
def test_rttm_as_people_save_it(tmp_path, variant):
    assert parse(tmp_path, variant) == parse(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"SPEAKER room 1 9.0", "found 4 fields"),
        (b"SPEAKER room 1 9 -0.5 <NA> <NA> B <NA> <NA>", "duration is negative"),
        (b"SPEAKER room 1 9,5 1 <NA> <NA> B <NA> <NA>", "start is '9,5'"),
        (b"SPEAKER room 1 nan 1 <NA> <NA> B <NA> <NA>", "not a number"),
        (b"SPEAKER room 1 9 1 <NA> <NA> Speaker B <NA>", "cannot hold spaces"),
        (b"SPEAKER room 1 9 1 <NA> <NA> <NA> <NA> <NA>", "name"),
        (b"SPEAKER room 1 9 1 <NA> <NA> Zo\xeb <NA> <NA>", "UTF-8"),
        (b"SPEKER room 1 9 1 <NA> <NA> B <NA> <NA>", "starts with SPEAKER"),
    ],
)
def test_broken_rttm_line(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"x.rttm:5: .*{cause}"):
        parse(tmp_path, CLEAN.encode() + line)


names = st.text("abZ-_/.éж", min_size=1, max_size=5)


@given(st.lists(st.tuples(names, names, st.integers(0, 10**7), st.integers(0, 10**5)), max_size=9))
def test_rttm_round_trip(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "trip.rttm"
    turns = [(recording, who, start / 1000, (start + length) / 1000) for recording, who, start, length in rows]
    write_rttm(path, [Segment(*turn) for turn in turns])
    assert sorted((t.recording, t.speaker, t.start, t.end) for t in read_rttm(path)) == sorted(turns)


@given(st.lists(st.sampled_from(["SPEAKER", "r", "1", "-1", "1e999", "<NA>", "\n", ";;", "\0", "é"]), max_size=24))
def test_any_rttm_is_read_or_refused(tmp_path_factory, words):
    try:
        turns = parse(tmp_path_factory.getbasetemp(), "SPEAKER r 1 " + " ".join(words))
    except InputError as error:
        assert "x.rttm:" in str(error)
    else:
        assert all(0 <= turn.start <= turn.end < 1e9 for turn in turns)


def test_choice_of_recording(tmp_path):
    path = tmp_path / "x.rttm"
    path.write_text(rttm(TURNS, "hall") + rttm(TURNS[:1], "lab"))
    assert len(read_turns(path, None, "hall")) == 4
    assert len(read_turns(path, "lab", "hall")) == 1
    with pytest.raises(InputError, match="room; it has hall, lab"):
        read_turns(path, None, "room")


def test_kaldi_directory(room):
    (room / "wav.scp").write_text("\ufeffroom\troom.wav\r\n\r\n")
    assert read_data(room).segments == [Segment("room", "room", 0, 10, "room")]
    (room / "segments").write_text("u room 1.5 -1\n")
    (room / "utt2spk").write_text("u A\n")
    (room / "text").write_text("u\n")
    assert read_data(room).segments == [Segment("room", "A", 1.5, 10, "u", "")]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("wav.scp", "room touch ran |", "wav.scp:1: .*shell command"),
        ("wav.scp", "room none.wav", "wav.scp:1: no such file"),
        ("wav.scp", "room room.wav\nroom room.wav", "wav.scp:2: room is there already"),
        ("segments", "u hall 0 1", "segments:1: recording hall"),
        ("segments", "u room 2 1", "segments:1: the end"),
        ("utt2spk", "other A", "one speaker for room"),
        ("utt2spk", "", "one speaker for room"),
        ("cuts.jsonl", '\n{"id": ', "cuts.jsonl:2: not JSON"),
        ("cuts.jsonl", json.dumps({"type": "MonoCut"}), "cuts.jsonl:1: not a Lhotse cut: it has no 'recording'"),
        ("cuts.jsonl", "[1]", "cuts.jsonl:1: not a Lhotse cut"),
    ],
)
def test_broken_data_directory(room, name, content, expected):
    (room / "wav.scp").write_text("room room.wav\n")
    (room / name).write_text(content)
    with pytest.raises(InputError, match=expected):
        read_data(room)


def test_a_start_that_is_no_number():
    with pytest.raises(InputError, match="s:1: the start is null"):
        parse_supervision({"start": None}, "s:1")


def test_truncated_archive(tmp_path):
    (tmp_path / "cuts.jsonl.gz").write_bytes(gzip.compress(b"{}" * 100)[:-9])
    with pytest.raises(InputError, match=r"cuts\.jsonl\.gz: "):
        read_data(tmp_path)
