"""Jobs as one array on a scheduler. A job's log says how it ended; the scheduler only says whether it still may."""

import os
import re
import secrets
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from jobs.job import STOP_SECONDS, STOP_SIGNALS, Job, RunnerError, Running, last_lines, stop
from jobs.schedulers import Scheduler

KILLED = 137
LONGEST_PAUSE = 30.0  # seconds between questions to the scheduler


def run_task(jobs: Sequence[Job], scheduler: Scheduler) -> None:
    """On a node: the job that the scheduler has started us for. A requeued job adds to its log."""
    job = jobs[int(os.environ[scheduler.index_variable]) - 1]
    running = Running(job, int(os.environ.get(scheduler.cores_variable, 1)), {}, own_group=False)
    try:
        running.process.wait()
    except SystemExit:
        stop([running])
        raise
    running.finish()
    sys.exit(1 if job.code() else 0)  # Grid Engine gives 99 and 100 meanings of its own


class Array:
    def __init__(self, jobs: Sequence[Job], scheduler: Scheduler, nfs_wait: float) -> None:
        self.jobs, self.scheduler, self.nfs_wait = jobs, scheduler, nfs_wait
        # Jobs are found by name, which is known even if Ctrl-C comes before the scheduler has answered.
        self.name = f"{''.join(re.findall('[A-Za-z]+', jobs[0].log.stem)[:1]) or 'job'}-{secrets.token_hex(4)}"
        self.folder = jobs[0].log.absolute().parent / "q"  # for what the scheduler itself writes
        self._open = list(reversed(jobs))
        self._told: set[str] = set()

    def run(self, submit: Sequence[str], task: Sequence[str]) -> None:
        """Submit with these words a script that runs `task`, and return once every log is closed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        script = (
            f"#!/bin/bash\ncd {shlex.quote(os.getcwd())} || exit 1\nexport PATH={shlex.quote(os.environ['PATH'])}\n"
        )
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # so that we cancel after the submission, not during it
        result = self._call(submit, f"{script}exec {shlex.join(task)}\n")
        if result.returncode:
            raise RunnerError(f"{shlex.join(submit)}: {' '.join((result.stderr or result.stdout).split())}")
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            self._wait()
        finally:
            if not self._have_ended():
                self._cancel()
            self._close_logs()

    def _have_ended(self) -> bool:
        """A job that died of a signal does not count, because it may have been requeued."""
        while self._open and (code := self._open[-1].code()) is not None and code < 128:
            self._open.pop()
        return not self._open

    def _wait(self) -> None:
        pause = 1.0
        while not _within(pause, self._have_ended):
            if self._is_gone():
                _within(self.nfs_wait, self._have_appeared)
                return
            pause = min(1.5 * pause, LONGEST_PAUSE)

    def _have_appeared(self) -> bool:
        for folder in {job.log.parent for job in self._open}:
            if folder.is_dir():
                os.listdir(folder)  # makes an NFS client look again
        return self._have_ended()

    def _is_gone(self) -> bool:
        command = self.scheduler.list_command(self.name)
        result = self._call(command)
        if result.returncode:  # a busy or restarting scheduler says nothing about the jobs
            self._tell(f"{command[0]} failed, and will be asked again: {' '.join(result.stderr.split())}")
            return False
        entries = self.scheduler.entries(result.stdout, self.name)
        for entry in entries:
            if entry.remark:
                self._tell(f"{self.name} is held up: {entry.remark}")
        return all(entry.is_dead for entry in entries)

    def _cancel(self) -> None:
        self._call(self.scheduler.cancel_command(self.name))
        if not _within(2 * STOP_SECONDS, self._is_gone, step=1.0):
            self._tell(f"{self.name} is still listed; try {shlex.join(self.scheduler.cancel_command(self.name))}")

    def _close_logs(self) -> None:
        said = {path.suffix: path for path in self.folder.glob(f"{self.name}.*")}
        for index, job in enumerate(self.jobs, 1):
            if job.code() is None:
                words = last_lines(said[f".{index}"])[-3:] if f".{index}" in said else []
                opening = [""] if job.log.exists() else job.command.splitlines()
                job.note(*opening, "The scheduler killed this job, or never started it.", *words)
                job.end(KILLED, 0)
        for path in said.values():
            if not last_lines(path):
                path.unlink(missing_ok=True)

    def _call(self, words: Sequence[str], script: str = "") -> "subprocess.CompletedProcess[str]":
        # A user's default filters would hide our jobs from the listing.
        variables = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
        return subprocess.run(
            words, input=script, capture_output=True, errors="surrogateescape", cwd=self.folder, env=variables
        )

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            print(f"run.py: {message}", file=sys.stderr)


def _within(seconds: float, condition: Callable[[], bool], step: float = 0.2) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(step)
    return True


def task_command(arguments: Sequence[str]) -> list[str]:
    return [sys.executable, str(Path(__file__).resolve().parents[1] / "run.py"), "--as-task", *arguments]
