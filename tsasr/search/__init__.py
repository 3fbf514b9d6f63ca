"""Searches over the output of a model."""
