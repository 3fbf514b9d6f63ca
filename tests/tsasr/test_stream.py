import io
import json
import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from gss import InputError
from tests.support.scenes import installed, invoke
from tests.support.tones import RATE, sentence, speak
from tsasr.cli import main
from tsasr.recognizers import ModelOptions, SearchOptions, load_recognizer
from tsasr.recognizers.base import join_pieces
from tsasr.stream import Stream

WORDS = "do mi re do re".split()
SPEECH = speak(WORDS, np.random.default_rng(0))


@pytest.fixture(scope="module", params=["greedy", "beam"])
def talkative(tones, request):
    """It says something on most frames, so that any difference shows."""
    options = ModelOptions(str(tones / "model"), device="cpu", search=SearchOptions(request.param), streaming=True)
    recognizer = load_recognizer(options)
    with torch.no_grad():
        recognizer.model.output.bias[0] -= 16
    return recognizer


@given(st.integers(0, 130) | st.integers(0, len(SPEECH)), st.lists(st.integers(0, len(SPEECH)), max_size=6))
def test_pieces_give_the_words_of_the_whole(talkative, length, cuts):
    stream = Stream(talkative)
    pieces = [piece for part in np.split(SPEECH[:length], sorted(cuts)) for piece in stream.push(part)]
    (whole,) = talkative.recognize([SPEECH[:length]])
    assert [word.text for word in join_pieces(pieces + stream.finish())] == [word.text for word in whole]
    assert whole or length < RATE // 2
    with pytest.raises(InputError, match="finished"):
        stream.push(SPEECH)


def test_memory_stays_level(talkative):
    stream, held = Stream(talkative), []
    tracemalloc.start()
    for _ in range(12):
        stream.push(SPEECH)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < max(held[:5]) + 100_000


def encoded(samples, rate, **options):
    soundfile.write(buffer := io.BytesIO(), samples, rate, **{"subtype": "PCM_16", **options})
    return buffer.getvalue()


def test_standard_input_in_each_form(tones):
    def heard(content, *options):
        return CliRunner().invoke(main, ["transcribe", "--stream", "--model", str(tones / "model"), *options], content)

    faster, line = soxr.resample(SPEECH, RATE, 44100), " ".join(["stdin", *WORDS]) + "\n"
    stereo = encoded(np.stack([faster, faster], 1), 44100, format="WAVEX")
    live = (
        b"RIFF\0\0\0\0" + encoded(SPEECH, RATE, format="WAV")[8:40] + b"\0\0\0\0" + encoded(SPEECH, RATE, format="RAW")
    )
    assert heard(encoded(faster, 44100, format="RAW") + b"\1", "--rate", "44100").stdout == line
    assert heard(stereo, "-").stdout == heard(live).stdout == line
    assert heard(b"").stdout == "stdin\n"
    assert "neither WAV" in heard(encoded(SPEECH, RATE, format="FLAC")).output
    assert "16-bit" in heard(encoded(SPEECH, RATE, format="WAV", subtype="FLOAT")).output


def test_words_come_while_the_pipe_is_open(tones):
    command = [installed("tsasr"), "transcribe", "--stream", "--model", tones / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(encoded(SPEECH, RATE, format="RAW"))
        process.stdin.flush()
        assert process.stdout.read(11) == b"stdin do mi"
        process.stdin.close()
        assert process.stdout.read() == b" re do re\n"


def test_a_long_file_is_one_stream(tones, tmp_path):
    rng = np.random.default_rng(0)
    soundfile.write(tmp_path / "long.wav", speech := speak(sentence(130, rng), rng), RATE, "FLOAT")
    (whole,) = load_recognizer(ModelOptions(str(tones / "model"), streaming=True)).recognize([speech])
    words = [word.text for word in whole]
    assert len(speech) > 30 * RATE and len(words) > 65
    files = tmp_path / "long.wav", tones / "test" / "u000.wav"
    printed = invoke(main, "transcribe", *files, "--stream", "--model", tones / "model").stdout
    assert printed.split() == ["long", *words, "u000"]


def test_latency_is_within_a_chunk_of_the_end(tones, tmp_path):
    printed = invoke(main, "latency", tones / "test", "--model", tones / "model", "--json", tmp_path / "out").stdout
    found = json.loads((tmp_path / "out").read_text())
    assert found["utterances"] == 16 and -0.2 < found["p50"] < found["p90"] < 0.3
    assert f"{1000 * found['p90']:.0f}" in printed
