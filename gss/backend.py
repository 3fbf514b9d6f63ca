"""Where the arithmetic runs: NumPy on threads, or CuPy on a GPU. Nothing else in the package tells them apart."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gss.errors import InputError

type Array = Any  # a NumPy or CuPy array

CPU_TILE_BYTES = 16 << 20  # about one core's share of the last-level cache
MAX_THREADS = 8  # past this, Python's lock is the limit, and more jobs do better than more threads


def namespace(array: Array) -> Any:
    """The module that `array` belongs to."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def to_host(array: Array) -> np.ndarray:
    xp = namespace(array)
    return np.asarray(array if xp is np else xp.asnumpy(array))


def gpu_count() -> int:
    """The GPUs that CuPy can use; 0 without CuPy or a driver."""
    try:
        import cupy

        return int(cupy.cuda.runtime.getDeviceCount())
    except ImportError, RuntimeError:
        return 0


def thread_count() -> int:
    """The cores that this process may use, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, MAX_THREADS, int(limit) if limit.isdecimal() and int(limit) else cores)


@dataclass(frozen=True)
class Backend:
    xp: Any = np
    pool: ThreadPoolExecutor | None = None
    tile_bytes: int = CPU_TILE_BYTES

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return list(self.pool.map(function, items) if self.pool else map(function, items))

    def tiles(self, start: int, stop: int, bytes_each: int) -> list[slice]:
        """Runs of indexes, each as long as fits in a tile."""
        step = max(self.tile_bytes // bytes_each, 1)
        return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def choose_namespace(device: str) -> Any:
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device is auto, cpu or cuda, not {device!r}")
    if device != "cpu" and gpu_count():
        return sys.modules["cupy"]
    if device == "cuda":
        raise InputError(
            "--device cuda: CuPy is not installed, or finds no GPU; the cuda12 and cuda13 extras install it"
        )
    return np


@contextmanager
def open_backend(xp: Any) -> Iterator[Backend]:
    if xp is not np:
        free = xp.cuda.runtime.memGetInfo()[0] + xp.get_default_memory_pool().free_bytes()
        # A power of two, so that small changes in free memory change neither the tiles nor the rounding.
        yield Backend(xp, None, 1 << (max(free // 6, 1).bit_length() - 1))
        return
    # Threads take whole tiles, which scales better than BLAS's own threads and rounds the same for any count.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(thread_count()) as pool:
        yield Backend(np, pool if thread_count() > 1 else None)
