"""Loading a transformers model, on the right device and in the right precision."""

import re
from pathlib import Path
from typing import Any

import torch
import transformers

from gss.errors import InputError
from tsasr.recognizers.base import ModelOptions


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU")
    return torch.device(name)


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; emulated, it is many times slower than float32."""
    if precision != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[precision]
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


class Pretrained:
    """A model on the hub or in a folder."""

    def __init__(self, options: ModelOptions) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.name = options.model
        self.language = re.split("[-_]", options.language.lower())[0] if options.language else None
        self.device = choose_device(options.device)
        self.dtype = choose_dtype(options.precision, self.device)
        self.config = self.load(transformers.AutoConfig)
        self.kind: str = self.config.model_type

    def load(self, loader: Any, **options: Any) -> Any:
        """From the cache if it is there, so that only the first run needs the network."""
        try:
            try:
                return loader.from_pretrained(self.name, local_files_only=True, **options)
            except (OSError, TypeError, ValueError):
                if Path(self.name).exists():
                    raise
                return loader.from_pretrained(self.name, **options)
        except (OSError, TypeError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(f"{self.name}: cannot load a model from this folder or hub name: {cause}") from None

    def model(self, loader: Any, **options: Any) -> Any:
        return self.load(loader, dtype=self.dtype, **options).to(self.device).eval()

    def batch_seconds(self, on_cpu: float) -> float:
        return on_cpu if self.device.type == "cpu" else 600.0
