"""`tsasr diarize`: who speaks when, by place and voice for an array, and by voice alone for one microphone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from gss.channels import usable_channels
from gss.errors import InputError, log
from gss.excerpts import excerpts
from gss.io.audio import Audio
from gss.io.files import StrPath
from gss.settings import Settings

if TYPE_CHECKING:
    import numpy as np

    from gss.diarize.spatial import Turn
    from tsasr.speakers.encoder import VoiceEncoder

UNSEPARATED = Settings(use_wpe=False, use_beamformer=False, context_duration=0)


def microphones(audio: Audio, channels: Sequence[int] | None) -> tuple[int, ...]:
    """The channels; or, if only one is neither dead nor a copy, that one."""
    chosen = audio.check_channels(channels)
    rows = usable_channels(excerpts(audio.read, audio.length, audio.rate, chosen))
    return (chosen[rows[0]],) if len(rows) == 1 else chosen


@dataclass(frozen=True)
class Diarizer:
    method: str = "auto"  # spatial or clustering; auto is spatial if there is more than one microphone
    num_speakers: int | None = None
    enroll: Mapping[str, StrPath] = field(default_factory=dict)  # a name, and a recording of that person alone
    voices: bool = True  # False: an array's speakers are its places, and nothing is downloaded
    device: str = "auto"

    @cached_property
    def _encoder(self) -> VoiceEncoder:
        from tsasr.speakers.encoder import VoiceEncoder

        if not self.voices:
            raise InputError("--no-voices leaves no way to tell speakers apart on one microphone, or to name them")
        return VoiceEncoder(self.device)

    @cached_property
    def _people(self) -> dict[str, np.ndarray]:
        from tsasr.speakers.naming import enroll

        return enroll(self.enroll, self._encoder) if self.enroll else {}

    def diarize(self, audio: Audio, channels: Sequence[int] | None = None) -> list[Turn]:
        """Turns (speaker, start, end) in order of time. `audio` is at 16 kHz."""
        from gss.diarize.spatial import diarize_audio, name_speakers
        from tsasr.speakers.clustering import diarize_by_voice
        from tsasr.speakers.voices import listen, regroup

        chosen, people = microphones(audio, channels), self._people  # so that a bad recording fails first
        if self.method == "clustering" or (self.method == "auto" and len(chosen) == 1):
            turns = name_speakers(_joined(diarize_by_voice(audio, chosen[0], self._encoder, self.num_speakers)))
            return self.name(audio, chosen[:1], turns)

        encoder = self._encoder if self.voices else None
        places = diarize_audio(audio, chosen, None if encoder else self.num_speakers)
        heard = listen(audio, chosen, places, encoder, Settings(), self.device)
        turns = name_speakers(_joined([one.turn for one in (regroup(heard, self.num_speakers) if encoder else heard)]))
        if encoder and self.num_speakers and (found := len({turn[0] for turn in turns})) != self.num_speakers:
            log.warning(f"{audio.name}: found {found} speaker(s), not {self.num_speakers}")
        return self.name(audio, chosen, turns) if people else turns

    def name(self, audio: Audio, channels: tuple[int, ...], turns: Sequence[Turn]) -> list[Turn]:
        """The same turns, with the names of those who are enrolled."""
        if not self.enroll:
            return list(turns)
        from tsasr.speakers.naming import match
        from tsasr.speakers.voices import listen, voices_of

        people, settings = self._people, Settings() if len(channels) > 1 else UNSEPARATED
        names = match(voices_of(listen(audio, channels, turns, self._encoder, settings, self.device)), people)
        # A label that is also someone's name gives way.
        names |= {who: f"{who}_" for who, _, _ in turns if who not in names and who in names.values()}
        return [(names.get(who, who), start, end) for who, start, end in turns]


def _joined(turns: Sequence[Turn]) -> list[Turn]:
    """With each speaker's turns that touch made one."""
    result: list[Turn] = []
    for speaker, group in groupby(sorted(turns), lambda turn: turn[0]):
        own: list[Turn] = []
        for _, start, end in group:
            if own and start <= own[-1][2] + 0.01:
                own[-1] = speaker, own[-1][1], max(end, own[-1][2])
            else:
                own.append((speaker, start, end))
        result += own
    return result
