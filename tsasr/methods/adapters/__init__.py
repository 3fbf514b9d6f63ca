"""Ways to adapt a frozen model to a speaker. A new one is a file here, and a line below."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tsasr.methods.adapters.base import Method

SUFFIX, SHARED, RECORDS = ".safetensors", "shared", "records"  # the last two are folders beside the speakers' files
METHODS = {
    "residual": "residual.Residual",
    "embedding": "embedding.Embedding",
    "bases": "bases.Bases",
    "lhuc": "lhuc.Lhuc",
    "pooling": "pooling.Pooling",
    "codes": "codes.Codes",
    "ivector": "ivector.Ivector",
    "ivector-informative": "ivector.InformativeIvector",
    "additive": "input_norm.Additive",
    "multiplicative": "input_norm.Multiplicative",
    "linear": "linear_input.LinearInput",
    "svd": "svd.SvdBottleneck",
    "full": "full.Full",
}


def method_class(name: str) -> type[Method]:
    """Imported only now, so that the command line can list the names without torch."""
    module, _, kind = METHODS[name].partition(".")
    found: type[Method] = getattr(import_module(f"{__name__}.{module}"), kind)
    return found
