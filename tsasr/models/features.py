"""Kaldi's log mel filter bank with the settings of Lhotse, icefall and sherpa-onnx."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsasr.models.timing import EDGE, HOP, WINDOW

BINS = 80
FLOOR = float(np.log(np.finfo(np.float32).eps))  # what digital silence gives


@cache
def _extractor() -> Any:
    from lhotse.features.kaldi.layers import Wav2LogFilterBank

    with torch.inference_mode(False), warnings.catch_warnings(action="ignore"):  # about its own manifests
        return Wav2LogFilterBank(num_filters=BINS, snip_edges=True)


def whole_windows(samples: np.ndarray) -> Tensor:
    """Features (T, BINS) of the windows that lie wholly inside the samples."""
    features: Tensor = _extractor()(torch.from_numpy(samples.astype(np.float32))[None])[0]
    return features


def fbank(samples: np.ndarray) -> Tensor:
    """Features (T, BINS) of a whole utterance at 16 kHz, mirrored at its ends as with Kaldi's --snip-edges=false."""
    samples = np.pad(samples, (0, max(WINDOW - len(samples), 0)))
    return whole_windows(np.pad(samples, (EDGE, EDGE + HOP // 2), "symmetric"))
