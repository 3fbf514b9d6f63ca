"""`tsasr simulate`."""

from importlib.util import find_spec
from pathlib import Path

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
