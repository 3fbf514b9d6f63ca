"""How good each command's output is."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from fast_bss_eval.numpy import sdr

from gss.io.names import segment_path
from gss.io.records import Segment
from gss.io.rttm import read_rttm
from tsasr.data.transcripts import read_transcript
from tsasr.data.writers import format_stm


def separated_file(folder: Path, turn: Segment) -> Path:
    name = segment_path(turn)
    found = [path for path in (folder / name, folder / name.name) if path.exists()]
    return found[0] if found else sys.exit(f"{folder} has no {name.name}")


def mean_sdr(meeting: Path, rttm: Path, separated: Path) -> float:
    """BSS-eval SDR against the dry speech, over turns of half a second or more, each held to [-10, 30] dB."""
    scores = []
    for turn in read_rttm(rttm):
        estimate, rate = soundfile.read(separated_file(separated, turn))
        first = round(turn.start * rate)
        dry = soundfile.read(meeting / "dry" / f"{turn.speaker}.flac", len(estimate), first)[0]
        if len(dry) >= rate // 2:
            scores.append(sdr(dry[None], estimate[None, : len(dry)], load_diag=1e-8)[0] if estimate.any() else -10)
    return float(np.clip(scores, -10, 30).mean())


def error_rate(reference: Path, hypothesis: Path, metric: str = "wer") -> float:
    figures = hypothesis.with_name("score.json")
    command = ["tsasr", "score", str(reference), str(hypothesis), "--metric", metric, "--json", str(figures)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return float(json.loads(figures.read_text())["total"]["rate"])


def separated_error_rate(stm: Path, separated: Path, model: str) -> float:
    turns = read_transcript(stm).segments
    files = [separated_file(separated, turn) for turn in turns]
    command = ["tsasr", "transcribe", "--model", model, "--language", "en", *map(str, files)]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    heard = [replace(turn, text=line.partition(" ")[2]) for turn, line in zip(turns, lines, strict=True)]
    (separated.parent / "heard.stm").write_text(format_stm(heard))
    return error_rate(stm, separated.parent / "heard.stm")
