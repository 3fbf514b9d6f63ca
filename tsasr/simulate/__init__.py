"""Simulated recordings with known answers."""
