"""What the `gss` and `tsasr` command lines share: errors, option types and the progress bar."""

import logging
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from gss.errors import InputError, log


class Script(click.Command):
    """Turns bad input and failed writes into one line and a non-zero exit."""

    def invoke(self, ctx: click.Context) -> Any:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(f"{self.name}: warning: %(message)s"))
        log.addHandler(handler)
        try:
            return super().invoke(ctx)
        except InputError as error:
            sys.exit(f"{self.name}: error: {error}")
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            sys.exit(f"{self.name}: error: {cause}")
        finally:
            log.removeHandler(handler)


class Program(Script, click.Group):
    """A script with subcommands."""


class Channels(click.ParamType):  # type: ignore[type-arg]
    name = "0,2,4-7"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, ...]:
        channels: list[int] = []
        for part in value.split(","):
            bounds = [bound.strip() for bound in part.split("-")]
            if len(bounds) > 2 or not all(bound.isdecimal() for bound in bounds):
                self.fail(f"{value!r} is not a list such as 0,2,4-7", param, ctx)
            first, last = int(bounds[0]), int(bounds[-1])
            if not first <= last < 1024:
                self.fail(f"{part!r} is not a rising range of channels below 1024", param, ctx)
            channels += range(first, last + 1)
        return tuple(channels)


class Seconds(click.ParamType):  # type: ignore[type-arg]
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds: float = click.FLOAT.convert(value, param, ctx)
        if not 0 <= seconds < math.inf:
            self.fail(f"{value!r} is not a number of seconds, 0 or more", param, ctx)
        return seconds


CONTEXT = {"help_option_names": ["-h", "--help"], "show_default": True}

channels_option = click.option(
    "-c", "--channels", type=Channels(), help="Channels to use, counted from 0.  [default: all]"
)
device_option = click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="cuda fails if there is no GPU."
)
recording_option = click.option(
    "--recording-id", help="The recording's name in the RTTM.  [default: the audio's stem, or the RTTM's only one]"
)
speakers_option = click.option("--num-speakers", type=click.IntRange(1, 32), help="[default: as many as are found]")
tolerance_option = click.option(
    "--duration-tolerance", type=Seconds(), default=0.5, help="How far the files of a recording may differ in length."
)


def stack(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator."""

    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file's name")
    if path.is_file() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path}: is an input too, and would be lost")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise InputError(f"{path}: cannot be written, because {nearest} is read-only or not a folder")


@contextmanager
def progress(label: str, seconds: float) -> Iterator[Callable[[float], object]]:
    """A function that reports more seconds of audio done, to a bar if standard error is a terminal."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield lambda done: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    with tqdm(desc=label, total=seconds + 1e-3, bar_format=layout, leave=False) as bar:
        yield lambda done: bar.update(min(done, bar.total - bar.n))
