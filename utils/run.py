#!/usr/bin/env python3
"""The job runner's entry point; see jobs/cli.py."""

from jobs.cli import main

if __name__ == "__main__":
    main()
