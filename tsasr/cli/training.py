"""`tsasr train` and `tsasr export`."""

from pathlib import Path
from typing import Any

import click

from gss import command


@click.command()
@click.argument("config")
@click.argument("data", type=Path, nargs=-1, required=True)
@click.option("-o", "--out", type=Path, required=True, help="The model's folder.")
@click.option("--valid", type=Path, help="A data directory whose loss is logged after each epoch.")
@click.option("--set", "changes", metavar="TABLE.KEY=VALUE", multiple=True, help="Change a setting of CONFIG.")
@click.option("--reverberate", type=Path, multiple=True, help="More data, which is always played in a room.")
@click.option("--noises", type=Path, help="A folder of noise recordings.  [default: synthetic noise]")
@click.option("--rirs", type=Path, help="A folder of room responses.  [default: synthetic rooms]")
@click.option("--tokenizer", type=Path, help="A sentencepiece model.  [default: learnt from DATA]")
@click.option("--init", type=Path, help="A model to start from, with its tokenizer.")
@click.option("--loss", type=click.Choice(["auto", "k2", "native"]), default="auto", help="auto: k2 if on a GPU.")
@click.option("--precision", type=click.Choice(["auto", "float32", "bfloat16", "float16"]), default="auto")
@click.option("--workers", type=click.IntRange(0), help="Processes that make batches.  [default: spare cores on a GPU]")
@command.device_option
@command.tolerance_option
def train(config: str, changes: tuple[str, ...], **options: Any) -> None:
    """Train a Conformer transducer on data directories. Run it again to resume.

    CONFIG is a TOML file, or one of the sizes tiny, S, M and L. One with the table [extractor] trains that instead.
    """
    from tsasr.train.config import read_config
    from tsasr.train.run import train as run_train

    run_train(read_config(config, changes), **options, say=click.echo)


@click.command()
@click.argument("model", type=Path)
@click.option("-o", "--out", type=Path, required=True, help="A new folder.")
@click.option("--mode", type=click.Choice(["streaming", "full"]), help="[default: streaming, if the model can]")
@click.option("--int8", is_flag=True, help="Store the weights in 8 bits.")
@click.option("--adapter", type=Path, metavar="FILE", help="Build in this adapter from 'tsasr adapt'.")
@click.option("--force", is_flag=True, help="Replace an earlier export in the folder.")
def export(**options: Any) -> None:
    """Write a model that 'tsasr train' made as ONNX files for sherpa-onnx, or with listen.py if it is anchored."""
    from tsasr.export import export as run_export

    run_export(**options)
