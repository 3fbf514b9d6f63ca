#!/usr/bin/env python3
"""Forward and backward through the pruned transducer loss on a CPU: ours beside k2, which must be installed.

A run is the simple loss, the choice of the band, a joiner that only adds, the pruned loss, and all their gradients.
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import torch
from torch import Tensor

WIDTH = 5
Step = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


def ours(acoustic: Tensor, language: Tensor, tokens: Tensor, counts: Tensor, frames: Tensor) -> Tensor:
    from tsasr.losses.pruned import Native, Targets, on_band

    targets = Targets(tokens, counts, frames)
    simple, band = Native().simple(acoustic, language, targets, WIDTH)
    pruned = Native().pruned(acoustic[:, :, None] + on_band(language, band), targets, band)
    return simple.values.sum() + pruned.values.sum()


def theirs(acoustic: Tensor, language: Tensor, tokens: Tensor, counts: Tensor, frames: Tensor) -> Tensor:
    import k2

    boundary = torch.stack([0 * counts, 0 * counts, counts, frames], 1)
    simple, flows = k2.rnnt_loss_smoothed(
        language, acoustic, tokens, 0, 0.25, 0.0, boundary, reduction="sum", return_grad=True
    )
    band = k2.get_rnnt_prune_ranges(*flows, boundary, WIDTH)
    logits = torch.add(*k2.do_rnnt_pruning(acoustic, language, band))
    total: Tensor = simple + k2.rnnt_loss_pruned(logits, tokens, band, 0, boundary, reduction="sum")
    return total


def measure(step: Step, shape: list[int], repeats: int) -> tuple[float, float, float]:
    """The median seconds; and the peak MB of the process, in all and above what its imports took."""

    def run(rows: int, frames: int, count: int, units: int) -> float:
        sides = [torch.randn(rows, length, units, requires_grad=True) for length in (frames, count + 1)]
        tokens, started = torch.randint(1, units, (rows, count)), time.perf_counter()
        step(sides[0], sides[1], tokens, torch.full((rows,), count), torch.full((rows,), frames)).backward()
        return time.perf_counter() - started

    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    run(2, 20, 10, 10)
    idle = peak()
    return statistics.median(run(*shape) for _ in range(repeats)), peak(), peak() - idle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=4, default=[16, 400, 100, 500], help="batch, frames, tokens, units")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    rows = {}
    for name, step in (("ours", ours), ("k2", theirs)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            rows[name] = fresh.submit(measure, step, options.shape, options.repeats).result()
    print("| | ms | Ratio | Peak MB | Without imports |\n|---|---:|---:|---:|---:|")
    for name, (seconds, whole, working) in rows.items():
        print(f"| {name} | {1000 * seconds:.0f} | {seconds / rows['ours'][0]:.2f} | {whole:.0f} | {working:.0f} |")


if __name__ == "__main__":
    main()
