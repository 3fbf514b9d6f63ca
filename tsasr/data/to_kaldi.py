"""`tsasr data export-kaldi`: a directory that Kaldi's validate_data_dir.sh accepts, and its programs read."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from gss.errors import InputError, log
from gss.io.audio import DURATION_TOLERANCE, Audio
from gss.io.files import StrPath
from gss.io.kaldi import write_table
from gss.io.names import escape_name
from gss.io.records import Recording, Segment, by_recording
from tsasr.data.directory import Directory, key_field, new_folder
from tsasr.data.features import write_archive

BLOCK = 1 << 20  # samples
MAX_WAV_BYTES = 2**32 - 64
_RESERVED = re.compile(r"(?<!\w)(</?s>|#0)(?!\w)")

Track = tuple[Audio, tuple[int, ...], Recording]  # what Kaldi calls a recording


def export_kaldi(
    source: StrPath,
    out: StrPath,
    channels: Sequence[int] | None = None,
    pipes: bool = False,
    fbank: int | None = None,
    force: bool = False,
    duration_tolerance: float = DURATION_TOLERANCE,
) -> None:
    """Audio that is not one 16-bit WAV file is copied to OUT/wav, or with `pipes` read through sox.

    `fbank` is the number of mel bins of features to compute, in place of those that the source has.
    """
    final = Path(out).resolve()
    with new_folder(out, [source], force) as draft:
        directory = Directory.read(source)
        tracks, segments = _tracks(directory, channels, duration_tolerance)
        if not segments:
            raise InputError(f"{source}: has no utterances")
        names = _sortable_names(segments)
        files = _listings(segments, names)
        for name, table in directory.tables.items():
            field = key_field(name) or ""
            if field == "recording" and not tracks.keys() <= table.keys():
                log.warning(f"{source}: {name} is left out, since it lacks some of the exported recordings")
                continue
            keys = names if field == "id" else {getattr(s, field): getattr(s, field) for s in segments}
            files[name] = {new: table[old][0] for old, new in keys.items() if old in table}
        genders = {s.speaker: s.extra.get("gender") or "" for s in segments} | files.pop("spk2gender", {})
        if set(initials := [gender[:1].lower() for gender in genders.values()]) <= {"m", "f"}:
            files["spk2gender"] = dict(zip(genders, initials, strict=True))
        elif "spk2gender" in directory.tables:
            log.warning(f"{source}: spk2gender is left out, since Kaldi takes only m or f, for every speaker")

        files["wav.scp"] = {name: _wav_entry(name, track, pipes, draft, final) for name, track in tracks.items()}
        if fbank:
            for stale in ("cmvn.scp", "vad.scp", "utt2num_frames"):
                files.pop(stale, None)
            matrices = _fbank(segments, names, tracks, fbank)
            files["feats.scp"] = write_archive(draft / "feats.ark", final / "feats.ark", matrices)
        for name, rows in files.items():
            write_table(draft / name, rows)


def _tracks(
    directory: Directory, channels: Sequence[int] | None, tolerance: float
) -> tuple[dict[str, Track], list[Segment]]:
    """Kaldi's segments name no channels, so each set of a recording's channels becomes a recording."""
    tracks: dict[str, Track] = {}
    segments = []
    for name, group in by_recording(directory.segments).items():
        audio = Audio(directory.recordings[name], tolerance=tolerance)
        wanted = [audio.check_channels(channels or segment.channels) for segment in group]
        is_mixed = len(set(wanted)) > 1
        for segment, chosen in zip(group, wanted, strict=True):
            key = f"{name}-ch{'_'.join(map(str, chosen))}" if is_mixed else name
            if tracks.setdefault(key, (audio, chosen, directory.recordings[name]))[0] is not audio:
                raise InputError(f"{segment.place}: two recordings would be named {key}")
            end = min(segment.end, audio.duration)
            segments.append(replace(segment, recording=key, speaker=segment.speaker or segment.id, end=end))
            _check(segments[-1])
    return tracks, segments


def _check(segment: Segment) -> None:
    for name in (segment.id, segment.speaker, segment.recording):
        if name.split() != [name] or not name.isprintable():
            raise InputError(f"{segment.place}: a name in Kaldi is one printable word, not {name!r}")
    text = " ".join((segment.text or "").split())
    if _RESERVED.search(text) or not text.isprintable():
        raise InputError(f"{segment.place}: Kaldi takes no <s>, </s>, #0 or control character in a text")
    if segment.duration < 1e-6:
        raise InputError(f"{segment.place}: {segment.id} has no length within its recording, which Kaldi refuses")


def _sortable_names(segments: list[Segment]) -> dict[str, str]:
    """Each utterance's ID in Kaldi, where sorting them must sort their speakers too."""
    for joint in (None, "-", "!"):
        names = {s.id: s.id if joint is None else f"{s.speaker}{joint}{s.id}" for s in segments}
        speakers = [s.speaker for s in sorted(segments, key=lambda s: names[s.id])]
        if speakers == sorted(speakers) and len(set(names.values())) == len(names):
            if joint:
                log.warning(f"utterances are renamed SPEAKER{joint}ID, since Kaldi needs them to sort by speaker")
            return names
    raise InputError(f"{segments[0].place}: the speakers' names cannot be sorted as Kaldi needs; take '!' out of them")


