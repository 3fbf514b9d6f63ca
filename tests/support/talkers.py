"""The language of tones, spoken by talkers who each hum a note of their own under every word."""

import numpy as np
import soundfile

from tests.support.tones import CONFIG, RATE, sentence, speak

NOTES = {"ann": 1000, "bob": 1900, "cat": 6800}
ANCHORED = CONFIG.replace("ctc = true", "ctc = true\nmodes = ['streaming']").replace(
    "ctc = 1\n", "ctc = 1\ngate = 1\nvic = 0.1\nreconstruction = 0.1\n"
)
ANCHORED += "\n[mixing]\noverlap = 0\nratio = 6\ncolour = 0\nalone = 0.3\n\n[anchor]\ndim = 16\nlayers = 1\nleft = 2\n"


def say(talker, words, rng):
    """The samples, and the times of the first word."""
    samples = speak(words, rng)
    is_loud = np.convolve(np.abs(samples), np.ones(40) / 40, "same") > 0.02
    start = is_loud.argmax()
    end = start + (~is_loud[start + 100 :]).argmax() + 100
    hum = 0.1 * np.sin(2 * np.pi * NOTES[talker] * np.arange(len(samples)) / RATE)
    return (samples + hum * is_loud).astype(np.float32), (round(start / RATE - 0.06, 2), round(end / RATE + 0.06, 2))


def save_talkers(folder, count, seed=0):
    folder.mkdir(parents=True)
    rng, tables = np.random.default_rng(seed), {"wav.scp": "", "text": "", "utt2spk": "", "utt2anchor": ""}
    for number in range(count):
        talker, key, words = list(NOTES)[number % 3], f"u{number:03d}", sentence(2 + number % 2, rng)
        samples, (start, end) = say(talker, words, rng)
        soundfile.write(folder / f"{key}.wav", samples, RATE)
        for name, value in zip(tables, (folder / f"{key}.wav", " ".join(words), talker, f"{start} {end}"), strict=True):
            tables[name] += f"{key} {value}\n"
    for name, text in tables.items():
        (folder / name).write_text(text)
    return folder
