#!/usr/bin/env python3
"""Any folders of speech as a data directory with speakers and no text."""

import re
from pathlib import Path

import click

from gss import command
from gss.errors import InputError
from gss.io.audio import Audio
from gss.io.kaldi import write_table
from gss.io.records import Recording
from tsasr.data.directory import new_folder
from tsasr.recognizers.base import RATE
from tsasr.recognizers.pauses import speech_span
from tsasr.train.augment import audio_under

MARGIN = 0.1  # seconds of silence that are kept at each end


@click.command("prepare.py", cls=command.Script, context_settings=command.CONTEXT)
@click.argument("out", type=Path)
@click.argument("folders", type=click.Path(resolve_path=True, path_type=Path), nargs=-1, required=True)
def main(out: Path, folders: tuple[Path, ...]) -> None:
    """Write the Kaldi directory OUT. A file's speaker is its name up to a hyphen or underscore, or else its folder."""
    tables: dict[str, dict[str, str]] = {"wav.scp": {}, "segments": {}, "utt2spk": {}}
    for number, path in enumerate(path for folder in folders for path in audio_under(folder)):
        name = re.match(r"([^-_]+)[-_]", path.name)
        speaker = "_".join((name[1] if name else path.parent.name).split())
        audio, key = Audio(Recording(path.stem, (path,)), RATE), f"{speaker}-{number:07d}"
        start, stop = speech_span(samples := audio.read(0, audio.length).mean(0))
        if samples.any():
            times = f"{max(start / RATE - MARGIN, 0):.2f} {min(stop / RATE + MARGIN, audio.duration):.2f}"
            for table, value in zip(tables.values(), (str(path), f"{key} {times}", speaker), strict=True):
                table[key] = value
    if not tables["wav.scp"]:
        raise InputError(f"{folders[0]}: holds only silence")
    with new_folder(out, folders, force=True) as draft:
        for file, table in tables.items():
            write_table(draft / file, table)


if __name__ == "__main__":
    main()
