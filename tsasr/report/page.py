"""report.html: one file with a timeline, the transcript, word errors, and each segment before and after separation."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from itertools import groupby

from gss.backend import thread_count
from gss.command import progress
from gss.io.audio import Audio
from gss.io.files import StrPath, write_atomically
from gss.io.records import Recording, Segment
from tsasr.data.writers import clock
from tsasr.recognizers import RATE
from tsasr.report.clips import encode
from tsasr.score.counts import Counts
from tsasr.score.metrics import Alignment, Unit

TICKS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 36000)  # seconds


@dataclass(frozen=True)
class Entry:
    segment: Segment  # with the recognised text
    separated: Recording | None


@dataclass(frozen=True)
class Errors:
    metric: str
    units: list[Unit]


def write_page(path: StrPath, name: str, audio: Audio, entries: Sequence[Entry], errors: Errors | None = None) -> None:
    """`audio` is the recording at 16 kHz; before separation, a segment is heard on the first of its channels."""
    entries = sorted(entries, key=lambda entry: (entry.segment.start, entry.segment.end))
    speakers = {name: n for n, name in enumerate(dict.fromkeys(entry.segment.speaker for entry in entries))}
    style, script = (files(__package__).joinpath(f"page.{kind}").read_text() for kind in ("css", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; media-src data:; script-src 'sha256-{digest}'"
    summary = f"{clock(audio.duration)[:-4]} · {len(speakers)} speakers · {len(entries)} segments"
    parts = [
        '<!doctype html>\n<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>{escape(name)}</title><style>{style}</style></head><body><header>",
        f'<div class="top"><h1>{escape(name)}</h1><p id="summary">{summary}{_summary(errors)}</p>',
        '<label>Zoom <input id="zoom" type="range" min="0" max="7" step="0.25" value="0"></label>',
        "<audio controls></audio></div>",
        *_timeline(entries, speakers, audio.duration),
        "</header><main>",
        *_rows(entries, speakers, errors),
        f"</main><script>{script}</script>",
        *_clips(entries, audio),  # last, so that the page is there while they load
        "</body></html>\n",
    ]
    write_atomically(path, "\n".join(parts))


def _summary(errors: Errors | None) -> str:
    if not errors:
        return ""
    total = sum((unit.counts for unit in errors.units), Counts())
    rate = f"{total.rate:.2f}%" if total.words else "-"
    return (
        f" · <b>{errors.metric} {rate}</b>: <mark class=sub>{total.substitutions} substituted</mark> "
        f"<del>{total.deletions} deleted</del> <ins>{total.insertions} inserted</ins> of {total.words}"
    )


def _colour(speaker: int) -> str:
    return f"--hue:{(215 + 137.5 * speaker) % 360:.0f}"


def _timeline(entries: Sequence[Entry], speakers: dict[str, int], duration: float) -> Iterator[str]:
    scale = 100 / max(duration, 1e-3)
    lanes: dict[str, list[str]] = {name: [] for name in speakers}
    for index, entry in enumerate(entries):
        s = entry.segment
        place = f"left:{s.start * scale:.4f}%;width:{s.duration * scale:.4f}%"
        lanes[s.speaker].append(f'<a href="#s{index}" data-row="{index}" tabindex="-1" style="{place}"></a>')
    yield '<div id="timeline"><div class="names">'
    yield from (f'<div class="name" style="{_colour(n)}">{escape(name)}</div>' for name, n in speakers.items())
    yield '</div><div class="scroll"><div id="lanes">'
    yield from (f'<div class="lane" style="{_colour(n)}">{"".join(lanes[name])}</div>' for name, n in speakers.items())
    step = next((tick for tick in TICKS if duration / tick < 12), TICKS[-1])
    ticks = (
        f'<span style="left:{t * scale:.4f}%">{clock(t)[:-4]}</span>' for t in range(0, int(0.95 * duration), step)
    )
    yield f'<div class="axis">{"".join(ticks)}</div></div></div></div>'


def _rows(entries: Sequence[Entry], speakers: dict[str, int], errors: Errors | None) -> Iterator[str]:
    units = errors.units if errors else []
    alignments = {key: alignment for unit in units for key, alignment in _by_segment(unit)}
    for index, entry in enumerate(entries):
        s, alignment = entry.segment, alignments.get(entry.segment.id, [])
        sides = ("Before", "After") if entry.separated else ("Before",)
        buttons = "".join(f'<button data-clip="{side.lower()}{index}">{side}</button>' for side in sides)
        yield (
            f'<article id="s{index}" style="{_colour(speakers[s.speaker])}"><time>{clock(s.start)[:-4]}</time>'
            f'<b class="name">{escape(s.speaker)}</b><div><p class="text" dir="auto">{escape(s.text or "")}</p>'
            f"{_marked(alignment)}</div><div>{buttons}</div></article>"
        )
    if missed := [unit for unit in units if not unit.heard and unit.alignment]:
        yield "<h2>Only in the reference</h2>"
        yield from (f"<section><b>{escape(unit.name)}</b>{_marked(unit.alignment)}</section>" for unit in missed)


def _by_segment(unit: Unit) -> Iterator[tuple[str, Alignment]]:
    """A deletion goes with the recognised word before it."""
    owners = [segment.id for segment in unit.heard for _ in (segment.text or "").split()]
    owners = owners or [segment.id for segment in unit.heard[:1]]
    owned, seen = [], 0
    for pair in unit.alignment if owners else []:
        seen += bool(pair[1])
        owned.append((owners[max(seen - 1, 0)], pair))
    for key, pairs in groupby(owned, lambda item: item[0]):
        yield key, [pair for _, pair in pairs]


def _marked(alignment: Alignment) -> str:
    def mark(said: str, heard: str) -> str:
        if said == heard:
            return said
        if said and heard:
            return f"<mark class=sub><s>{said}</s> {heard}</mark>"
        return f"<del>{said}</del>" if said else f"<ins>{heard}</ins>"

    if all(said == heard for said, heard in alignment):
        return ""
    return f'<p class="errors" dir="auto">{" ".join(mark(escape(a), escape(b)) for a, b in alignment)}</p>'


def _clips(entries: Sequence[Entry], audio: Audio) -> Iterator[str]:
    def pair(entry: Entry) -> list[bytes]:
        s = entry.segment
        clips = [audio.read(round(s.start * RATE), round(s.end * RATE), audio.check_channels(s.channels)[:1])[0]]
        if entry.separated:
            after = Audio(entry.separated, RATE)
            clips.append(after.read(0, after.length)[0])
        return [encode(clip) for clip in clips]

    seconds = sum(entry.segment.duration for entry in entries)
    with ThreadPoolExecutor(thread_count()) as pool, progress("reporting", seconds) as advance:
        for index, clips in enumerate(pool.map(pair, entries)):
            for side, clip in zip(("before", "after"), clips, strict=False):
                yield f'<script type="audio/ogg" id="{side}{index}">{base64.b64encode(clip).decode()}</script>'
            advance(entries[index].segment.duration)
