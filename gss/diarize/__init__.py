"""Who speaks when, from where each voice comes from. It needs no training and no array geometry."""

from gss.diarize.spatial import diarize, diarize_audio, diarize_recording

__all__ = ["diarize", "diarize_audio", "diarize_recording"]
