"""`tsasr data import-kaldi`."""

import subprocess
from dataclasses import replace
from pathlib import Path

import soundfile

from gss.errors import InputError
from gss.io.audio import DURATION_TOLERANCE
from gss.io.files import StrPath
from gss.io.kaldi import find_audio, find_file, read_kaldi
from gss.io.manifests import recording_entry
from gss.io.names import escape_name
from tsasr.data.directory import Directory, new_folder
from tsasr.data.features import absolute_entry, load_entry
from tsasr.data.validation import check


def import_kaldi(source: StrPath, out: StrPath, run_commands: bool = False, force: bool = False) -> Directory:
    """Write Lhotse manifests and the tables. Audio from an archive, or from a command, is saved in OUT/audio."""
    source, final = Path(source), Path(out).resolve()
    with new_folder(out, [source], force) as draft:

        def locate(key: str, value: str, place: str, folder: Path) -> Path:
            saved = draft / "audio" / f"{escape_name(key)}.wav"
            if value.endswith("|") and run_commands:
                _save_output(value[:-1], place, saved)
            elif value.rpartition(":")[2].isdecimal() and not find_file(value, folder):
                _save_entry(absolute_entry(value, place, folder), place, saved)
            else:
                return find_audio(key, value, place, folder)
            return saved

        directory = Directory.read(source, read_kaldi(source, locate))
        check(directory, source, False, DURATION_TOLERANCE)
        for name, recording in directory.recordings.items():
            if (path := recording.paths[0]).is_relative_to(draft):
                entry, moved = recording_entry(recording), final / path.relative_to(draft)
                entry["sources"][0]["source"] = str(moved)
                directory.recordings[name] = replace(recording, paths=(moved,), manifest=entry)
        directory.write(draft)
    return directory


def _save_output(command: str, place: str, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command], stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE
        )
    if result.returncode:
        said = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"{place}: the command ended with code {result.returncode}: {said}")


def _save_entry(entry: str, place: str, path: Path) -> None:
    audio = load_entry(entry, place)
    if not isinstance(audio, tuple):
        raise InputError(f"{place}: {entry} is a matrix, not audio")
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, audio[1], audio[0])
