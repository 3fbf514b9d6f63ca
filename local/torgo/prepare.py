#!/usr/bin/env python3
"""The TORGO database of dysarthric speech, as SPEAKER/SESSION/{prompts,wav_headMic,wav_arrayMic}/NUMBER.*"""

import re
import zlib
from pathlib import Path

import click
import soundfile

from gss import command
from gss.errors import InputError, log
from gss.io.files import read_text
from gss.io.kaldi import write_table
from tsasr.data.directory import new_folder

MICROPHONES = ("wav_headmic", "wav_arraymic")  # the first that has the utterance is used
SHORTEST = 0.2  # seconds


def words_of(prompt: str) -> str:
    """Nothing for a picture to describe, an instruction or a discarded take. A hint in brackets is not read out."""
    text = re.sub(r"\[[^\]]*\]", " ", prompt)
    return "" if re.search(r"\.jpe?g|^\s*xxx\s*$", text, re.IGNORECASE) else " ".join(text.split())


def is_usable(path: Path) -> bool:
    try:
        return bool(soundfile.info(path).duration >= SHORTEST)
    except soundfile.LibsndfileError:
        return False


@click.command("prepare.py", cls=command.Script, context_settings=command.CONTEXT)
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("out", type=Path)
def main(corpus: Path, out: Path) -> None:
    """Write the Kaldi directory OUT. A speaker's utterances are ordered by a hash of their text.

    So the first few are a mix of words and sentences, and the repeats of one prompt stay together.
    """
    tables: dict[str, dict[str, str]] = {"wav.scp": {}, "text": {}, "utt2spk": {}, "spk2gender": {}}
    files = {str(path).lower(): path for path in corpus.rglob("*")}
    silent = []
    for name, prompt in sorted(files.items()):
        found = re.fullmatch(r"(.*/([fm]c?\d\d)/session(\w+))/prompts/(\d+)\.txt", name)
        if not found or not (text := words_of(read_text(prompt))):
            continue
        takes = (files.get(f"{found[1]}/{microphone}/{found[4]}.wav") for microphone in MICROPHONES)
        if (audio := next(filter(is_usable, filter(None, takes)), None)) is None:
            silent.append(prompt)
            continue
        speaker = found[2].upper()
        key = f"{speaker}-{zlib.crc32(text.lower().encode()):08x}-{found[3]}-{found[4]}"
        tables["wav.scp"][key], tables["text"][key], tables["utt2spk"][key] = str(audio), text, speaker
        tables["spk2gender"][speaker] = speaker[0].lower()
    if not tables["text"]:
        raise InputError(f"{corpus}: has no prompts with audio, such as F01/Session1/prompts/0001.txt")
    if silent:
        log.warning("%s: has no usable audio, like %d prompts in all. They are left out", silent[0], len(silent))
    with new_folder(out, [corpus], force=True) as draft:
        for name, table in tables.items():
            write_table(draft / name, table)


if __name__ == "__main__":
    main()
