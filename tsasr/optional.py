"""Packages that only some commands need."""

import importlib
from typing import Any

from gss.errors import InputError

K2_ADVICE = "install the build for your torch from https://k2-fsa.github.io/k2/installation"
ONNX_ADVICE = "run 'utils/setup_env.sh onnx' in the checkout, or pip install '.[onnx]'"


def need(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        cause = " ".join(str(error).split())
        advice = K2_ADVICE if module == "k2" else ONNX_ADVICE
        raise InputError(f"{purpose} needs {module} ({cause}); {advice}") from None
