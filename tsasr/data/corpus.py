"""What the preparation of every meeting corpus shares: Lhotse's manifests in, three data directories out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from gss import command
from gss.errors import InputError
from gss.io.manifests import parse_recording, parse_supervision
from gss.io.records import Data, Segment
from tsasr.data.directory import Directory, new_folder


@dataclass(frozen=True)
class Corpus:
    close: Data
    array: Data
    distant: Data | None = None  # None: the array's first channel
    group: Callable[[Segment], str] = lambda segment: segment.recording  # the row that it is scored in


def from_lhotse(manifests: Mapping[str, Any], keep: Callable[[Any], object] = lambda supervision: True) -> Data:
    """From one part of what a Lhotse recipe returns, without the word alignments."""
    segments = [
        parse_supervision(replace(supervision, alignment=None).to_dict(), supervision.id)
        for supervision in manifests["supervisions"]
        if keep(supervision)
    ]
    recordings = {r.id: parse_recording(r.to_dict(), r.id) for r in manifests["recordings"]}
    return Data(recordings, sorted(segments, key=lambda s: (s.recording, s.start, s.id)))


def on_channels(data: Data, channels: Callable[[Segment], Sequence[int]]) -> Data:
    return replace(data, segments=[replace(segment, channels=tuple(channels(segment))) for segment in data.segments])


def choose_part(parts: Mapping[str, Any], part: str) -> Any:
    if part not in parts:
        raise InputError(f"--part {part}: this corpus has {', '.join(parts)}")
    return parts[part]


def write_corpus(corpus: Corpus, out: Path) -> None:
    """OUT/{close,distant,array}, each with utt2group and reco2group."""
    distant = corpus.distant or on_channels(corpus.array, lambda segment: (segment.channels or (0,))[:1])
    for name, data in {"close": corpus.close, "distant": distant, "array": corpus.array}.items():
        if not data.segments:
            raise InputError(f"the corpus has no utterances for the {name} microphones in this part")
        groups = {segment.id: (corpus.group(segment), "") for segment in data.segments}
        # A recording that holds several groups is a group of its own.
        whole: dict[str, tuple[str, str]] = {}
        for s in data.segments:
            whole[s.recording] = groups[s.id] if whole.get(s.recording) in (None, groups[s.id]) else (s.recording, "")
        with new_folder(out / name, force=True) as draft:
            tables = {"utt2group": groups, "reco2group": whole}
            Directory(data.recordings, data.segments, tables).only(data.segments).write(draft)


def main(prepare: Callable[[Path, str], Corpus]) -> None:
    """The command line of a local/CORPUS/prepare.py."""

    @click.command("prepare.py", cls=command.Script, context_settings=command.CONTEXT)
    @click.argument("corpus", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
    @click.argument("part")
    @click.argument("out", type=Path)
    def run(corpus: Path, part: str, out: Path) -> None:
        """Write the data directories OUT/close, OUT/distant and OUT/array for one PART of the CORPUS."""
        try:
            prepared = prepare(corpus, part)
        except InputError:
            raise
        except (AssertionError, LookupError, RuntimeError, SyntaxError, ValueError) as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            raise InputError(f"{corpus}: Lhotse cannot prepare it ({cause}); docs/corpora.md has the layout") from None
        write_corpus(prepared, out)

    run()
