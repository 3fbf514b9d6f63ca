"""A few seconds of synthetic speech per meeting, in each corpus's own layout and file formats.

python -m tests.support.miniatures NAME FOLDER
"""

import io
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import soundfile
import soxr
import textgrid
from lhotse.recipes import chime6 as chime6_recipe
from lhotse.recipes import dipco as dipco_recipe
from lhotse.recipes import libricss as libricss_recipe

from tests.support.scenes import ROOT
from tsasr.simulate.meeting import NOISE_SOURCES, mix, take_turns
from tsasr.simulate.room import Room
from tsasr.simulate.speech import Speech, spoken_script

RATE = 16000
TALKERS = 3
MANDARIN = """我们今天开会讨论新产品的问题。 我觉得这个价格有一点高。 下个星期我们要去北京。 大家还有什么问题吗？
    这个工作需要三个月的时间。 我们应该先了解市场的情况。""".split()  # noqa: RUF001


@cache
def english():
    return list(spoken_script(ROOT / "egs" / "demo" / "conf" / "script.txt"))


@cache
def mandarin():
    """By espeak-ng, whose Mandarin is poor but needs no download."""
    lines = []
    for index, text in enumerate(MANDARIN):
        talker = index % TALKERS
        words = "espeak-ng", "--stdout", "-v", "cmn-latn-pinyin", "-s", "150", "-p", str(35 + 15 * talker), text
        samples, rate = soundfile.read(io.BytesIO(subprocess.run(words, capture_output=True, check=True).stdout))
        lines.append(Speech(str(talker), text, soxr.resample(np.trim_zeros(samples), rate, RATE)))
    return lines


@dataclass
class Meeting:
    turns: list  # (talker's number, start, end, text)
    close: np.ndarray  # (TALKERS, N)
    array: np.ndarray


def meetings(channels, turns=3, radius=0.1, speech=english):
    """One after another, in the same room."""
    rng, lines = np.random.default_rng(0), cycle(speech())
    responses = Room(channels, radius).responses(TALKERS, NOISE_SOURCES, rng)
    while True:
        placed = take_turns(islice(lines, turns), np.inf, channels, rng)
        tracks, array = mix(placed, responses, 5, rng)
        close = np.zeros((TALKERS, array.shape[1]))
        close[: len(tracks)] = list(tracks.values())
        close += 0.02 * close.sum(0) + 0.003 * rng.standard_normal(close.shape)
        said = [(list(tracks).index(turn.speaker), turn.start, turn.end, turn.text) for turn, _ in placed]
        yield Meeting(said, *(samples / (2 * np.abs(samples).max()) for samples in (close, array)))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        soundfile.write(path, content.T, RATE, "PCM_16")
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def timed_words(start, end, text):
    words = text.split()
    edges = np.linspace(start, end, len(words) + 1).round(2).tolist()
    return list(zip(words, edges, edges[1:], strict=False))


def clock(seconds, digits=1):
    return f"{0:0{digits}d}:{int(seconds // 60):02d}:{seconds % 60:05.2f}"


def ami(root):
    notes, listing = root / "ami_public_manual_1.6.2", ""

    def xml(body):
        return f'<?xml version="1.0"?>\n<nite:root xmlns:nite="http://nite.sourceforge.net/">\n{body}</nite:root>\n'

    for name, meeting in zip(["ES2004a", "EN2002b", "ES2011a", "ES2002a"], meetings(16, 5), strict=False):
        audio = root / "wav_db" / name / "audio"
        for channel, samples in enumerate(meeting.array):
            write(audio / f"{name}.Array{1 + channel % 2}-0{1 + channel // 2}.wav", samples)
        listing += f'<meeting observation="{name}">\n'
        for talker, agent in enumerate("ABC"):
            write(audio / f"{name}.Headset-{talker}.wav", meeting.close[talker])
            listing += f'<speaker channel="{talker}" nxt_agent="{agent}" global_name="FEE01{talker}"/>\n'
            segments = words = ""
            for _, start, end, text in (turn for turn in meeting.turns if turn[0] == talker):
                segments += f'<segment channel="{talker}" transcriber_start="{start}" transcriber_end="{end}"/>\n'
                for word, first, last in timed_words(start, end, text):
                    words += f'<w starttime="{first}" endtime="{last}">{escape(word.strip(".,?"))}</w>\n'
                words += f'<w starttime="{end}" endtime="{end}" punc="true">.</w>\n'
            write(notes / "segments" / f"{name}.{agent}.segments.xml", xml(segments))
            write(notes / "words" / f"{name}.{agent}.words.xml", xml(words))
        listing += "</meeting>\n"
    write(notes / "corpusResources" / "meetings.xml", xml(listing))


def libricss(root):
    sessions = [name for name in libricss_recipe.SPK_TO_CHANNEL_MAP if "_session1_" in name]
    for condition, name, meeting in zip(
        ["0S", "0L", "OV10", "OV20", "OV30", "OV40"], sessions, meetings(7, 2), strict=False
    ):
        folder = root / "for_release" / condition / name
        speakers, channels = zip(*libricss_recipe.SPK_TO_CHANNEL_MAP[name].items(), strict=True)
        each = np.zeros((8, meeting.close.shape[1]))
        each[list(channels[:TALKERS])] = meeting.close
        write(folder / "clean" / "each_spk.wav", each)
        write(folder / "record" / "raw_recording.wav", meeting.array)
        lines = "start_time\tend_time\tspeaker\tutterance_id\ttranscription\n"
        for talker, start, end, text in meeting.turns:
            words = re.sub(r"[^A-Z' ]", "", text.upper())
            lines += f"{start}\t{end}\t{speakers[talker]}\t{speakers[talker]}-1-0000\t{words}\n"
        write(folder / "transcription" / "meeting_info.txt", lines)


