#!/usr/bin/env python3
"""The baseline for `tsasr transcribe`: Parakeet as transformers documents it, in batches sorted by length."""

import argparse

import torch
import transformers

from gss.io.audio import Audio
from gss.io.data import read_data
from tsasr.recognizers import DEFAULT_MODEL, RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a data directory of mono audio")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--batch", type=int, default=8)
    options = parser.parse_args()

    data = read_data(options.data)
    processor = transformers.AutoProcessor.from_pretrained(options.model)
    model = transformers.ParakeetForTDT.from_pretrained(options.model, dtype=options.dtype)
    segments = sorted(data.segments, key=lambda segment: segment.duration)
    for first in range(0, len(segments), options.batch):
        batch = segments[first : first + options.batch]
        clips = [
            Audio(data.recordings[s.recording], RATE).read(round(s.start * RATE), round(s.end * RATE))[0] for s in batch
        ]
        with torch.inference_mode():
            output = model.generate(**processor(clips, sampling_rate=RATE).to(model.dtype))
        for segment, text in zip(
            batch, processor.batch_decode(output.sequences, skip_special_tokens=True), strict=True
        ):
            print(segment.id, text)


if __name__ == "__main__":
    main()
