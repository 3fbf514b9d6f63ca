#!/usr/bin/env python3
"""Run a command, or an array of jobs, on this machine, as Kaldi's run.pl does.

    run.py [options] [JOB=FIRST:LAST] LOG COMMAND...

Every JOB in LOG and COMMAND becomes the job's number. Shell operators passed as words of their own (\\>, \\|, \\&\\&)
work as in Kaldi; every other word reaches the command unchanged. Needs only the standard library.
"""

import argparse
import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

OPERATORS = frozenset(["|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>>", "2>&1", ">&2", "(", ")"])
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Job:
    log: Path
    command: str


class Running:
    """A job's process group, and its log."""

    def __init__(self, job: Job, threads: int) -> None:
        self.job, self.began = job, time.monotonic()
        job.log.parent.mkdir(parents=True, exist_ok=True)
        header = "".join(f"# {line}\n" for line in (*job.command.splitlines(), f"Started at {time.ctime()}"))
        job.log.write_bytes(os.fsencode(header + "#\n"))
        with job.log.open("ab") as log:
            self.process = subprocess.Popen(
                ["bash", "-o", "pipefail", "-c", job.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)),
                process_group=0,
            )
        self.threads = threads

    def cancel(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGTERM)

    def finish(self) -> int:
        status = self.process.wait()
        code = 128 - status if status < 0 else status
        seconds = round(time.monotonic() - self.began)
        with self.job.log.open("a") as log:
            log.write(f"\n# Accounting: time={seconds} threads={self.threads}\n")
            log.write(f"# Ended (code {code}) at {time.ctime()}, elapsed time {seconds} seconds\n")
        return code


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments(arguments: list[str]) -> tuple[argparse.Namespace, list[Job]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--max-jobs-run", type=positive, help="jobs at once (default: as many as the cores hold)")
    parser.add_argument("--num-threads", type=positive, help="threads per job (default: an equal share of the cores)")
    for option in ("--mem", "--gpu", "--time", "--config"):
        parser.add_argument(option, help="for a scheduler; has no effect here")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)

    array = re.fullmatch(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?", options.words[0]) if options.words else None
    if array:  # Kaldi takes options after the range too
        parser.parse_args(options.words[1:], options)
    if len(options.words) < 2:
        parser.error("expected a log file and a command")
    if not array:
        if re.match(r"\w+=", options.words[0]):
            parser.error(f"{options.words[0]} is not a range such as JOB=1:4")
        return options, [make_job(options.words)]
    name, first, last = array[1], int(array[2]), int(array[3] or array[2])
    if last < first:
        parser.error(f"{array[0]} is an empty range")
    if last > first and name not in options.words[0]:
        parser.error(f"the log's name needs {name} in it, or all jobs would share one log")
    return options, [make_job([word.replace(name, str(n)) for word in options.words]) for n in range(first, last + 1)]


def make_job(words: list[str]) -> Job:
    return Job(Path(words[0]), " ".join(word if word in OPERATORS else shlex.quote(word) for word in words[1:]))


def run(jobs: list[Job], max_jobs: int | None, threads: int | None) -> list[Job]:
    """Run every job, and return those that failed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    slots = min(len(jobs), max_jobs or max(cores // (threads or 1), 1))
    waiting, failed = jobs[::-1], []
    running: list[Running] = []
    try:
        while waiting or running:
            while waiting and len(running) < slots:
                running.append(Running(waiting.pop(), threads or max(cores // slots, 1)))
            time.sleep(0.01)
            for ended in [entry for entry in running if entry.process.poll() is not None]:
                running.remove(ended)
                if ended.finish():
                    failed.append(ended.job)
    finally:
        for entry in running:
            entry.cancel()
        for entry in running:
            entry.finish()
    return [job for job in jobs if job in failed]


def main() -> None:
    options, jobs = parse_arguments(sys.argv[1:])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        failed = run(jobs, options.max_jobs_run, options.num_threads)
    except OSError as error:
        sys.exit(f"run.py: error: {error.filename}: {error.strerror}")
    if failed:
        lines = failed[0].log.read_text(errors="replace").splitlines()
        last = [line for line in lines if line and not line.startswith("#")][-1:]
        sys.exit(
            "\n".join(
                [*last, f"run.py: {len(failed)} of {len(jobs)} jobs failed; see", *(f"  {j.log}" for j in failed)]
            )
        )


if __name__ == "__main__":
    main()
