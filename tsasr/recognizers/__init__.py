"""Speech recognisers behind one interface. Importing this package does not import torch."""

from tsasr.recognizers.base import DEFAULT_MODEL, RATE, ModelOptions, Recognizer, SearchOptions, Word, load_recognizer

__all__ = ["DEFAULT_MODEL", "RATE", "ModelOptions", "Recognizer", "SearchOptions", "Word", "load_recognizer"]
