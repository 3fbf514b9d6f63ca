"""Random access to one audio file, whatever its format."""

import tempfile
import threading
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import soundfile

from gss.errors import InputError


class Source(Protocol):
    name: str
    rate: int
    length: int
    width: int  # channels

    def read(self, start: int, stop: int) -> np.ndarray:
        """Float32 samples (channels, stop - start), for 0 <= start < stop <= length."""


def open_sources(path: Path) -> list[Source]:
    """One source for each audio track of the file."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
    try:
        return [SoundFileSource(path)]
    except soundfile.LibsndfileError:
        return _decode_tracks(path)


class SoundFileSource:
    """What libsndfile reads: WAV, FLAC, Ogg, MP3, SPHERE and others."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        with soundfile.SoundFile(path) as file:
            self.rate, self.length, self.width = file.samplerate, file.frames, file.channels
            self.is_16_bit = file.subtype == "PCM_16"
        if self.length >= 2**62:
            raise soundfile.LibsndfileError(0)  # a streamed file, whose header has no length

    def read(self, start: int, stop: int) -> np.ndarray:
        try:
            # NumPy converts and transposes 16-bit samples in less time than libsndfile converts them.
            dtype = "int16" if self.is_16_bit else "float32"
            samples = soundfile.read(self.name, start=start, stop=stop, dtype=dtype, always_2d=True)[0]
        except soundfile.LibsndfileError as error:
            raise InputError(f"{self.name}: damaged after {start / self.rate:.1f} s: {error.error_string}") from None
        if len(samples) < stop - start:
            if self.length - start - len(samples) > self.rate // 5:  # an MP3's length is an estimate
                raise InputError(f"{self.name}: cut short at {(start + len(samples)) / self.rate:.1f} s")
            samples = np.pad(samples, ((0, stop - start - len(samples)), (0, 0)))
        return np.asarray(np.multiply(samples.T, np.float32(2**-15 if self.is_16_bit else 1), order="C"))


class DecodedSource:
    """A track decoded once into a nameless temporary file, since seeking in AAC is not exact to the sample."""

    def __init__(self, name: str, rate: int, width: int) -> None:
        self.name, self.rate, self.width, self.length = name, rate, width, 0
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the source)
        self.lock = threading.Lock()

    def __del__(self) -> None:
        self.file.close()

    def append(self, samples: np.ndarray, at: int) -> None:
        """Add (N, channels) samples, after silence if the track's clock skips to `at`."""
        if at - self.length > self.rate // 50:
            self.length = at
        self.file.seek(4 * self.width * self.length)
        self.file.write(samples.tobytes())
        self.length += len(samples)

    def read(self, start: int, stop: int) -> np.ndarray:
        with self.lock:  # threads share the file's position
            self.file.seek(4 * self.width * start)
            samples = np.frombuffer(self.file.read(4 * self.width * (stop - start)), np.float32)
        return samples.reshape(-1, self.width).T.copy()


def _decode_tracks(path: Path) -> list[Source]:
    import av

    tracks: dict[int, tuple[DecodedSource, Any]] = {}
    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            streams: Any = container.streams.audio
            origin = min((float((s.start_time or 0) * (s.time_base or 0)) for s in streams), default=0.0)
            packets: Any = container.demux(*streams) if streams else ()
            for index, frame in ((packet.stream.index, frame) for packet in packets for frame in packet.decode()):
                if index not in tracks:  # a header's rate and layout can differ from those decoded
                    source = DecodedSource(str(path), frame.sample_rate, frame.layout.nb_channels)
                    tracks[index] = source, av.AudioResampler("flt", frame.layout, source.rate)
                source, converter = tracks[index]
                at = round(((frame.time or 0) - origin) * source.rate)
                for converted in converter.resample(frame):
                    source.append(converted.to_ndarray().reshape(-1, source.width), at)
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as audio: {error.strerror}") from None
    if not tracks:
        raise InputError(f"{path}: has no audio track")
    return [tracks[index][0] for index in sorted(tracks)]


class LhotseSource:
    """A recording that only Lhotse can load: one with transforms, or held in memory or in an archive."""

    def __init__(self, manifest: dict[str, Any]) -> None:
        from lhotse import Recording

        self.recording = Recording.from_dict(dict(manifest))
        self.name = f"recording {self.recording.id}"
        self.rate, self.length = self.recording.sampling_rate, self.recording.num_samples
        self.width = self.recording.num_channels

    def read(self, start: int, stop: int) -> np.ndarray:
        samples = self.recording.load_audio(offset=start / self.rate, duration=(stop - start) / self.rate)
        return np.asarray(samples, np.float32)
