import av
import lhotse
import numpy as np
import pytest
import soundfile
import soxr

from gss import InputError
from gss.io.audio import Audio
from gss.io.manifests import parse_recording
from gss.io.records import Recording


def tones(rate, seconds=2, channels=2):
    time = np.arange(rate * seconds) / rate
    return np.stack([0.4 * np.sin(2 * np.pi * (200 + 170 * c + 90 * time) * time) for c in range(channels)]).astype("f")


def open_audio(*paths, **options):
    return Audio(Recording("r", paths), **options)


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 96000])
def test_resampled_blocks_join_to_the_resampled_whole(tmp_path, rate):
    soundfile.write(tmp_path / "a.wav", tones(rate).T, rate, "PCM_24")
    audio = open_audio(tmp_path / "a.wav", rate=16000)
    blocks = np.hstack([audio.read(start, min(start + 7001, audio.length)) for start in range(0, audio.length, 7001)])
    np.testing.assert_allclose(blocks[:, 200:-200], soxr.resample(tones(rate).T, rate, 16000).T[:, 200:-200], atol=1e-4)


def test_files_become_channels_and_are_padded(tmp_path):
    samples = tones(16000, channels=3)
    samples[0, 5] = np.nan
    soundfile.write(tmp_path / "a.wav", samples[:2].T, 16000, "FLOAT")
    soundfile.write(tmp_path / "b.wav", samples[2, :-100], 16000, "FLOAT")
    audio = open_audio(tmp_path / "a.wav", tmp_path / "b.wav")
    samples[0, 5] = samples[2, -100:] = 0
    np.testing.assert_array_equal(audio.read(-3, 32002, [2, 0]), np.pad(samples[[2, 0]], ((0, 0), (3, 2))))


@pytest.mark.parametrize(("name", "codec", "tracks"), [("a.m4a", "aac", 1), ("a.MP4", "aac", 2), ("a.m4a", "alac", 1)])
def test_compressed_files_keep_their_timing(tmp_path, name, codec, tracks):
    samples = tones(48000, channels=2 * tracks)
    with av.open(tmp_path / name, "w", format="mp4") as container:
        streams = [container.add_stream(codec, 48000, layout="stereo") for _ in range(tracks)]
        for stream, pair in zip(streams, np.split(samples, tracks), strict=True):
            frame = av.AudioFrame.from_ndarray(pair, "fltp", "stereo")
            frame.rate, frame.pts = 48000, 0
            container.mux([*stream.encode(frame), *stream.encode()])
    read = open_audio(tmp_path / name, rate=16000).read(8000, 24000)
    assert np.abs(read - tones(16000, channels=2 * tracks)[:, 8000:24000]).mean() < 0.01


def test_damaged_file_is_named(tmp_path):
    soundfile.write(tmp_path / "a.flac", tones(16000).T, 16000)
    (tmp_path / "a.flac").write_bytes((tmp_path / "a.flac").read_bytes()[:5000])
    with pytest.raises(InputError, match=r"a\.flac: "):
        open_audio(tmp_path / "a.flac").read(0, 32000)


def test_lhotse_applies_its_own_transforms(tmp_path):
    soundfile.write(tmp_path / "a.wav", tones(16000).T, 16000, "FLOAT")
    entry = lhotse.Recording.from_file(tmp_path / "a.wav").perturb_volume(0.5).to_dict()
    audio = Audio(parse_recording(entry, "here"))
    for _ in range(2):
        np.testing.assert_allclose(audio.read(100, 900), tones(16000)[:, 100:900] / 2, atol=1e-6)
