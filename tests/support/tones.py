"""A language of three words, each a chord, which a model learns in seconds."""

import numpy as np
import soundfile

RATE = 16000
PITCHES = {"do": (300, 2500), "re": (700, 3500), "mi": (1400, 5000)}
CONFIG = """
[model]
dim = 32
layers = 2
heads = 2
kernel = 5
channels = 8
chunk = 4
left = 6
context = 3
ctc = true

[units]
kind = "word"

[losses]
ctc = 1

[augment]
time_masks = 0
frequency_masks = 0
room = 0

[training]
epochs = 12
batch_seconds = 10
learning_rate = 6e-3
average = 2
"""


def speak(words, rng, accent=PITCHES):
    parts = [np.zeros(rng.integers(1700, 3000))]
    for word in words:
        times = np.arange(rng.integers(2000, 3000)) / RATE
        parts += [sum(0.1 * np.sin(2 * np.pi * f * times) for f in accent[word]), np.zeros(rng.integers(1500, 2500))]
    samples = np.concatenate(parts)
    return (samples + 1e-3 * rng.standard_normal(len(samples))).astype(np.float32)


def sentence(length, rng):
    """No word follows itself."""
    return [list(PITCHES)[index % 3] for index in rng.integers(3) + np.cumsum(rng.integers(1, 3, length))]


def save_data(folder, count, seed=0):
    """A Kaldi directory, in which some transcripts are empty."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    texts = {f"u{number:03d}": sentence(number % 5 + number // 20 % 3, rng) for number in range(count)}
    for key, words in texts.items():
        soundfile.write(folder / f"{key}.wav", speak(words, rng), RATE)
    (folder / "text").write_text("".join(" ".join([key, *words]) + "\n" for key, words in texts.items()))
    (folder / "wav.scp").write_text("".join(f"{key} {folder / key}.wav\n" for key in texts))
    (folder / "utt2spk").write_text("".join(f"{key} u\n" for key in texts))
    return folder


ACCENTS = {
    "ann": {"do": (700, 3500), "re": (300, 2500), "mi": (1400, 5000)},
    "bob": {"do": (300, 2500), "re": (1400, 5000), "mi": (700, 3500)},
}


def save_accents(folder, count, seed=0, accents=ACCENTS):
    """So many utterances of each speaker. Each swaps two chords, so that what suits one speaker harms another."""
    folder.mkdir(parents=True)
    rng, tables = np.random.default_rng(seed), {"wav.scp": "", "text": "", "utt2spk": ""}
    for index, (speaker, accent) in enumerate(accents.items()):
        for number in range(count):
            key, words = f"s{index}-{number:04d}", sentence(3, rng)
            soundfile.write(folder / f"{key}.wav", speak(words, rng, accent), RATE)
            for name, value in zip(tables, (folder / f"{key}.wav", " ".join(words), speaker), strict=True):
                tables[name] += f"{key} {value}\n"
    for name, text in tables.items():
        (folder / name).write_text(text)
    return folder
