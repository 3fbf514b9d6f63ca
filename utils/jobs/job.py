"""One job: its command, its process and its log. Every back end runs jobs through this."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

OPERATORS = frozenset(["|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>>", "2>&1", ">&2", "(", ")"])
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_SECONDS = 10  # that a job gets to end after SIGTERM
_ENDED = re.compile(r"# Ended \(code (\d+)\) at .*, elapsed time \d+ seconds")


class RunnerError(Exception):
    """The jobs cannot be started."""


@dataclass(frozen=True)
class Job:
    log: Path
    command: str

    @classmethod
    def of(cls, words: Sequence[str]) -> "Job":
        """From LOG COMMAND..."""
        return cls(Path(words[0]), " ".join(word if word in OPERATORS else shlex.quote(word) for word in words[1:]))

    def note(self, *lines: str) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            log.write(os.fsencode("".join(f"# {line}\n" if line else "\n" for line in lines)))

    def end(self, code: int, seconds: int) -> None:
        self.note(f"Ended (code {code}) at {time.ctime()}, elapsed time {seconds} seconds")

    def code(self) -> int | None:
        """The exit code in the log's last line, if it has one yet."""
        ended = _ENDED.fullmatch("".join(last_lines(self.log)[-1:]))
        return int(ended[1]) if ended else None


def last_lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0))
            return [line for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    except OSError:  # not there yet, or a stale NFS handle
        return []


class Running:
    """A job's process. Under a scheduler it must stay in our process group, which is what the scheduler kills."""

    def __init__(self, job: Job, threads: int, variables: Mapping[str, str], own_group: bool) -> None:
        self.job, self.threads, self.own_group, self.began = job, threads, own_group, time.monotonic()
        job.note(*job.command.splitlines(), f"Started at {time.ctime()} on {socket.gethostname()}", "")
        with job.log.open("ab") as log:
            self.process = subprocess.Popen(
                ["bash", "-o", "pipefail", "-c", job.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **dict.fromkeys(THREAD_VARIABLES, str(threads)), **variables},
                start_new_session=own_group,
            )

    def send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            (os.killpg if self.own_group else os.kill)(self.process.pid, number)

    def finish(self, was_stopped: bool = False) -> None:
        status = self.process.wait()
        # A job can answer SIGTERM with 0, and Popen also reports 0 if a signal made it lose the real status.
        if was_stopped and not status:
            status = -signal.SIGTERM
        seconds = round(time.monotonic() - self.began)
        self.job.note("", f"Accounting: time={seconds} threads={self.threads}")
        self.job.end(128 - status if status < 0 else status, seconds)


def stop(running: Sequence[Running]) -> None:
    """End these jobs, by force if need be, and close their logs."""
    deadline = time.monotonic() + STOP_SECONDS
    for entry in running:
        entry.send(signal.SIGTERM)
    for entry in running:
        try:
            entry.process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            entry.send(signal.SIGKILL)
        entry.finish(was_stopped=True)
