"""The `gss` command."""

import cProfile
import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from gss import command
from gss.backend import gpu_count
from gss.batch import enhance_cuts, enhance_recording, write_enhanced_manifest
from gss.errors import InputError
from gss.io.files import format_of
from gss.io.manifests import supervision_entry, write_manifest
from gss.io.rttm import read_rttms, write_rttm
from gss.settings import PRESETS, Settings
from gss.split import split
from gss.task import MIN_RATE, FileOptions, Output


@click.group("gss", cls=command.Program, context_settings=command.CONTEXT)
@click.version_option(package_name="tsasr")
def main() -> None:
    """Guided source separation for microphone arrays."""


@main.group()
def enhance() -> None:
    """Separate each speaker's turns from the rest."""


@main.group()
def utils() -> None:
    """Prepare manifests and jobs."""


def setting(*names: str, help: str, **options: Any) -> Callable[[Any], Any]:
    """An option that overrides a field of the preset."""
    default = getattr(Settings(), names[-1].split("/")[0].removeprefix("--").replace("-", "_"))
    shown = (
        "" if default is None else f"  [default: {('off', 'on')[default] if isinstance(default, bool) else default}]"
    )
    return click.option(*names, default=None, help=help + shown, **options)


def unused(name: str, kind: type) -> Callable[[Any], Any]:
    return click.option(name, type=kind, expose_value=False, help="Accepted, and has no effect.")


enhance_options = command.stack(
    command.channels_option,
    click.option("--preset", type=click.Choice(list(PRESETS)), default="default", help="Defaults for the settings."),
    setting("-i", "--bss-iterations", type=int, help="EM iterations."),
    setting("--use-wpe/--no-wpe", help="Dereverberate first."),
    setting("--wpe-taps", type=int, help="Frames in the WPE filter.  [default: by channels and frequency]"),
    setting("--wpe-iterations", type=int, help="WPE iterations."),
    setting("--use-beamformer/--no-beamformer", help="Without it, the output is the first channel, after WPE."),
    setting("--use-garbage-class/--no-garbage-class", help="Model the noise as a class of its own."),
    setting("--mask-floor", type=float, help="Lowest gain of the post-mask; 1 turns it off."),
    setting("--best-channels", type=int, help="Keep this many microphones in each window, by envelope variance."),
    setting("--window-duration", type=command.Seconds(), help="Segments within it share one model; 0 gives one each."),
    setting("--context-duration", type=command.Seconds(), help="Audio heard on both sides of the segments."),
    setting("--max-segment-length", type=command.Seconds(), help="Longest stretch under one beamformer."),
    setting("--online/--offline", help="Hear at most 1.1 s past the end of each segment."),
    click.option("--min-segment-length", type=command.Seconds(), default=0.0, help="Write no shorter segment."),
    click.option("--sample-rate", type=click.IntRange(MIN_RATE, 192000), help="Resample first.  [default: no]"),
    command.tolerance_option,
    command.device_option,
    click.option("-o", "--enhanced-manifest", type=Path, help="Write Lhotse cuts of the separated audio here."),
    click.option("--force-overwrite", is_flag=True, help="Make finished files again."),
    click.option("--profiler-output", type=Path, help="Write cProfile statistics here."),
    unused("--max-batch-duration", float),
    unused("--max-batch-cuts", int),
    unused("--num-buckets", int),
    unused("--num-workers", int),
)


def run(work: Callable[[Settings, FileOptions], list[Output]], given: dict[str, Any], *inputs: Path) -> None:
    for path in filter(None, (given["enhanced_manifest"], given["profiler_output"])):
        command.check_output(path, inputs)
    chosen = {field.name: given[field.name] for field in fields(Settings) if given.get(field.name) is not None}
    settings = replace(PRESETS[given["preset"]], **chosen)
    options = FileOptions(**{field.name: given[field.name] for field in fields(FileOptions)})
    with cProfile.Profile() if given["profiler_output"] else nullcontext() as profile:
        outputs = work(settings, options)
    if given["enhanced_manifest"]:
        write_enhanced_manifest(given["enhanced_manifest"], outputs)
    if profile:
        given["profiler_output"].parent.mkdir(parents=True, exist_ok=True)
        profile.dump_stats(given["profiler_output"])


