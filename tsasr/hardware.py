"""The device and the precision that a model runs in."""

import torch

from gss.errors import InputError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU")
    return torch.device(name)


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; emulated, it is many times slower than float32."""
    if precision == "int8":
        raise InputError("--precision int8 is for ONNX models; 'tsasr export --int8' makes one")
    if precision != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[precision]
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def batch_seconds(device: torch.device, on_cpu: float) -> float:
    """How much audio to decode at once."""
    return on_cpu if device.type == "cpu" else 600.0
