"""Telling people apart by their voices."""
