#!/usr/bin/env python3
"""Run one of our commands and its peers on the same input, one after the other, and print a table.

    compare.py enhance MEETING --peer NAME 'COMMAND {audio} {rttm} {out}'
    compare.py cuts MEETING --peer NAME 'COMMAND {cuts} {segments} {out}'
    compare.py diarize MEETING --peer NAME 'COMMAND {audio} {out}.rttm'
    compare.py meeting MEETING --peer NAME 'COMMAND {audio} {rttm} {out}'     it writes {out}/transcript.stm
    compare.py transcribe DATA_DIR --peer NAME 'COMMAND {data}'               it prints 'ID words' lines
    compare.py score MEETING --peer NAME 'COMMAND {stm} {hypothesis}'

A MEETING is a folder such as 'tsasr simulate meeting' writes: NAME.rttm, NAME.flac or NAME.wav, dry/SPEAKER.flac and,
for word error rates, NAME.stm. 'cuts' also needs cuts.jsonl.gz and segments.jsonl.gz, and 'score' hypothesis.stm.
"""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

import quality
from measure import expand, format_runs, machine, measure

from gss.io.rttm import read_rttm
from tsasr.recognizers import DEFAULT_MODEL

OURS = {
    "enhance": "gss enhance recording {audio} {rttm} {out}",
    "cuts": "gss enhance cuts {cuts} {segments} {out}",
    "diarize": "gss diarize {audio} -o {out}.rttm",
    "meeting": "tsasr meeting {audio} -o {out} --language en --model {model}",
    "transcribe": "tsasr transcribe {data} --model {model}",
    "score": "tsasr score {stm} {hypothesis}",
}


def inputs_in(folder: Path) -> dict[str, Path]:
    rttm = next(folder.glob("*.rttm"), folder / "meeting.rttm")
    audio = rttm.with_suffix(".wav" if rttm.with_suffix(".wav").exists() else ".flac")
    named = {"cuts": "cuts.jsonl.gz", "segments": "segments.jsonl.gz", "hypothesis": "hypothesis.stm"}
    paths = {"data": folder, "audio": audio, "rttm": rttm, "stm": rttm.with_suffix(".stm")}
    return paths | {key: folder / name for key, name in named.items()}


def judge(options: argparse.Namespace, paths: dict[str, Path], folder: Path) -> dict[str, float]:
    if options.command == "transcribe":
        return {"WER %": quality.error_rate(paths["data"], folder / "stdout")}
    if options.command == "meeting":
        return {"cpWER %": quality.error_rate(paths["stm"], folder / "out" / "transcript.stm", "cpwer")}
    if options.command == "diarize":
        true, found = (len({turn.speaker for turn in read_rttm(path)}) for path in (paths["rttm"], folder / "out.rttm"))
        return {"DER %": quality.error_rate(paths["rttm"], folder / "out.rttm", "der"), "Extra speakers": found - true}
    if options.command == "score":
        print((folder / "stdout").read_text(), (folder / "stderr").read_text()[-300:], sep="")
        return {}
    figures = {"SDR dB": quality.mean_sdr(paths["data"], paths["rttm"], folder / "out")}
    if options.wer:
        figures["WER %"] = quality.separated_error_rate(paths["stm"], folder / "out", options.model)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=OURS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", nargs=2, metavar=("NAME", "COMMAND"), action="append", default=[])
    parser.add_argument("--options", default="", help="more options for our command, as --options='...'")
    parser.add_argument("--wer", action="store_true", help="also transcribe separated audio")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--keep", type=Path, help="a new folder for every system's output")
    options = parser.parse_args()

    paths = inputs_in(options.folder) | {"model": Path(options.model)}
    systems = [("ours", f"{OURS[options.command]} {options.options}"), *options.peer]
    runs = []
    with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as scratch:
        for index, (name, template) in enumerate(systems):
            folder = Path(scratch, str(index))
            folder.mkdir(parents=True)  # a used folder would let a system resume
            runs.append(measure(name, expand(template, paths | {"out": folder / "out"}), folder))
            runs[-1].quality = judge(options, paths, folder)
    print(f"{machine()}\n\n{format_runs(options.folder.name, runs)}")


if __name__ == "__main__":
    main()
