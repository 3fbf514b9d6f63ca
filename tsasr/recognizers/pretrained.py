"""Loading a transformers model, on the right device and in the right precision."""

import re
from pathlib import Path
from typing import Any

import transformers

from gss.errors import InputError
from tsasr.hardware import choose_device, choose_dtype
from tsasr.recognizers.base import ModelOptions


class Pretrained:
    """A model on the hub or in a folder."""

    def __init__(self, options: ModelOptions) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.name, self.precision = options.model, options.precision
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
            except OSError, TypeError, ValueError:
                if Path(self.name).exists():
                    raise
                return loader.from_pretrained(self.name, **options)
        except (OSError, TypeError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(f"{self.name}: cannot load a model from this folder or hub name: {cause}") from None

    def model(self, loader: Any, **options: Any) -> Any:
        return self.load(loader, dtype=self.dtype, **options).to(self.device).eval()
