"""A circular array on a table in a rectangular room, by the image-source method."""

from dataclasses import dataclass

import numpy as np

from tsasr.recognizers import RATE

SIZE = (6.4, 5.1, 2.8)  # metres
ARRAY = (3.0, 2.4, 0.75)


@dataclass(frozen=True)
class Room:
    channels: int = 8
    radius: float = 0.1  # metres
    rt60: float = 0.45  # seconds

    def responses(self, talkers: int, noises: int, rng: np.random.Generator) -> list[np.ndarray]:
        """A response (channels, N) for each talker round the table, then for each noise source near the walls."""
        import pyroomacoustics

        absorption, order = pyroomacoustics.inverse_sabine(self.rt60, SIZE)
        room = pyroomacoustics.ShoeBox(SIZE, RATE, materials=pyroomacoustics.Material(absorption), max_order=order)
        room.add_microphone_array(_ring(self.channels, self.radius, 0.0, 0.0))
        seats = _ring(talkers, rng.uniform(1.1, 1.7, talkers), 0.45, rng.uniform(0, 1))
        machines = _ring(noises, 2.2, rng.uniform(-0.4, 1.6, noises), rng.uniform(0, 1))
        for position in (*seats.T, *machines.T):
            room.add_source(position)
        room.compute_rir()
        longest = max(len(response) for microphone in room.rir for response in microphone)
        return [np.stack([np.pad(h, (0, longest - len(h))) for h in source]) for source in zip(*room.rir, strict=True)]


def _ring(count: int, radius: float | np.ndarray, height: float | np.ndarray, turn: float) -> np.ndarray:
    """Positions (3, count), evenly spread round the array."""
    points = radius * np.exp(2j * np.pi * (np.arange(count) / count + turn))
    return np.stack([ARRAY[0] + points.real, ARRAY[1] + points.imag, np.full(count, ARRAY[2]) + height])
