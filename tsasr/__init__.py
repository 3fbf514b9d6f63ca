"""Target-speaker speech recognition."""
