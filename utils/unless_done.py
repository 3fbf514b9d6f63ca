#!/usr/bin/env python3
"""Run a command, unless it has succeeded before and its words, inputs and outputs are as they were then.

    unless_done.py STAMP [--input PATH]... [--output PATH]... -- COMMAND...

A file counts as changed when its size or its time of modification does. Needs only the standard library.
"""

import argparse
import hashlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
        yield from (Path(folder, name) for name in sorted(names))


def fingerprint(paths: list[Path], words: list[str]) -> str:
    digest = hashlib.sha256(ascii(words).encode())
    for file in (file for path in paths for file in files_in(path)):
        if file.exists():
            status = file.stat()
            digest.update(ascii((str(file.resolve()), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stamp", type=Path)
    parser.add_argument("--input", type=Path, action="append", default=[], help="a file or folder that it reads")
    parser.add_argument("--output", type=Path, action="append", default=[], help="a file or folder that it writes")
    divider = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, command = parser.parse_args(sys.argv[1:divider]), sys.argv[divider + 1 :]
    if not command:
        parser.error("expected -- and a command")
    if not shutil.which(command[0]):
        sys.exit(f"unless_done.py: error: {command[0]}: no such command; has the environment been set up?")

    before = fingerprint(options.input, command)
    if options.stamp.exists() and options.stamp.read_text() == fingerprint(options.output, [before]):
        print(f"  {options.stamp.name}: done already")
        return
    options.stamp.unlink(missing_ok=True)
    signal.signal(signal.SIGINT, lambda number, frame: None)  # Ctrl-C reaches the command too; wait for it
    if status := subprocess.call(command):
        sys.exit(128 - status if status < 0 else status)
    options.stamp.parent.mkdir(parents=True, exist_ok=True)
    options.stamp.write_text(fingerprint(options.output, [before]))


if __name__ == "__main__":
    main()
