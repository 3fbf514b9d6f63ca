"""Tracing, quantising and writing."""

import logging
import tempfile
import warnings
from pathlib import Path

import torch

from gss.errors import InputError
from gss.io.files import StrPath, write_atomically
from tsasr.data.directory import check_new
from tsasr.export.graphs import Graph, graphs
from tsasr.models.config import Mode
from tsasr.models.store import load_model
from tsasr.optional import need

OPSET = 18


def export(model: StrPath, out: StrPath, mode: Mode | None = None, int8: bool = False, force: bool = False) -> None:
    """Write encoder.onnx, decoder.onnx, joiner.onnx and tokens.txt. With `int8`, the names end in .int8.onnx."""
    for module in ("onnx", "onnxscript", "onnxruntime"):
        need(module, "tsasr export")
    trained, units = load_model(model)
    config = trained.config
    mode = mode or ("streaming" if "streaming" in config.modes else "full")
    if mode not in config.modes:
        raise InputError(f"{model}: was not trained in the mode {mode}")
    if config.predictor != "stateless" or config.durations:
        raise InputError(f"{model}: sherpa-onnx needs a stateless predictor and no durations")
    check_new(Path(out), [model], force)
    parts = {name: _convert(graph, int8) for name, graph in graphs(trained.requires_grad_(False), mode).items()}
    for name in ("tokens.txt", *(f"{part}{kind}.onnx" for part in parts for kind in ("", ".int8"))):
        Path(out, name).unlink(missing_ok=True)  # so that two exports never mix
    for name, content in parts.items():
        write_atomically(Path(out, f"{name}{'.int8' * int8}.onnx"), content)
    write_atomically(Path(out, "tokens.txt"), "".join(f"{name} {number}\n" for number, name in enumerate(units.names)))


def _convert(graph: Graph, int8: bool) -> bytes:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    examples, axes = zip(*graph.inputs.values(), strict=True)
    logging.disable(logging.WARNING)  # both libraries give advice that does not apply
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph.module.eval(),
                examples,
                input_names=list(graph.inputs),
                output_names=graph.outputs,
                dynamic_shapes=axes,
                opset_version=OPSET,
                verbose=False,
            )
        assert program is not None
        proto = program.model_proto
        if int8:
            del proto.graph.value_info[:]
            stacked = {tensor.name for tensor in proto.graph.initializer if len(tensor.dims) > 2}
            exact = [node.name for node in proto.graph.node if stacked.intersection(node.input)]
            # On a CPU without VNNI, products of the full range of 8 bits can saturate.
            options = {"per_channel": True, "reduce_range": True, "nodes_to_exclude": exact}
            with tempfile.TemporaryDirectory() as folder:
                quantize_dynamic(proto, Path(folder, "int8.onnx"), ["MatMul", "Gather"], **options)
                proto = onnx.load(Path(folder, "int8.onnx"))
    finally:
        logging.disable(logging.NOTSET)
    for entry in (proto.graph, *proto.graph.node, *proto.graph.value_info, *proto.graph.input, *proto.graph.output):
        del entry.metadata_props[:]  # stack traces, with local paths
    onnx.helper.set_model_props(proto, {key: str(value) for key, value in graph.metadata.items()})
    return bytes(proto.SerializeToString())
