"""Tracing, quantising and writing."""

import logging
import tempfile
import warnings
from pathlib import Path

import torch

from gss.errors import InputError
from gss.io.files import StrPath, write_atomically
from tsasr.data.directory import check_new
from tsasr.export.anchored import anchored_graphs
from tsasr.export.graphs import Graph, graphs
from tsasr.methods.adapters.store import Adapter
from tsasr.methods.anchoring import Anchoring
from tsasr.models.config import Mode
from tsasr.models.network import Identity
from tsasr.models.store import load_model
from tsasr.optional import need
from tsasr.recognizers.personal import attach

OPSET = 18
PARTS = ("features", "anchor", "encoder", "decoder", "joiner")
EXAMPLE = Path(__file__).with_name("listen.py")


def convert(model: StrPath, out: StrPath, mode: Mode | None, int8: bool, force: bool, adapter: StrPath | None) -> None:
    for module in ("onnx", "onnxscript", "onnxruntime"):
        need(module, "tsasr export")
    trained, units = load_model(model)
    config = trained.config
    mode = mode or ("streaming" if "streaming" in config.modes else "full")
    if mode not in config.modes:
        raise InputError(f"{model}: was not trained in the mode {mode}")
    if config.predictor != "stateless" or config.durations:
        raise InputError(f"{model}: an export needs a stateless predictor and no durations")
    anchoring = Anchoring.load(Path(model), config)
    if anchoring and mode != "streaming":
        raise InputError(f"{model}: an anchored model can be exported only as a stream")
    check_new(Path(out), [model], force)
    if adapter is not None and Path(adapter).is_dir():
        raise InputError(f"{adapter}: is a folder; an export holds one speaker's adapter, so name its file")
    own = None if adapter is None else Adapter.load(Path(adapter), Identity.of(str(model), Path(model)))
    trained.requires_grad_(False)
    if own and own.method.replaces_weights:
        trained.load_state_dict(own.own, strict=False)
    attached = attach([own], dtype=torch.float32)
    if anchoring:
        chosen = anchored_graphs(trained, anchoring.requires_grad_(False), units.unknown, attached)
    else:
        chosen = graphs(trained, mode, attached)
    files = {}
    for name, graph in chosen.items():
        quantised = int8 and not graph.is_exact
        files[f"{name}{'.int8' * quantised}.onnx"] = _convert(graph, quantised)
    if anchoring:
        files[EXAMPLE.name] = EXAMPLE.read_bytes()
    for name in ("tokens.txt", *(f"{part}{kind}.onnx" for part in PARTS for kind in ("", ".int8"))):
        Path(out, name).unlink(missing_ok=True)  # so that two exports never mix
    for name, content in files.items():
        write_atomically(Path(out, name), content)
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
