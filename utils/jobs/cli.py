"""Run a command, or an array of jobs, on this machine, Slurm or Grid Engine, with the arguments of Kaldi's run.pl.

    run.py [options] [JOB=FIRST:LAST] LOG COMMAND...

Every JOB in LOG and COMMAND becomes the job's number. Shell operators passed as words of their own (\\>, \\|, \\&\\&)
work as in Kaldi; every other word reaches the command unchanged.
"""

import argparse
import re
import signal
import sys
from pathlib import Path
from types import FrameType

from jobs.cluster import Array, run_task, task_command
from jobs.config import Config
from jobs.job import STOP_SIGNALS, Job, RunnerError, last_lines
from jobs.local import run_locally
from jobs.schedulers import SCHEDULERS

MAX_JOBS = 100_000


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def memory(text: str) -> str:
    size = re.fullmatch(r"(\d+)(?:\.(\d+))?([KMGT])I?B?|0", text.upper())
    if not size:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500M or 4G")
    if size[2]:  # Slurm takes only whole numbers
        return f"{round(float(f'{size[1]}.{size[2]}') * 1024 ** ('KMGT'.index(size[3]) - 1))}M"
    return size[1] + size[3] if size[1] else "0"


def duration(text: str) -> str:
    """As H:MM:SS, the one form that both schedulers read alike."""
    span = re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]?\d):([0-5]?\d)", text)
    if not span:
        raise argparse.ArgumentTypeError(f"{text!r} is not [DAYS-]HOURS:MINUTES:SECONDS, such as 0:30:00")
    return f"{24 * int(span[1] or 0) + int(span[2])}:{int(span[3]):02d}:{int(span[4]):02d}"


def parse_arguments(arguments: list[str]) -> tuple[argparse.Namespace, list[Job]]:
    parser = argparse.ArgumentParser("run.py", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scheduler", choices=["local", *SCHEDULERS], default="local")
    parser.add_argument("--max-jobs-run", type=count, help="jobs at once, at most")
    parser.add_argument("--num-threads", type=count, help="per job (default: here, a share of the cores; else 1)")
    parser.add_argument("--gpu", type=count, help="GPUs per job")
    parser.add_argument("--mem", type=memory, help="per job, such as 4G; for a scheduler")
    parser.add_argument("--time", type=duration, help="per job, such as 2:00:00; for a scheduler")
    parser.add_argument("--config", type=Path, help="partition, account and so on, as in Kaldi's queue.conf")
    parser.add_argument("--nfs-wait", type=count, default=70, help="seconds that a log may be late (default: 70)")
    parser.add_argument("--as-task", action="store_true", help=argparse.SUPPRESS)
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
        return options, [Job.of(options.words)]
    name, first, last = array[1], int(array[2]), int(array[3] or array[2])
    if not 0 <= last - first < MAX_JOBS:
        parser.error(f"{array[0]} is not a range of 1 to {MAX_JOBS} jobs")
    if last > first and name not in options.words[0]:
        parser.error(f"the log's name needs {name} in it, or all jobs would share one log")
    return options, [Job.of([word.replace(name, str(n)) for word in options.words]) for n in range(first, last + 1)]


def run(options: argparse.Namespace, jobs: list[Job]) -> None:
    scheduler = SCHEDULERS.get(options.scheduler)
    if scheduler and options.as_task:
        return run_task(jobs, scheduler)
    for job in jobs:
        if job.log.exists() and not job.log.is_file():
            raise RunnerError(f"{job.log}: a log must be a regular file")
        job.log.unlink(missing_ok=True)
    if not scheduler:
        return run_locally(jobs, options.max_jobs_run, options.num_threads, options.gpu or 0)

    config = Config()
    config.update(scheduler.config, options.scheduler)
    if options.config:
        config.read(options.config)
    given = {
        key: str(value) for key in ("mem", "num_threads", "gpu", "time") if (value := vars(options)[key]) is not None
    }
    array = Array(jobs, scheduler, options.nfs_wait)
    program, *site = config.command
    ours = scheduler.submit_flags(array.name, array.folder, len(jobs), options.max_jobs_run)
    array.run([program, *site, *config.flags(given), *ours], task_command(sys.argv[1:]))


def _exit_once(number: int, frame: FrameType | None) -> None:
    for other in STOP_SIGNALS:  # a second Ctrl-C must not cut the cancelling short
        signal.signal(other, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> None:
    options, jobs = parse_arguments(sys.argv[1:])
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _exit_once)
    try:
        run(options, jobs)
    except RunnerError as error:
        sys.exit(f"run.py: error: {error}")
    except OSError as error:
        sys.exit(f"run.py: error: {error.filename}: {error.strerror}")
    if failed := [job for job in jobs if job.code() != 0]:
        cause = [line for line in last_lines(failed[0].log) if not line.startswith("#")][-1:]
        names = (f"  {job.log}" + " (killed)" * ((job.code() or 0) > 128) for job in failed)
        sys.exit("\n".join([*cause, f"run.py: {len(failed)} of {len(jobs)} jobs failed; see", *names]))
