#!/usr/bin/env python3
"""Parts of LibriSpeech as data directories."""

from pathlib import Path

import click

from gss import command
from gss.errors import InputError
from gss.io.kaldi import read_table, write_table
from tsasr.data.directory import new_folder


def read_part(folder: Path) -> dict[str, dict[str, str]]:
    tables: dict[str, dict[str, str]] = {"wav.scp": {}, "text": {}, "utt2spk": {}}
    for chapter in sorted(folder.glob("*/*/*.trans.txt")):
        for key, (text, place) in read_table(chapter).items():
            if not (audio := chapter.parent / f"{key}.flac").is_file():
                raise InputError(f"{place}: there is no {audio}")
            for name, value in zip(tables, (str(audio), text, key.split("-")[0]), strict=True):
                tables[name][key] = value
    if not tables["text"]:
        raise InputError(f"{folder}: has no SPEAKER/CHAPTER/*.trans.txt; the corpus's folder is the one with the parts")
    return tables


@click.command("prepare.py", cls=command.Script, context_settings=command.CONTEXT)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("out", type=Path)
@click.argument("parts", nargs=-1, required=True)
def main(corpus: Path, out: Path, parts: tuple[str, ...]) -> None:
    """Write the Kaldi directory OUT/PART for each part, such as dev-clean."""
    for part, tables in {part: read_part(corpus / part) for part in parts}.items():
        with new_folder(out / part, [corpus / part], force=True) as draft:
            for name, table in tables.items():
                write_table(draft / name, table)


if __name__ == "__main__":
    main()
