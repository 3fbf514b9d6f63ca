"""Transcripts and data sets."""
