"""Guided source separation of a whole recording, window by window."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gss.backend import Array, Backend, choose_namespace, open_backend, to_host
from gss.errors import InputError, log
from gss.io.audio import finite
from gss.separate import separate_window
from gss.settings import Settings
from gss.windows import Plan, Span, Window, join

MAX_CHANNELS = 64

Reader = Callable[[int, int, Sequence[int]], np.ndarray]  # start, stop, channels: samples (D, N)


def enhance(
    samples: Array,
    rate: int,
    turns: Iterable[tuple[str, float, float]],
    settings: Settings | None = None,
    device: str = "auto",
) -> list[np.ndarray]:
    """The float32 samples of each turn (speaker, start, end), in seconds, from samples (channels, N)."""
    settings, samples = settings or Settings(), check_samples(samples)
    check_width(len(samples), "the audio", settings)
    channels, length = tuple(range(len(samples))), samples.shape[1]
    spans = []
    for speaker, start, end in turns:
        if not 0 <= start <= end < np.inf:
            raise InputError(f"{speaker}'s turn from {start} to {end} s is not a stretch of time")
        spans.append(Span(min(round(start * rate), length), min(round(end * rate), length), speaker, channels))
    audible = [span for span in spans if span.length]

    def read(start: int, stop: int, _: Sequence[int]) -> np.ndarray:
        return finite(samples[:, start:stop].astype(np.float32, copy=False))

    with open_backend(choose_namespace(device)) as backend:
        done = dict(separate_turns(read, Plan(audible, length, rate, settings), audible, backend, "the audio"))
    return [done.get(span, np.zeros(0, np.float32)) for span in spans]


def check_samples(samples: Array) -> np.ndarray:
    host = to_host(samples)
    if host.ndim != 2 or len(host) > MAX_CHANNELS:
        raise InputError(f"expected samples (channels, N) of at most {MAX_CHANNELS} channels, not {host.shape}")
    return host


def check_width(channels: int, name: str, settings: Settings) -> None:
    if channels < 2 and settings.use_beamformer:
        raise InputError(f"{name}: has one channel to work with, and separation needs at least two microphones")
    if channels > MAX_CHANNELS:
        raise InputError(f"{name}: has {channels} channels; choose at most {MAX_CHANNELS} with --channels")


def separate_turns(
    read: Reader,
    plan: Plan,
    wanted: Sequence[Span],
    backend: Backend,
    name: str,
    told: set[str] | None = None,
    quiet: bool = False,
) -> Iterator[tuple[Span, np.ndarray]]:
    """Each wanted turn with its samples, as soon as its last window is done. `told` holds the warnings given."""
    told = set() if told is None else told
    windows = plan.windows(wanted)
    layouts = {turn: plan.pieces(turn) for turn in wanted}
    visitors = defaultdict(list)
    for turn, layout in layouts.items():
        for cell, piece in layout:
            visitors[cell].append((turn, piece))

    gathered = defaultdict(list)
    for (cell, window), samples in zip(windows.items(), _read_ahead(read, list(windows.values())), strict=True):
        result = separate_window(samples, plan.rate, window, plan.settings, backend)
        if result.warning and not quiet and result.warning not in told:
            told.add(result.warning)
            log.warning(f"{name}: {result.warning} (first at {window.start / plan.rate:.0f} s)")
        for turn, piece in visitors[cell]:
            gathered[turn].append((piece, result.pieces[piece]))
            if len(gathered[turn]) == len(layouts[turn]):
                yield turn, join(gathered.pop(turn))


def _read_ahead(read: Reader, windows: Sequence[Window]) -> Iterator[np.ndarray]:
    """Each window's samples, read while the one before it is separated."""
    with ThreadPoolExecutor(1) as reader:
        pending = []
        for window in windows:
            pending.append(reader.submit(read, window.start, window.stop, window.channels))
            if len(pending) > 1:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)
