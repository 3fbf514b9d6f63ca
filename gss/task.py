"""One recording's segments as files: checked before any work, written atomically, and skipped once finished."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gss.backend import Backend, choose_namespace
from gss.enhance import check_width, separate_turns
from gss.errors import InputError, log
from gss.io.audio import DURATION_TOLERANCE, Audio, read_header, write_flac
from gss.io.files import link_atomically
from gss.io.names import segment_path
from gss.io.records import Recording, Segment
from gss.settings import Settings
from gss.windows import Plan, Span

MARK = "gss:"  # opens the comment in each file of ours
REVISION = 1  # raise it when the same settings come to give other audio
LOWEST_PEAK, HIGHEST_PEAK = 0.05, 0.99  # 16 bits hold audio between these well
MIN_RATE = 4000
MAX_PENDING_WRITES = 64


@dataclass(frozen=True)
class FileOptions:
    channels: Sequence[int] | None = None
    sample_rate: int | None = None  # None: the audio's own
    duration_tolerance: float = DURATION_TOLERANCE
    min_segment_length: float = 0.0
    force_overwrite: bool = False
    device: str = "auto"


@dataclass(frozen=True)
class Output:
    segment: Segment  # as given
    path: Path
    rate: int
    length: int
    stamp: str  # changes with anything that the audio depends on


class Task:
    """Separates `segments`, guided by all the recording's `turns`. Making one checks them, and writes nothing."""

    def __init__(
        self,
        recording: Recording,
        turns: list[Segment],
        segments: list[Segment],
        out_dir: Path,
        settings: Settings,
        options: FileOptions,
    ) -> None:
        self.turns, self.out_dir, self.options = turns, out_dir, options
        self._turns_by_id = {turn.id: turn for turn in turns}
        self.xp = choose_namespace(options.device)
        self.audio = audio = Audio(recording, options.sample_rate, options.duration_tolerance)
        check_rate(audio.rate, audio.name)
        check_width(min(len(audio.check_channels(options.channels)), 2), audio.name, settings)
        paths = [(segment, out_dir / segment_path(segment)) for segment in self._usable(segments)]
        # Segments that share a name differ by under 10 ms, and share the file.
        self.spans = {path: self._span(s) for s, path in sorted(paths, key=lambda pair: (pair[0].start, pair[0].end))}
        for segment, path in paths:
            check_width(len(self.spans[path].channels), segment.place if segment.channels else audio.name, settings)

        # A segment stands in for the turn that it was cut from, whose channels may differ.
        wanted = {(span.start, span.stop, span.speaker) for span in self.spans.values()}
        others = [s for s in map(self._span, turns) if s.length and (s.start, s.stop, s.speaker) not in wanted]
        self.plan = Plan([*others, *self.spans.values()], audio.length, audio.rate, settings)
        origins = {
            cell: digest(REVISION, settings, audio.rate, audio.stamp, replace(window, pieces=()))
            for cell, window in self.plan.windows(self.spans.values()).items()
        }
        self.stamps = {
            path: MARK + digest(span, [origins[cell] for cell, _ in self.plan.pieces(span)])
            for path, span in self.spans.items()
        }
        self.to_do: dict[Span, list[Path]] = {}
        shapes = self._survey()
        self.outputs = [Output(segment, path, *shapes[path], self.stamps[path]) for segment, path in paths]

    def _exact(self, segment: Segment) -> Segment:
        """The turn behind a segment, since Lhotse rounds a cut's times to samples and leaves the turn's."""
        turn = self._turns_by_id.get(segment.id, segment)
        is_same = max(abs(turn.start - segment.start), abs(turn.end - segment.end)) < 1e-3
        return turn if is_same and turn.speaker == segment.speaker else segment

    def _span(self, segment: Segment) -> Span:
        if not segment.speaker:
            raise InputError(f"{segment.place}: {segment.id} names no speaker")
        exact, audio = self._exact(segment), self.audio
        start, stop = (round(min(time * audio.rate, audio.length)) for time in (exact.start, exact.end))
        return Span(start, stop, segment.speaker, audio.check_channels(self.options.channels or segment.channels))

    def _usable(self, segments: list[Segment]) -> list[Segment]:
        audio = self.audio
        segments = [s for s in segments if s.duration >= self.options.min_segment_length]
        if segments and min(s.start for s in segments) >= audio.duration and len(segments) >= len(self.turns):
            raise InputError(
                f"{segments[0].place}: no turn starts before the end of {audio.name} ({audio.duration:.2f} s)"
            )
        if late := [s for s in segments if s.end > audio.duration + 0.005]:
            dropped = sum(s.start >= audio.duration for s in late)
            log.warning(
                f"{late[0].place}: {len(late)} turn(s) run past the end of {audio.name} ({audio.duration:.2f} s) "
                "and are cut there" + (f"; {dropped} start after it and are left out" if dropped else "")
            )
        if empty := [s for s in segments if s.start < audio.duration and not self._span(s).length]:
            log.warning(f"{empty[0].place}: {len(empty)} turn(s) have no length and are left out")
        return [s for s in segments if self._span(s).length]

    def _survey(self) -> dict[Path, tuple[int, int]]:
        """Each file's rate and length. Those that are missing, or made from other input or settings, join `to_do`."""
        shapes, foreign = {}, []
        for path, span in self.spans.items():
            shapes[path] = self.audio.rate, span.length
            header = None if self.options.force_overwrite or not path.exists() else read_header(path)
            if header and not header.comment.startswith(MARK):
                shapes[path] = header.rate, header.length
                foreign.append(path)
            elif not header or header.comment != self.stamps[path]:
                self.to_do.setdefault(span, []).append(path)
        if foreign:
            log.warning(
                f"{foreign[0]}: keeping {len(foreign)} file(s) from another program; --force-overwrite replaces them"
            )
        return shapes

    @property
    def seconds_to_do(self) -> float:
        return sum(span.length for span in self.to_do) / self.audio.rate

    def run(self, backend: Backend, advance: Callable[[float], object]) -> None:
        for folder in {path.parent for path in self.spans}:
            folder.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(1) as writer:
            writes: list[Future[None]] = []
            for span, samples in separate_turns(self.audio.read, self.plan, list(self.to_do), backend, self.audio.name):
                writes.append(writer.submit(self._write, span, samples))
                # A failed write stops the run soon, and a slow disk does not fill the memory.
                while writes and (writes[0].done() or len(writes) > MAX_PENDING_WRITES):
                    writes.pop(0).result()
                advance(span.length / self.audio.rate)
            for write in writes:
                write.result()

    def _write(self, span: Span, samples: np.ndarray) -> None:
        if peak := float(np.abs(samples).max()):
            samples = samples / peak * min(max(peak, LOWEST_PEAK), HIGHEST_PEAK)
        for path in self.to_do[span]:
            write_flac(path, samples, self.audio.rate, self.stamps[path])

    def link_truncated_names(self) -> None:
        """ESPnet looks for a file by round(100 t) and icefall by int(100 t), so link the second name to the first."""
        taken = {self.out_dir / segment_path(turn) for turn in self.turns} | set(self.spans)
        for output in self.outputs:
            for segment in (output.segment, self._exact(output.segment)):
                link = self.out_dir / segment_path(segment, int)
                if link not in taken and (link.is_symlink() or not link.exists() or self.options.force_overwrite):
                    link_atomically(link, output.path.name)


def check_rate(rate: int, name: str) -> None:
    if rate < MIN_RATE:
        raise InputError(f"{name}: its sample rate of {rate} Hz is below the limit of {MIN_RATE}")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
