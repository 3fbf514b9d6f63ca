"""The personalization recipe, on tones."""

import re
import sys

import numpy as np
import soundfile

from gss.io.data import read_data
from tests.support.scenes import ROOT, invoke, recipe, refusal, shell
from tests.support.tones import ACCENTS, RATE, save_accents
from tsasr.cli import main


def test_from_own_data_to_the_table(tones, tmp_path):
    data = save_accents(tmp_path / "my data", 12, accents=dict.fromkeys(ACCENTS, ACCENTS["ann"]))
    (data / "spk2age").write_text("ann 7\nbob 30\n")
    options = "--model", tones / "model", "--language", "", "--normalize", "none", "--enrol", 9, "--methods", "share"
    table = recipe(
        ROOT / "egs" / "personalize",
        "--source",
        "own",
        "--corpus",
        "my data",
        "--work",
        "my work",
        *options,
        cwd=tmp_path,
    )
    rates = {
        label.strip(): float(rate) for label, rate in re.findall(r"^\| ([a-z ]+)\| +([\d.]+) ", table, re.MULTILINE)
    }
    assert max(rates["share"], rates["shared adapter alone"]) < rates["base model"] / 2
    assert "Children" in (tmp_path / "my work" / "RESULTS.md").read_text()


def test_the_table_of_enrolment_sizes(accents, tmp_path):
    data = accents / "test"
    (tmp_path / "half").write_text(re.sub(r"^(s0\S+).*", r"\1", (data / "text").read_text(), flags=re.MULTILINE))
    systems = [
        ("base", 0, tmp_path / "half", "-"),
        ("own", 9, data / "text", accents / "adapters"),
        ("own", 3, tmp_path / "half", "-"),
    ]
    words = [word for system in systems for word in ("--system", *system)]
    lines = invoke(
        main, "adapters", "table", data, "-o", tmp_path / "page.md", "--normalize", "none", *words
    ).stdout.splitlines()
    base, own, curve = ([cell.strip() for cell in lines[index].split("|")[1:-1]] for index in (2, 3, -1))
    assert base[:7] == ["base", "50.0", "-", "-", "50.0", "50.0", "100.0"] and curve == ["own", "50.0", "0.0"]
    assert own[2] == "-100.0" and own[7:9] == ["2/2", f"{(accents / 'adapters' / 'ann.safetensors').stat().st_size:,}"]


def test_embeddings_tell_the_accents_apart(tones, tmp_path):
    speakers = {f"{name}{number}": accent for name, accent in ACCENTS.items() for number in range(4)}
    data = save_accents(tmp_path / "data", 5, accents=speakers)
    (data / "spk2age").write_text("".join(f"{name} {8 if 'ann' in name else 40}\n" for name in speakers))
    (data / "spk2gender").write_text("".join(f"{name} {'Fm'[int(name[-1]) % 2]}\n" for name in speakers))
    invoke(
        main, "adapt", data, "-o", tmp_path / "out", "--model", tones / "model", "--method", "embedding", "--epochs", 1
    )
    command = "adapters", "plot", tmp_path / "out", data, "-o", tmp_path / "plot.png"
    assert int(re.search(r"Child or adult +\| +(\d+)", invoke(main, *command).stdout)[1]) > 85
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    (data / "spk2age").write_text("ann0 eight\n")
    assert "spk2age:1: the age 'eight'" in refusal(main, *command)


def test_torgo_keeps_what_was_read_aloud(tmp_path):
    prompts = [
        "tear [as in tear up that paper]\r\n",
        "[say Ah-P-Eee repeatedly]",
        "input/images/1.jpg",
        "xxx",
        "yes",
        "no",
    ]
    session = tmp_path / "torgo" / "F" / "F03" / "Session2"
    for part in ("prompts", "wav_headMic", "wav_arrayMic"):
        (session / part).mkdir(parents=True)
    for number, prompt in enumerate(prompts):
        (session / "prompts" / f"{number:04d}.txt").write_text(prompt)
        soundfile.write(session / "wav_headMic" / f"{number:04d}.wav", np.zeros(RATE * (number < 4)), RATE)
    soundfile.write(session / "wav_arrayMic" / "0004.wav", np.zeros(RATE), RATE)
    result = shell(sys.executable, ROOT / "local" / "torgo" / "prepare.py", tmp_path / "torgo", tmp_path / "data")
    data = read_data(tmp_path / "data")
    found = {(s.speaker, s.text, data.recordings[s.recording].paths[0].parent.name) for s in data.segments}
    assert found == {("F03", "tear", "wav_headMic"), ("F03", "yes", "wav_arrayMic")} and "0005.txt" in result.stderr