def _listings(segments: list[Segment], names: dict[str, str]) -> dict[str, dict[str, str]]:
    spoken = defaultdict(list)
    for segment in segments:
        spoken[segment.speaker].append(names[segment.id])
    files = {
        "segments": {names[s.id]: f"{s.recording} {_decimal(s.start)} {_decimal(s.end)}" for s in segments},
        "utt2spk": {names[s.id]: s.speaker for s in segments},
        "spk2utt": {speaker: " ".join(sorted(keys)) for speaker, keys in spoken.items()},
        "utt2dur": {names[s.id]: _decimal(s.duration) for s in segments},
    }
    if any(segment.text is not None for segment in segments):
        if untold := [segment for segment in segments if segment.text is None]:
            raise InputError(f"{untold[0].place}: utterance {untold[0].id} has no text, though others have")
        files["text"] = {names[s.id]: " ".join((s.text or "").split()) for s in segments}
    return files


def _decimal(seconds: float) -> str:
    return np.format_float_positional(seconds, precision=8, trim="0")


def _wav_entry(name: str, track: Track, pipes: bool, draft: Path, final: Path) -> str:
    audio, channels, recording = track
    rows = audio.rows(channels)
    sources = list(dict.fromkeys(source for source, _ in rows))
    paths = [str(Path(source.name).absolute()) for source in sources]
    is_plain = recording.paths and all(source.rate == audio.rate for source in sources) and "".join(paths).isprintable()
    if is_plain and len(sources) == 1 and len(rows) == sources[0].width and _is_kaldis_wav(paths[0]):
        return paths[0]
    if pipes and is_plain:
        first = dict(zip(sources, np.cumsum([1] + [source.width for source in sources]), strict=False))
        remix = [str(first[source] + row) for source, row in rows]
        return (
            shlex.join(["sox", "-D", *["-M"] * (len(paths) > 1), *paths, *"-t wav -b 16 - remix".split(), *remix])
            + " |"
        )
    if 2 * len(channels) * audio.length > MAX_WAV_BYTES:
        raise InputError(f"{audio.name}: is too large for a WAV file; choose fewer --channels")
    relative = Path("wav", f"{escape_name(name)}.wav")
    (draft / "wav").mkdir(exist_ok=True)
    with soundfile.SoundFile(draft / relative, "w", audio.rate, len(channels), "PCM_16") as file:
        for start in range(0, audio.length, BLOCK):
            block = audio.read(start, min(start + BLOCK, audio.length), channels).T
            file.write(np.clip(np.rint(block * 2**15), -(2**15), 2**15 - 1).astype(np.int16))
    return str(final / relative)


def _is_kaldis_wav(path: str) -> bool:
    try:
        info = soundfile.info(path)
    except soundfile.LibsndfileError:
        return False
    return info.format in ("WAV", "WAVEX") and info.subtype == "PCM_16" and not re.search(r"(\||:\d+|\s)$", path)


def _fbank(
    segments: list[Segment], names: dict[str, str], tracks: dict[str, Track], bins: int
) -> Iterator[tuple[str, np.ndarray]]:
    from lhotse import Fbank, FbankConfig

    rate = tracks[segments[0].recording][0].rate
    extractor = Fbank(FbankConfig(sampling_rate=rate, num_filters=bins))
    for segment in segments:
        audio, channels, _ = tracks[segment.recording]
        if audio.rate != rate:
            raise InputError(f"{segment.place}: its audio is at {audio.rate} Hz, and earlier audio at {rate} Hz")
        samples = audio.read(round(segment.start * rate), round(segment.end * rate), channels[:1])[0]
        padded = np.pad(samples, (0, max(rate // 20 - len(samples), 0)))  # to more than a frame
        yield names[segment.id], extractor.extract(padded, rate)
