import numpy as np

import gss
from tests.support.scenes import Scene

TURNS = tuple(("ABC"[i % 3], 0.5 + 2.5 * i, 4.0 + 2.5 * i) for i in range(15))


def play(scene, stream):
    """Each turn, with the time at which it came out."""
    step = scene.rate // 10
    for first in range(0, scene.samples.shape[1], step):
        talking = {who for who, start, end in scene.turns if start <= first / scene.rate < end}
        for turn in stream.push(scene.samples[:, first : first + step], talking):
            yield turn, (first + step) / scene.rate
    for turn in stream.flush():
        yield turn, scene.samples.shape[1] / scene.rate


def test_stream_is_prompt_and_as_good_as_its_file_form():
    scene = Scene(TURNS, seconds=39.5, rate=8000, channels=3)
    emitted = list(play(scene, gss.Stream(scene.rate, 3)))
    assert [turn[:3] for turn, _ in emitted] == list(TURNS)
    assert max(now - turn.end for turn, now in emitted) <= 1.1
    clips = [turn.samples for turn, _ in emitted]
    from_file = gss.enhance(scene.samples, scene.rate, TURNS, gss.Settings(online=True))
    np.testing.assert_array_equal(np.concatenate(clips), np.concatenate(from_file))
    assert scene.sdr(clips) > scene.sdr(gss.enhance(scene.samples, scene.rate, TURNS)) - 2


def test_a_monologue_comes_out_in_parts_from_one_push():
    samples = np.random.default_rng(0).standard_normal((2, 8000 * 60)).astype(np.float32)
    stream = gss.Stream(8000, 2, gss.Settings(use_wpe=False, use_beamformer=False))
    turns = stream.push(samples, ["A"]) + stream.flush()
    assert [turn[:3] for turn in turns] == [("A", 0, 25), ("A", 25, 50), ("A", 50, 60)]
    np.testing.assert_allclose(np.concatenate([turn.samples for turn in turns]), samples[0], atol=1e-5)
    assert stream.flush() == []
