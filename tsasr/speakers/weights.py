"""The speaker encoder's weights, which their makers publish inside the Resemblyzer package (Apache 2.0).

That package needs a C compiler to install, so only its wheel is fetched, from wherever pip is set to look.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

from gss.errors import InputError
from gss.io.files import write_atomically

RELEASE = "resemblyzer==0.1.4"
SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"


def voice_weights() -> Path:
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tsasr", "resemblyzer.pt")
    package = find_spec("resemblyzer")
    for path in [cached, *([Path(package.origin).with_name("pretrained.pt")] if package and package.origin else [])]:
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256:
            return path
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", folder, RELEASE]
        subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True)
        for wheel in Path(folder).glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                content = archive.read("resemblyzer/pretrained.pt")
            if hashlib.sha256(content).hexdigest() == SHA256:
                write_atomically(cached, content)
                return cached
    raise InputError(
        f"pip cannot fetch the speaker encoder. Run 'pip install --no-deps {RELEASE}', or for an array use --no-voices"
    )
