"""What differs between Slurm and Grid Engine: the words to submit, list and cancel an array."""

import os
import pwd
from pathlib import Path
from typing import NamedTuple, Protocol
from xml.etree import ElementTree


class Entry(NamedTuple):
    """One or more of an array's jobs, as the scheduler lists them."""

    is_dead: bool  # it stays in the list and will never run
    remark: str  # why it waits, if that is worth telling


class Scheduler(Protocol):
    config: str
    index_variable: str
    cores_variable: str

    def submit_flags(self, name: str, folder: Path, count: int, max_jobs: int | None) -> list[str]: ...

    def list_command(self, name: str) -> list[str]: ...

    def entries(self, listing: str, name: str) -> list[Entry]: ...

    def cancel_command(self, name: str) -> list[str]: ...


def _user() -> str:
    return pwd.getpwuid(os.getuid()).pw_name


class Slurm:
    config = """
        command sbatch
        option mem=* --mem=$0
        option num_threads=* --cpus-per-task=$0
        option gpu=* --gres=gpu:$0
        option time=* --time=$0
    """
    index_variable, cores_variable = "SLURM_ARRAY_TASK_ID", "SLURM_CPUS_PER_TASK"
    USUAL_REASONS = ("None", "Priority", "Resources", "JobArrayTaskLimit", "BeginTime", "Prolog")

    def submit_flags(self, name: str, folder: Path, count: int, max_jobs: int | None) -> list[str]:
        limit = f"%{max_jobs}" if max_jobs else ""
        # Slurm expands % in the whole path, and a backslash turns that off.
        output = os.devnull if "\\" in str(folder) else str(folder).replace("%", "%%") + "/%x.%a"
        return [f"--job-name={name}", f"--array=1-{count}{limit}", f"--output={output}", "--open-mode=append"]

    def list_command(self, name: str) -> list[str]:
        return ["squeue", "--all", "--noheader", f"--user={_user()}", f"--name={name}", "--format=%T %r"]

    def entries(self, listing: str, name: str) -> list[Entry]:
        rows = (line.partition(" ") for line in listing.splitlines())
        return [
            Entry(
                reason in ("launch failed requeued held", "JobHoldMaxRequeue", "DependencyNeverSatisfied"),
                reason if state == "PENDING" and reason not in self.USUAL_REASONS else "",
            )
            for state, _, reason in rows
        ]

    def cancel_command(self, name: str) -> list[str]:
        return ["scancel", f"--user={_user()}", f"--name={name}"]


class GridEngine:
    config = """
        command qsub
        option mem=* -l mem_free=$0
        option num_threads=* -pe smp $0
        option num_threads=1
        option gpu=* -l gpu=$0
        option time=* -l h_rt=$0
    """
    index_variable, cores_variable = "SGE_TASK_ID", "NSLOTS"

    def submit_flags(self, name: str, folder: Path, count: int, max_jobs: int | None) -> list[str]:
        limit = ["-tc", str(max_jobs)] if max_jobs else []
        # -C '' keeps a command's text from being read as flags.
        return ["-N", name, "-t", f"1-{count}", *limit, "-V", "-cwd", "-S", "/bin/bash", "-j", "y", "-C", ""]

    def list_command(self, name: str) -> list[str]:
        return ["qstat", "-xml", "-u", _user()]

    def entries(self, listing: str, name: str) -> list[Entry]:
        jobs = ElementTree.fromstring(listing).iter("job_list")
        failed = ["E" in job.findtext("state", "") for job in jobs if job.findtext("JB_name") == name]
        return [Entry(is_dead, "the error state, Eqw" if is_dead else "") for is_dead in failed]

    def cancel_command(self, name: str) -> list[str]:
        return ["qdel", name]


SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "sge": GridEngine()}
