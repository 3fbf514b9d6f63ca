"""Guided source separation: arrays in, arrays out."""

from gss.batch import enhance_cuts, enhance_recording
from gss.beamform import beamform, covariance, mvdr, post_mask, souden_mvdr
from gss.cacgmm import cacgmm
from gss.channels import envelope_variance
from gss.enhance import enhance
from gss.errors import InputError
from gss.online import Stream
from gss.settings import PRESETS, Settings
from gss.stft import istft, stft
from gss.task import FileOptions
from gss.wpe import wpe

__all__ = [
    "PRESETS",
    "FileOptions",
    "InputError",
    "Settings",
    "Stream",
    "beamform",
    "cacgmm",
    "covariance",
    "enhance",
    "enhance_cuts",
    "enhance_recording",
    "envelope_variance",
    "istft",
    "mvdr",
    "post_mask",
    "souden_mvdr",
    "stft",
    "wpe",
]
