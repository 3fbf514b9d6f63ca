"""`tsasr data export-icefall` and `import-icefall`: into and out of decode.py of icefall's AMI recipe."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np

from gss.errors import InputError
from gss.io.audio import write_flac
from gss.io.data import read_data
from gss.io.files import StrPath, read_lines
from gss.io.manifests import Entry, cut_entry, file_entry, recording_entry, write_manifest
from gss.io.records import Segment
from tsasr.recognizers import RATE

FILLER = "tsasr-filler-"
FILLERS = 12  # its sampler needs more cuts than its ten buckets
REQUIRED = ("dev_ihm", "test_ihm", "dev_sdm", "test_sdm")


def export_icefall(source: StrPath, out: StrPath, channel: int | None = None) -> None:
    """Write each segment's first channel as cuts_test_gss.jsonl.gz, and a little noise as the sets it insists on."""
    data, out = read_data(source), Path(out)
    cuts: list[Entry] = []
    for segment in data.segments:
        recording = recording_entry(data.recordings[segment.recording])
        if recording["sampling_rate"] != RATE:
            raise InputError(f"{segment.place}: icefall's model takes {RATE} Hz, not {recording['sampling_rate']}")
        own = replace(
            segment,
            end=min(segment.end, recording["duration"]),
            text=segment.text or "-",  # it divides by the number of words
            channels=(segment.channels or (0,))[:1] if channel is None else (channel,),
            extra={},
        )
        cuts.append(cut_entry(own, recording))

    noise = out / "filler.flac"
    write_flac(noise, np.random.default_rng(0).uniform(-0.01, 0.01, RATE), RATE)
    fillers = [
        cut_entry(
            Segment("filler", "-", 0.0, (30 + n) / 100, f"{FILLER}{n}", "-"), file_entry("filler", noise, RATE, RATE)
        )
        for n in range(FILLERS)
    ]
    write_manifest(out / "cuts_test_gss.jsonl.gz", cuts + fillers)
    for name in REQUIRED:
        write_manifest(out / f"cuts_{name}.jsonl.gz", fillers)


def import_icefall(recogs: StrPath) -> dict[str, str]:
    """The words of each utterance in a recogs-*.txt file."""
    texts = {}
    for place, line in read_lines(recogs):
        key, found, words = line.partition(":\thyp=")
        try:
            if found and not key.startswith(FILLER):
                texts[key] = " ".join(ast.literal_eval(words))
            elif not found and ":\tref=" not in line:
                raise ValueError
        except SyntaxError, TypeError, ValueError:
            raise InputError(f"{place}: expected 'ID:<tab>hyp=[words]', as icefall writes it") from None
    return texts
