"""The `tsasr` command. Each subcommand imports its work when it runs, so that the others start quickly."""

import atexit
import gc
import os
import sys

import click

from gss import command
from tsasr.cli.adaptation import adapt, adapters
from tsasr.cli.data import data
from tsasr.cli.recognition import download, latency, meeting, transcribe
from tsasr.cli.reporting import report, results
from tsasr.cli.scoring import score, table
from tsasr.cli.simulation import simulate
from tsasr.cli.speakers import diarize
from tsasr.cli.training import export, train


@click.group(
    "tsasr",
    cls=command.Program,
    context_settings=command.CONTEXT,
    commands=[
        meeting,
        diarize,
        transcribe,
        latency,
        train,
        adapt,
        adapters,
        export,
        download,
        score,
        table,
        results,
        report,
        data,
        simulate,
    ],
)
@click.version_option(package_name="tsasr")
def main() -> None:
    """Target-speaker speech recognition."""


def run() -> None:
    """As a program. Importing torch and transformers makes many lasting objects, and searching them for garbage again
    and again, and then taking them apart at exit, would add seconds to every run.
    """
    gc.set_threshold(200_000)
    try:
        main()
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
        atexit._run_exitfuncs()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(1 if isinstance(end.code, str) else end.code or 0)
