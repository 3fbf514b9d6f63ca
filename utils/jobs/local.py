"""Jobs on this machine, sharing its cores and GPUs."""

import os
import time
from collections.abc import Sequence

from jobs.gpus import Gpus
from jobs.job import Job, Running, stop


def run_locally(jobs: Sequence[Job], max_jobs: int | None, threads: int | None, gpus_each: int) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not threads and os.environ.get("OMP_NUM_THREADS", "").isdecimal():
        threads = int(os.environ["OMP_NUM_THREADS"])
    gpus = Gpus(gpus_each) if gpus_each else None
    slots = min(len(jobs), max(cores // (threads or 1), 1), max_jobs or cores, gpus.slots if gpus else cores)
    waiting = list(reversed(jobs))
    running: dict[Running, list[str]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < slots:
                devices = gpus.take(is_idle=not running) if gpus else []
                if gpus and not devices:
                    break
                variables = {"CUDA_VISIBLE_DEVICES": ",".join(devices)} if gpus else {}
                running[Running(waiting.pop(), threads or cores // slots, variables, own_group=True)] = devices
            time.sleep(0.01)
            for ended in [entry for entry in running if entry.process.poll() is not None]:
                devices = running.pop(ended)
                ended.finish()
                if gpus:
                    gpus.release(devices)
    finally:
        stop(list(running))
