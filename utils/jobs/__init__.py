"""The job runner. It needs only the standard library."""
