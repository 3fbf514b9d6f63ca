"""Free GPUs for local jobs. A lock per device keeps one user's runners from taking the same one."""

import fcntl
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

from jobs.job import RunnerError

RETRY_SECONDS = 1.0


def _query(option: str) -> list[str]:
    try:
        result = subprocess.run(["nvidia-smi", option, "--format=csv,noheader"], capture_output=True, text=True)
    except FileNotFoundError:
        return []
    return [] if result.returncode else result.stdout.split()


class Gpus:
    """Those in CUDA_VISIBLE_DEVICES if it is set, and otherwise those on which nothing else computes."""

    def __init__(self, each: int) -> None:
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
        listed = _query("--query-gpu=uuid") if chosen is None else chosen.replace(",", " ").split()
        self.devices = [device for device in dict.fromkeys(listed) if device != "-1"]
        if len(self.devices) < each:
            raise RunnerError(f"--gpu {each}: this machine offers {len(self.devices)} GPU(s)")
        self.each, self.slots = each, len(self.devices) // each
        self._locks: dict[str, int] = {}
        self._next_try, self._has_told = 0.0, False

    def take(self, is_idle: bool) -> list[str]:
        """Devices for one job, or none for now."""
        if time.monotonic() < self._next_try:
            return []
        busy = _query("--query-compute-apps=gpu_uuid")
        taken: list[str] = []
        for device in self.devices:
            if len(taken) < self.each and device not in busy and self._lock(device):
                taken.append(device)
        if len(taken) == self.each:
            return taken
        self.release(taken)
        self._next_try = time.monotonic() + RETRY_SECONDS
        if is_idle and not self._has_told:
            self._has_told = True
            print("run.py: waiting for a free GPU; to share a busy one, set CUDA_VISIBLE_DEVICES", file=sys.stderr)
        return []

    def _lock(self, device: str) -> bool:
        path = Path(tempfile.gettempdir(), f"tsasr-{os.getuid()}-gpu-{quote(device, safe='')}.lock")
        descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self._locks[device] = descriptor
        return True

    def release(self, devices: list[str]) -> None:
        for device in devices:
            os.close(self._locks.pop(device))
        self._next_try = 0.0
