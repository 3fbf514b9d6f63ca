"""Dry speech to fill a meeting with: read from a corpus, or spoken by Piper voices."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr

from gss.errors import InputError
from gss.io.audio import Audio
from gss.io.files import read_lines
from gss.io.kaldi import read_table
from gss.io.records import Recording
from tsasr.recognizers import RATE

VOICES = "rhasspy/piper-voices"
VOICE_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<speaker>\w+)-(?P<quality>\w+)")


class Speech(NamedTuple):
    speaker: str
    text: str
    samples: np.ndarray


def corpus_speech(folder: Path, speakers: int, rng: np.random.Generator) -> Iterator[Speech]:
    """Random utterances from SPEAKER/CHAPTER/*.trans.txt and the audio beside it, never one speaker twice in a row."""
    pools: dict[str, list[tuple[Path, str, tuple[str, str]]]] = defaultdict(list)
    for listing in sorted(folder.glob("*/*/*.trans.txt")):
        pools[listing.parent.parent.name] += [(listing.parent, *row) for row in read_table(listing).items()]
    if len(pools) < speakers:
        raise InputError(f"{folder}: has {len(pools)} speakers as SPEAKER/CHAPTER/*.trans.txt; {speakers} are needed")
    queues = {str(name): list(rng.permutation(len(pools[name]))) for name in rng.choice(list(pools), speakers, False)}
    last = None
    while ready := [name for name, queue in queues.items() if queue and name != last]:
        last = ready[rng.integers(len(ready))]
        chapter, key, (text, place) = pools[last][queues[last].pop()]
        paths = [path for suffix in ("flac", "wav", "ogg") if (path := chapter / f"{key}.{suffix}").exists()]
        if not paths:
            raise InputError(f"{place}: there is no {key}.flac beside it")
        audio = Audio(Recording(key, (paths[0],)), RATE)
        yield Speech("_".join(last.split()), " ".join(text.split()), audio.read(0, audio.length).mean(0))


def spoken_script(script: Path) -> Iterator[Speech]:
    """Each 'VOICE words' line, spoken by that Piper voice. The same script always gives the same audio."""
    lines = []
    for place, line in read_lines(script):
        if not line.startswith("#"):
            voice, *words = line.split()
            if not VOICE_NAME.fullmatch(voice) or not words:
                raise InputError(f"{place}: expected a Piper voice such as en_US-john-medium, then its words")
            lines.append((place, voice, " ".join(words)))
    from piper import SynthesisConfig

    steady = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
    for place, name, text in lines:
        try:
            voice = _load_voice(name)
        except OSError as error:
            raise InputError(f"{place}: cannot get the voice {name}: {str(error).splitlines()[0]}") from None
        samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, steady)])
        yield Speech(name.split("-")[1], text, soxr.resample(samples, voice.config.sample_rate, RATE))


@cache
def _load_voice(name: str) -> Any:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    folder = next(VOICE_NAME.finditer(name)).expand(r"\g<language>/\g<locale>/\g<speaker>/\g<quality>")
    model, config = (hf_hub_download(VOICES, f"{folder}/{name}.{kind}") for kind in ("onnx", "onnx.json"))
    return PiperVoice.load(model, config)
