"""`tsasr simulate`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np

from gss.errors import InputError
from tsasr.simulate.room import Room


@click.group()
def simulate() -> None:
    """Make recordings with known answers."""


@simulate.command()
@click.argument("out_dir", type=Path)
@click.option("--speech", type=Path, help="A folder in LibriSpeech's layout, such as dev-clean.")
@click.option("--script", type=Path, help="'VOICE words' lines, for Piper to speak.")
@click.option("--speakers", type=click.IntRange(2, 16), default=4, help="With --speech.")
@click.option("--seconds", type=click.FloatRange(1, 3600), default=90.0, help="No turn starts later.")
@click.option("--channels", type=click.IntRange(1, 8), default=Room.channels)
@click.option("--rt60", type=click.FloatRange(0.15, 1.0), default=Room.rt60, help="Reverberation time, in seconds.")
@click.option("--snr", type=click.FloatRange(-20, 100), default=10.0, help="In dB.")
@click.option("--seed", type=click.IntRange(0), default=0)
def meeting(
    out_dir: Path,
    speech: Path | None,
    script: Path | None,
    speakers: int,
    seconds: float,
    channels: int,
    rt60: float,
    snr: float,
    seed: int,
) -> None:
    """Write a data directory with one array recording of overlapping turns."""
    from tsasr.simulate.meeting import simulate_meeting
    from tsasr.simulate.speech import corpus_speech, spoken_script

    rng = np.random.default_rng(seed)
    if speech and not script:
        utterances = corpus_speech(speech, speakers, rng)
    elif script and not speech:
        utterances = spoken_script(script)
    else:
        raise click.UsageError("give either --speech or --script")
    if not find_spec("pyroomacoustics") or (script and not find_spec("piper")):
        raise InputError("simulation needs the simulate extra: pip install pyroomacoustics piper-tts")
    simulate_meeting(utterances, out_dir, Room(channels, rt60=rt60), seconds, snr, rng)


@simulate.command()
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option(
    "--shift",
    "shifts",
    type=click.IntRange(-100, 100),
    multiple=True,
    default=(-100, 0, 50, 100),
    help="Where the other talker starts, in percent; below 0, before the target.",
)
@click.option(
    "--ratio",
    "ratios",
    type=click.IntRange(-60, 60),
    multiple=True,
    default=(-5, 0, 5, 10, 20),
    help="Of the target to the other talker, in dB.",
)
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--alone", is_flag=True, help="Add nobody, and write only the utterances and their anchors.")
@click.option("--force", is_flag=True, help="Replace the data that is in OUT.")
def mixtures(alone: bool, shifts: tuple[int, ...], **options: Any) -> None:
    """Write a data directory in which another talker joins each utterance of DATA, once for each shift."""
    from tsasr.simulate.mixtures import simulate_mixtures

    simulate_mixtures(shifts=() if alone else shifts, **options)
