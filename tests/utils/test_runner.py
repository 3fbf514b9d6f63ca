"""The runner's contract, here or on the scheduler that tests/cluster.sh has started."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.scenes import ROOT, SCHEDULER, shell

RUN = sys.executable, str(ROOT / "utils" / "run.py"), "--scheduler", SCHEDULER or "local", "--nfs-wait", "1"
SLEEPER = "bash", "-c", "echo $SLURM_JOB_ID$JOB_ID > id; touch began; exec sleep 120"
on_cluster = pytest.mark.skipif(not SCHEDULER, reason="runs under tests/cluster.sh")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a %j $folder").mkdir()
    monkeypatch.chdir(tmp_path / "a %j $folder")


def text(name):
    with open(name) as file:
        return file.read()


def start(*words):
    runner = subprocess.Popen([*RUN, *words], stderr=subprocess.PIPE, text=True)
    while runner.poll() is None and not os.path.exists("began"):
        time.sleep(0.01)
    return runner


def queue():
    return shell(*{"slurm": ["squeue", "-h"], "sge": ["qstat"], None: ["true"]}[SCHEDULER]).stdout


def program(name, script, monkeypatch):
    with open(name, "w") as file:
        file.write(f"#!/bin/bash\n{script}\n")
    os.chmod(name, 0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=":")


@pytest.mark.scheduler
def test_jobs_get_their_number_and_words():
    result = shell(
        *RUN, "--mem", "0.1G", "JOB=0:2", "log/JOB.log", "echo", "JOB-JOB $x;'\n#$ -x", "|", "cat", ">", "o JOB"
    )
    assert result.returncode == 0, result.stderr
    assert [text(f"o {n}") for n in range(3)] == [f"{n}-{n} $x;'\n#$ -x\n" for n in range(3)]
    log = text("log/1.log").splitlines()
    assert log[0].startswith("# echo '1-1") and log[-1].startswith("# Ended (code 0)")


@pytest.mark.scheduler
def test_failed_jobs_are_named_after_all_have_run():
    script = "mkdir alone || exit 5; sleep 0.3; rmdir alone; exit $((JOB == 2 ? 99 : 0))"
    result = shell(*RUN, "--max-jobs-run", "1", "JOB=1:3", "JOB.log", "bash", "-c", script)
    assert result.returncode == 1 and result.stderr.split()[-1] == "2.log" and "1 of 3" in result.stderr
    assert "(code 99)" in text("2.log") and "(code 0)" in text("3.log")


@pytest.mark.scheduler
def test_interrupt_stops_the_jobs():
    runner = start("--max-jobs-run", "1", "N=1:3", "N.log", "bash", "-c", "echo $$ > pid; touch began; exec sleep 120")
    runner.send_signal(signal.SIGINT)
    assert runner.wait(40) == 130 and not queue()
    assert text("1.log").splitlines()[-1].startswith(("# Ended (code 143)", "# Ended (code 137)"))
    assert shell("ps", "-o", "stat=", text("pid").strip()).stdout[:1] in ("", "Z")


def test_a_stopped_job_is_never_a_success():
    runner = start("log", "bash", "-c", "trap 'exit 0' TERM; touch began; sleep 120 & wait")
    runner.send_signal(signal.SIGINT)
    assert runner.wait(40) == 130 and text("log").splitlines()[-1].startswith("# Ended (code 143)")


@pytest.mark.scheduler
@on_cluster
def test_a_job_that_the_scheduler_kills_is_a_failure():
    runner = start("log", *SLEEPER)
    shell("scancel" if SCHEDULER == "slurm" else "qdel", text("id").strip())
    assert runner.wait(40) == 1 and "log (killed)" in runner.stderr.read()
    assert text("log").splitlines()[-1].startswith("# Ended (code 1")


@pytest.mark.scheduler
@on_cluster
def test_a_requeued_job_is_waited_for():
    runner = start("log", "test", "-e", "began", "||", *SLEEPER)
    job = text("id").strip()
    shell(*(["scontrol", "requeue"] if SCHEDULER == "slurm" else ["qmod", "-rj"]), job)
    assert runner.wait(90) == 0 and text("log").count("# Started") == 2


@pytest.mark.scheduler
@on_cluster
def test_options_and_config_reach_the_scheduler():
    command = {"slurm": "sbatch -p other -A lab", "sge": "qsub -q other -A lab"}[SCHEDULER]
    with open("conf", "w") as file:
        file.write(f"\ufeff# ours\r\n\r\ncommand\t{command}  # note\r\ndefault gpu=0\r\n")
    script = "echo $SLURM_JOB_PARTITION$QUEUE $SLURM_JOB_ACCOUNT$SGE_ACCOUNT $OMP_NUM_THREADS"
    assert shell(*RUN, "--config", "conf", "--num-threads", 2, "log", "bash", "-c", script).returncode == 0
    assert "\nother lab 2\n" in text("log")
    refused = shell(*RUN, "--gpu", 1, "log", "true")
    assert refused.returncode == 1 and len(refused.stderr.splitlines()) == 1 and "gpu" in refused.stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["JOB=1:2", "log", "true"], "needs JOB"),
        (["JOB=2:1", "JOB.log", "true"], "not a range"),
        (["--mem", "4", "log", "true"], "such as 500M"),
        (["--time", "30", "log", "true"], "HOURS:MINUTES:SECONDS"),
        (["--scheduler", "slurm", "--config", "none", "log", "true"], "none: No such file"),
        (["--scheduler", "sge", "--config", __file__, "log", "true"], "test_runner.py:1: expected"),
    ],
)
def test_refusals(words, expected):
    result = shell(*RUN, *words)
    assert result.returncode and expected in result.stderr and "Traceback" not in result.stderr


def test_a_late_log_and_a_mute_scheduler_are_waited_out(monkeypatch):
    program("sbatch", "cat > script; (sleep 4; SLURM_ARRAY_TASK_ID=1 bash script) &>/dev/null &", monkeypatch)
    program("squeue", "mkdir asked 2>/dev/null && { echo timed out >&2; exit 1; }; true", monkeypatch)
    result = shell(*RUN, "--scheduler", "slurm", "--nfs-wait", 30, "log", "echo", "late")
    assert result.returncode == 0 and "squeue failed" in result.stderr and "\nlate\n" in text("log")


def test_jobs_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    shell(*RUN, "--max-jobs-run", 999, "JOB=1:200", "JOB.log", "printenv", "OMP_NUM_THREADS")
    shell(*RUN, "alone.log", "printenv", "OMP_NUM_THREADS")
    cores = len(os.sched_getaffinity(0))
    assert f"\n{max(cores // 200, 1)}\n" in text("7.log") and f"\n{cores}\n" in text("alone.log")


def test_each_job_gets_a_free_gpu(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("TMPDIR", os.getcwd())
    program("nvidia-smi", '[[ $1 == --query-gpu=uuid ]] && printf "GPU-a\\nGPU-c\\n"; echo GPU-b', monkeypatch)
    script = (
        "mkdir $CUDA_VISIBLE_DEVICES && sleep 0.3 && rmdir $CUDA_VISIBLE_DEVICES && echo $CUDA_VISIBLE_DEVICES >>used"
    )
    runners = [subprocess.Popen([*RUN, "--gpu", "1", "JOB=1:3", f"{n}.JOB.log", "bash", "-c", script]) for n in "xy"]
    assert [runner.wait(30) for runner in runners] == [0, 0]
    assert len(used := text("used").split()) == 6 and set(used) <= {"GPU-a", "GPU-c"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert "offers 1 GPU" in shell(*RUN, "--gpu", 2, "log", "true").stderr
