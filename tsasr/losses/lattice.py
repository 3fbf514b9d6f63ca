"""The sum over all paths through a band of a transducer's lattice, for RNN-T and TDT alike.

Node (t, s) of the band stands for frame t after starts[t] + s tokens. Arc k leaves it for steps[k] = (frames, tokens)
further on. A path begins at (0, 0), and ends with a blank that lands exactly after the last frame and the last token.
"""

import math
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import torch
from torch import Tensor

THREADED_SIZE = 100_000  # arcs below which threads cost more than they save
CENTRING = 1e-3  # breaks ties between ranges that hold all the mass, which rounding would otherwise decide


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _sum_paths(scores: np.ndarray, starts: np.ndarray, steps: np.ndarray, tokens: int, flow: np.ndarray) -> float:
    """The log sum for scores (T, S, K). `flow` starts as zeros, and gets the share of it that takes each arc."""
    frames, width, kinds = scores.shape
    forward = np.full((frames + 1, width), -np.inf)
    forward[0, 0] = 0.0
    back, across = np.empty(kinds, np.int64), np.empty(kinds, np.int64)  # to the node that each arc comes from
    terms = np.empty(kinds)

    def look_back(t: int) -> tuple[int, int]:
        """Fill `back` and `across` for frame t, and return the range of its nodes."""
        start = starts[t] if t < frames else tokens
        for k in range(kinds):
            back[k] = t - steps[k, 0]
            is_open = back[k] >= 0 and (t < frames or steps[k, 1] == 0)
            across[k] = start - steps[k, 1] - starts[back[k]] if is_open else width
        return (1 if t == 0 else 0), min(width, tokens - start + 1)

    for t in range(frames + 1):
        first, stop = look_back(t)
        for s in range(first, stop):
            best = -np.inf
            for k in range(kinds):
                source = s + across[k]
                terms[k] = forward[back[k], source] + scores[back[k], source, k] if 0 <= source < width else -np.inf
                best = max(best, terms[k])
            if best == -np.inf:
                continue
            total = 0.0
            for k in range(kinds):
                gap = terms[k] - best
                terms[k] = 1.0 if gap == 0 else 0.0 if gap < -25 else math.exp(np.float32(gap))
                total += terms[k]
            forward[t, s] = best + math.log(total)
            for k in range(kinds):
                if terms[k] > 0:
                    flow[back[k], s + across[k], k] = terms[k] / total

    # So far `flow` holds each arc's share of the node that it enters, so the way back needs only products.
    result = float(forward[frames, 0])
    visits = forward
    visits[:] = 0.0
    visits[frames, 0] = 1.0
    for t in range(frames, -1, -1):
        first, stop = look_back(t)
        for s in range(stop - 1, first - 1, -1):
            here = visits[t, s] if visits[t, s] > 1e-15 else 0.0  # no denormals
            for k in range(kinds):
                source = s + across[k]
                if 0 <= source < width:
                    share = flow[back[k], source, k] * here
                    flow[back[k], source, k] = share
                    visits[back[k], source] += share
    return result


def sum_paths(scores: Tensor, starts: Tensor, steps: Tensor, frames: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """Log sums (N,) for scores (N, T, S, K), and their gradient. With no path, the sum is -inf and the gradient 0."""
    values, offsets, arcs = (array.detach().cpu().contiguous().numpy() for array in (scores, starts, steps))
    flow = np.zeros_like(values)

    def run(row: int, length: int, count: int) -> float:
        if length < 1 or offsets[row, 0] > 0:
            return -math.inf
        return _sum_paths(values[row, :length], offsets[row], arcs, count, flow[row, :length])

    jobs = range(len(values)), frames.tolist(), tokens.tolist()
    if values.size < THREADED_SIZE:
        totals = list(map(run, *jobs, strict=True))
    else:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            totals = list(pool.map(run, *jobs))
    return scores.new_tensor(totals), torch.from_numpy(flow).to(scores.device)


@numba.njit(nogil=True, cache=True)
def _choose_starts(flow: np.ndarray, frames: np.ndarray, tokens: np.ndarray, width: int) -> np.ndarray:
    starts = np.zeros(flow.shape[:2], np.int64)
    for row in range(len(flow)):
        last = max(tokens[row] + 1 - width, 0)
        starts[row, max(frames[row], 1) :] = last
        for t in range(1, frames[row]):
            blanks, labels = flow[row, t, :, 0], flow[row, t, :, 1]
            middle = 0.0
            for u in range(tokens[row] + 1):
                middle += u * blanks[u] - labels[u] / 2
            # Neighbouring ranges overlap, never go back, and must still be able to reach the last token.
            lowest = max(starts[row, t - 1], last - (frames[row] - 1 - t) * (width - 1))
            best, starts[row, t] = -np.inf, lowest
            for start in range(lowest, min(starts[row, t - 1] + width - 1, last) + 1):
                kept = blanks[start : start + width].sum() - (labels[start - 1] if start else 0.0)
                kept -= CENTRING * abs(start + width / 2 - 0.75 - middle)
                if kept > best:
                    best, starts[row, t] = kept, start
    return starts


def choose_starts(flow: Tensor, frames: Tensor, tokens: Tensor, width: int) -> Tensor:
    """The band (N, T) that keeps the most of the flow (N, T, U + 1, 2) along blanks and labels (Kuang et al. 2022)."""
    starts = _choose_starts(flow.cpu().numpy(), frames.cpu().numpy(), tokens.cpu().numpy(), width)
    return torch.from_numpy(starts).to(flow.device)
