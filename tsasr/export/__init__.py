"""`tsasr export`: a model as the three ONNX files and the token table that sherpa-onnx loads."""

from tsasr.export.sherpa import export

__all__ = ["export"]