@enhance.command()
@click.argument("audio", type=Path, nargs=-1, required=True)
@click.argument("rttm", type=Path)
@click.argument("out_dir", type=Path)
@command.recording_option
@enhance_options
def recording(audio: tuple[Path, ...], rttm: Path, out_dir: Path, recording_id: str | None, **given: Any) -> None:
    """Write OUT_DIR/REC/REC-SPK-START_END.flac for each turn of the RTTM.

    Several AUDIO files are the channels of one recording.
    """
    run(lambda *options: enhance_recording(audio, rttm, out_dir, recording_id, *options), given, *audio, rttm)


@enhance.command()
@click.argument("recording_cuts", type=Path)
@click.argument("segment_cuts", type=Path)
@click.argument("out_dir", type=Path)
@enhance_options
def cuts(recording_cuts: Path, segment_cuts: Path, out_dir: Path, **given: Any) -> None:
    """Write OUT_DIR/REC/REC-SPK-START_END.flac for each of SEGMENT_CUTS.

    RECORDING_CUTS says who speaks when in each whole recording. Either may be a data directory.
    """
    run(
        lambda *options: enhance_cuts(recording_cuts, segment_cuts, out_dir, *options),
        given,
        recording_cuts,
        segment_cuts,
    )


@main.command()
@click.argument("audio", type=Path, nargs=-1, required=True)
@click.option("-o", "--output", type=Path, required=True, help="The RTTM file to write.")
@command.speakers_option
@command.channels_option
@click.option("--recording-id", help="The recording's name in the RTTM.  [default: the audio's stem]")
def diarize(audio: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Find who speaks when, overlap included, from where each voice comes from.

    Several AUDIO files are the channels of one recording.
    """
    from gss.diarize import diarize_recording

    command.check_output(output, audio)
    write_rttm(output, diarize_recording(audio, **options))


@utils.command("rttm-to-supervisions")
@click.argument("rttm", type=Path)
@click.argument("out", type=Path)
@click.option("-c", "--channels", type=click.IntRange(1, 1024), default=1, help="How many the recordings have.")
def rttm_to_supervisions(rttm: Path, out: Path, channels: int) -> None:
    """Write Lhotse supervisions from an RTTM, or from a folder of them."""
    command.check_output(out, [rttm])
    files = sorted(p for p in rttm.rglob("*") if format_of(p) == ".rttm") if rttm.is_dir() else [rttm]
    turns = [turn for turn in read_rttms(files) if turn.duration]
    if not turns:
        raise InputError(f"{rttm}: no SPEAKER lines")
    write_manifest(out, (supervision_entry(replace(turn, channels=tuple(range(channels)))) for turn in turns))


@utils.command("gpu_check", context_settings={"ignore_unknown_options": True})
@click.argument("jobs", type=click.IntRange(1))
@click.argument("cmd", nargs=-1, required=True)
def gpu_check(jobs: int, cmd: tuple[str, ...]) -> None:
    """Fail if CMD would run more JOBS on this machine than it has GPUs. With no GPU, jobs use the CPU."""
    is_local = os.path.basename(" ".join(cmd).strip().partition(" ")[0]) in ("run.pl", "run.py")
    is_local &= not re.search(r"--scheduler[ =]+(slurm|sge)", " ".join(cmd))
    if is_local and 0 < (count := gpu_count()) < jobs:
        raise InputError(f"{jobs} jobs would share {count} GPU(s); use fewer jobs, or --device cpu")


@utils.command("split")
@click.argument("jobs", type=click.IntRange(1, 100_000))
@click.argument("manifest", type=Path)
@click.argument("out_dir", type=Path)
def split_command(jobs: int, manifest: Path, out_dir: Path) -> None:
    """Share a MANIFEST of segment cuts, or a data directory, among JOBS, with no window in two of them."""
    split(jobs, manifest, out_dir)
