#!/usr/bin/env python3
"""Adapters beside the base model, which is loaded once.

serve: the time to load one, and to decode a batch with one utterance from each of 16 speakers.
bank: training the speakers of DATA together, and one by one. With --test, the WER of both.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from measure import machine

from tsasr.adapt import AdaptOptions, adapt
from tsasr.data.clips import open_clips, utterances_in
from tsasr.methods.adapters.store import Adapter
from tsasr.recognizers import DEFAULT_MODEL, ModelOptions, load_recognizer
from tsasr.recognizers.batching import levelled
from tsasr.recognizers.personal import Personalized
from tsasr.score import score
from tsasr.transcribe import transcribe

SPEAKERS = 16


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def serve(base: Any, options: argparse.Namespace) -> None:
    served, clips = Personalized(base, options.adapters), dict[str, Any]()
    for segment, clip in open_clips(utterances_in(options.data)):
        if len(clips) < SPEAKERS and served.adapter(segment.speaker):
            clips.setdefault(segment.speaker, levelled(clip.read(0, clip.length), base))
    files, speakers, batch = sorted(options.adapters.glob("*.safetensors")), list(clips), list(clips.values())
    loads = [seconds(partial(Adapter.load, path, base.identity)) for path in files]
    print(
        f"{files[0].stat().st_size:,} bytes; loaded in {1000 * median(loads):.1f} ms, at worst {1000 * max(loads):.1f}"
    )
    together = served.recognize(batch, speakers)
    same = sum(
        served.recognize([clips[name]], [name]) == [words] for name, words in zip(speakers, together, strict=True)
    )
    pairs = [
        (seconds(lambda: base.recognize(batch)), seconds(lambda: served.recognize(batch, speakers)))
        for _ in range(options.repeats)
    ]
    plain, ratio = median(first for first, _ in pairs), median(second / first for first, second in pairs)
    print(f"{len(batch)} speakers: {plain:.3f} s for the base model, and {ratio:.3f} times that with their adapters")
    print(f"{same} of {len(batch)} have the words and times that they get alone")


def bank(base: Any, options: argparse.Namespace) -> None:
    print("| Speakers at once | Seconds | Times the bank's | WER % |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        if options.warm:
            adapt(options.data, Path(scratch, "warm"), base, AdaptOptions(epochs=1))
        times = []
        for size in (options.size, 1):
            out, rate = Path(scratch, str(size)), "-"
            times.append(seconds(partial(adapt, options.data, out, base, AdaptOptions(bank=size))))
            if options.test:
                heard = transcribe([options.test], base, adapter=out)
                (out / "text").write_text("".join(f"{own.segment.id} {own.text}\n" for own in heard))
                rate = f"{score(options.test, out / 'text', normalize=options.normalize).total.counts.rate:.2f}"
            print(f"| {size} | {times[-1]:.1f} | {times[-1] / times[0]:.2f} | {rate} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["serve", "bank"])
    parser.add_argument("data", type=Path)
    parser.add_argument("adapters", type=Path, nargs="?", help="for serve")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--language")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--size", type=int, default=32, help="of the bank")
    parser.add_argument("--warm", action="store_true", help="train once before the clock starts, as a GPU needs")
    parser.add_argument("--test", type=Path)
    parser.add_argument("--normalize", default="english")
    options = parser.parse_args()
    if options.what == "serve" and not options.adapters:
        parser.error("serve needs a folder of adapters")
    print(f"{machine()}\n")
    {"serve": serve, "bank": bank}[options.what](
        load_recognizer(ModelOptions(options.model, options.language)), options
    )


if __name__ == "__main__":
    main()
