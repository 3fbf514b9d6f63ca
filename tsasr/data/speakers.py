"""What a data directory says of its speakers."""

from pathlib import Path

from gss.errors import InputError
from gss.io.kaldi import read_table

ADULT = 18  # years


def read_ages(data: Path) -> dict[str, float]:
    ages = {}
    for speaker, (value, place) in read_table(data / "spk2age").items():
        if not value.replace(".", "", 1).isdecimal():
            raise InputError(f"{place}: the age {value!r} is not a number of years")
        ages[speaker] = float(value)
    return ages


def read_genders(data: Path) -> dict[str, str]:
    return {speaker: value.lower() for speaker, (value, _) in read_table(data / "spk2gender").items()}
