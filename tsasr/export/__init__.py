"""`tsasr export`: a model as ONNX files. Importing this package does not import torch."""

from typing import Literal

from gss.io.files import StrPath


def export(
    model: StrPath,
    out: StrPath,
    mode: Literal["full", "streaming"] | None = None,
    int8: bool = False,
    force: bool = False,
    adapter: StrPath | None = None,
) -> None:
    """Write encoder.onnx, decoder.onnx, joiner.onnx and tokens.txt. With `int8`, the names end in .int8.onnx.

    An anchored model also gives anchor.onnx, features.onnx, and listen.py, which runs them. An `adapter` is built in.
    """
    from tsasr.export.convert import convert

    convert(model, out, mode, int8, force, adapter)