def chime6(root):
    for name, meeting in zip(chime6_recipe.DATASET_PARTS["dev"], meetings(24, 5, 0.6), strict=False):
        for channel, samples in enumerate(meeting.array):
            if (name, channel // 4) != ("S09", 4):  # that session has no fifth array
                short = samples[: len(samples) - 3000 * (channel // 4)]
                write(root / "audio" / "dev" / f"{name}_U0{1 + channel // 4}.CH{1 + channel % 4}.wav", short)
        for talker, samples in enumerate(meeting.close):
            write(root / "audio" / "dev" / f"{name}_P0{5 + talker}.wav", np.stack([samples, 0.8 * samples]))
        entries = [
            {"start_time": clock(start, 2), "end_time": clock(end, 2), "words": f"{text} [laughs]"}
            | {"speaker": f"P0{5 + talker}", "ref": "U02", "location": "kitchen" if start < 5 else "dining"}
            for talker, start, end, text in meeting.turns
        ]
        write(root / "transcriptions" / "dev" / f"{name}.json", [*entries, entries[0] | {"words": "[redacted]"}])


def dipco(root):
    sessions = [(part, name) for part, names in dipco_recipe.DATASET_PARTS.items() for name in names]
    devices = ["close-talk", *(f"U0{n}" for n in range(1, 6))]
    for (part, name), meeting in zip(sessions, meetings(35, 2, 0.6), strict=False):
        for channel, samples in enumerate(meeting.array):
            write(root / "audio" / part / f"{name}_U0{1 + channel // 7}.CH{1 + channel % 7}.wav", samples)
        for talker, samples in enumerate(meeting.close):
            write(root / "audio" / part / f"{name}_P0{1 + talker}.wav", samples)
        entries = [
            {"start_time": dict.fromkeys(devices, clock(start, 2)), "end_time": dict.fromkeys(devices, clock(end, 2))}
            | {"speaker_id": f"P0{1 + talker}", "session_id": name, "words": text}
            | {"gender": "female", "nativeness": "native", "mother_tongue": "U.S. English"}
            for talker, start, end, text in meeting.turns
        ]
        write(root / "transcriptions" / part / f"{name}.json", entries)


def alimeeting(root):
    def write_grid(path, meeting, tiers):
        grid = textgrid.TextGrid(maxTime=meeting.array.shape[1] / RATE)
        for talker, name in tiers.items():
            grid.append(tier := textgrid.IntervalTier(name, 0, grid.maxTime))
            for _, start, end, text in (turn for turn in meeting.turns if turn[0] == talker):
                tier.add(start, end, text)
        path.parent.mkdir(parents=True, exist_ok=True)
        grid.write(str(path))

    for n, (part, meeting) in enumerate(zip(["Test", "Eval", "Train"], meetings(8, 6, 0.05, mandarin), strict=False)):
        name, base = f"R800{n}_M800{n}", root if part == "Train" else root / f"{part}_Ali"
        speakers = {talker: f"N_SPK80{n}{talker}" for talker in range(TALKERS)}
        write(base / f"{part}_Ali_far" / "audio_dir" / f"{name}_MS80{n}.wav", meeting.array)
        write_grid(base / f"{part}_Ali_far" / "textgrid_dir" / f"{name}.TextGrid", meeting, speakers)
        for talker, speaker in speakers.items():
            near = base / f"{part}_Ali_near"
            write(near / "audio_dir" / f"{name}_{speaker}.wav", meeting.close[talker])
            write_grid(near / "textgrid_dir" / f"{name}_{speaker}.TextGrid", meeting, {talker: "c1"})


def notsofar1(root):
    folder = root / "benchmark-datasets" / "dev_set" / "240825.1_dev1" / "MTG" / "MTG_30860"
    meeting, names = next(meetings(14, 5, 0.06)), ["A", "B", "C"]
    for channel, samples in enumerate(meeting.array):
        write(folder / f"mc_{('plaza', 'rockfall')[channel % 2]}_0" / f"ch{channel // 2}.wav", samples)
    write(folder / "sc_meetup_0" / "ch0.wav", meeting.array[0])
    for talker, samples in enumerate(meeting.close):
        write(folder / "close_talk" / f"CT_2{talker}.wav", samples)
    devices = {name: f"CT_2{talker}" for talker, name in enumerate(names)}
    write(folder / "gt_meeting_metadata.json", {"ParticipantAliasToCtDevice": devices})
    entries = [
        {"speaker_id": names[talker], "start_time": start, "end_time": end, "text": f"{text} <FILL/>"}
        | {"word_timing": timed_words(start, end, text), "ct_wav_file_name": f"close_talk/CT_2{talker}.wav"}
        for talker, start, end, text in meeting.turns
    ]
    write(folder / "gt_transcription.json", entries)


MINIATURES = {make.__name__: make for make in (ami, libricss, chime6, dipco, alimeeting, notsofar1)}

if __name__ == "__main__":
    MINIATURES[sys.argv[1]](Path(sys.argv[2]))
