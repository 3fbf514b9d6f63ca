"""`tsasr diarize`."""

from pathlib import Path
from typing import Any

import click

from gss import command
from gss.io.rttm import write_rttm
from tsasr.speakers.diarize import Diarizer


def _people(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, Path]:
    people: dict[str, Path] = {}
    for value in values:
        name, _, path = value.partition("=")
        name = "_".join(name.split())
        if not name or not path or name in people:
            raise click.BadParameter(f"{value!r} is not NAME=AUDIO with a name of its own")
        people[name] = Path(path).expanduser()  # the shell leaves a ~ after the = alone
    return people


speaker_options = command.stack(
    command.speakers_option,
    click.option(
        "--enroll", metavar="NAME=AUDIO", multiple=True, callback=_people, help="Name a speaker by their voice."
    ),
    click.option(
        "--voices/--no-voices", default=True, help="Without, an array's speakers are told apart by place alone."
    ),
)


@click.command()
@click.argument("inputs", metavar="AUDIO...|DATA_DIR", type=Path, nargs=-1, required=True)
@click.option("-o", "--output", type=Path, required=True, help="The RTTM file to write.")
@click.option(
    "--method", type=click.Choice(["auto", "spatial", "clustering"]), default="auto", help="auto: by the channels."
)
@speaker_options
@command.channels_option
@click.option("--recording-id", help="Its name in the RTTM, or the one to take from DATA_DIR.")
@click.option(
    "--job", metavar="N COUNT", type=(int, int), default=(1, 1), help="Do one share of DATA_DIR's recordings."
)
@command.tolerance_option
@command.device_option
def diarize(
    output: Path,
    method: str,
    num_speakers: int | None,
    enroll: dict[str, Path],
    voices: bool,
    device: str,
    **options: Any,
) -> None:
    """Find who speaks when: by place and voice for an array, and by voice for one microphone.

    Several AUDIO files are the channels of one recording.
    """
    from tsasr.diarize import diarize as run_diarize

    command.check_output(output, (*options["inputs"], *enroll.values()))
    write_rttm(output, run_diarize(diarizer=Diarizer(method, num_speakers, enroll, voices, device), **options))
