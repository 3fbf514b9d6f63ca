"""From a data directory to a folder of adapters."""

import hashlib
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gss.command import check_output, progress
from gss.errors import InputError
from gss.io.data import is_data
from gss.io.files import StrPath
from gss.io.records import Segment
from tsasr.adapt.bank import Bank
from tsasr.adapt.ivectors import write_ivectors
from tsasr.adapt.lessons import FirstPass, Heard, Lesson
from tsasr.adapt.networks import networks_of, shape_of
from tsasr.adapt.options import AdaptOptions
from tsasr.adapt.pupil import Pupil, Schedule, trainable
from tsasr.adapt.records import Record
from tsasr.adapt.selection import Parts, choose
from tsasr.data.clips import leave_out, open_clips, utterances_in
from tsasr.methods.adapters import RECORDS, SHARED, SUFFIX, method_class
from tsasr.methods.adapters.base import AdapterConfig, Weights
from tsasr.methods.adapters.store import Adapter, Common, file_stem
from tsasr.recognizers.base import ModelOptions, Recognizer, load_recognizer
from tsasr.recognizers.batching import WHOLE_SECONDS, Clip
from tsasr.recognizers.personal import check_adaptable

EVERYONE = "everyone"  # the stem of the shared adapter
LAYERS = 20
LARGE = 10**8  # weights of a model that learns a speaker in fewer epochs
SHORTEST = 0.1  # seconds
SHARED_ASIDE = 100  # utterances that judge the shared adapter, at most

Utterances = list[tuple[Segment, Clip]]


class Run:
    def __init__(
        self,
        data: StrPath,
        out: StrPath,
        model: ModelOptions | Recognizer,
        options: AdaptOptions,
        tolerance: float,
        say: Callable[[str], object],
    ) -> None:
        self.out, self.options, self.say = Path(out), options, say
        self.speakers = _read_speakers(Path(data), tolerance, options.unsupervised)
        check_output(self.out / RECORDS / EVERYONE, [])
        if options.init:
            Adapter.load(Path(options.init))
            for speaker in self.speakers:
                check_output(self.out / f"{file_stem(speaker)}{SUFFIX}", [Path(options.init)])
        self.recognizer: Any = load_recognizer(model) if isinstance(model, ModelOptions) else model
        check_adaptable(self.recognizer)
        self.recognizer = getattr(self.recognizer, "base", self.recognizer)
        self.start = Adapter.load(Path(options.init), self.recognizer.identity) if options.init else None
        config = self._config()
        self.method = method_class(config.method)(config)
        self.is_shared = not self.start and (options.share or options.share_only or self.method.is_joint)
        may_round = getattr(model, "precision", "auto") == "auto" and not self.method.replaces_weights
        self.networks = networks_of(self.recognizer, may_round)
        self.bank = Bank(self.recognizer, self.networks, self.method, options.kl)
        self.common = self.start.common if self.start else Common()
        self.epochs = 2 if sum(weight.numel() for weight in self.recognizer.model.parameters()) > LARGE else 12

    def finish(self) -> list[Record]:
        options, out = self.options, self.out
        settings = replace(options, init=None, share=False, share_only=False, bank=1, cache=None, force=False)
        opening = _digest(
            self.recognizer.identity.fingerprint, self.method.config, int(self.recognizer.decoder.bias.isinf().sum())
        )
        heard = {speaker: _digest(*map(_signature, own)) for speaker, own in self.speakers.items()}
        shared = _digest(opening, replace(settings, epochs=None), heard) if self.is_shared else ""
        origin = shared or (self.start and zlib.crc32(Path(options.init or "").read_bytes()))
        recipes = {
            speaker: _digest(opening, settings, origin, own) for speaker, own in heard.items() if not options.share_only
        }
        done = {speaker: self._earlier(out, speaker, recipe) for speaker, recipe in recipes.items()}
        is_shared_done = self.is_shared and self._earlier(out / SHARED, EVERYONE, shared)

        out.mkdir(parents=True, exist_ok=True)
        with (
            nullcontext(options.cache)
            if options.cache
            else tempfile.TemporaryDirectory("", ".first-pass-", out) as cache
        ):
            self.first_pass = FirstPass(self.recognizer, self.networks, self.method, Path(cache))
            self.parts: dict[str, Parts] = {}
            if self.is_shared:
                if not is_shared_done:
                    self._share(shared)
                self.start = Adapter.load(out / SHARED / f"{EVERYONE}{SUFFIX}")
                self.common = self.start.common
            waiting = [speaker for speaker, record in done.items() if record is None]
            if len(waiting) < len(done):
                self.say(f"{len(done) - len(waiting)} of {len(done)} speakers are done already")
            for wave in batched(waiting, 1 if self.method.replaces_weights else options.bank, strict=False):
                done |= self._personalize({speaker: recipes[speaker] for speaker in wave})
        write_ivectors(out, self.method.config)
        return [record for record in done.values() if record]

    def _share(self, recipe: str) -> None:
        """Train one adapter on everyone. With a joint method that is the common part, beside each speaker's own."""
        began, method, device, network = time.monotonic(), self.method, self.recognizer.device, self.networks[0]
        parts = self._parts(list(self.speakers))
        rng = np.random.default_rng(self.options.seed)
        aside = [lesson for own in parts.values() for lesson in own.aside]
        aside = [aside[index] for index in rng.permutation(len(aside))[:SHARED_ASIDE]]
        lessons = [lesson for own in parts.values() for lesson in own.learnt]
        if not aside:
            raise InputError("no speaker has the 2 usable utterances that adaptation needs")
        everyone = Heard([lessons[index] for index in rng.permutation(len(lessons))])
        with _seeded(self.options.seed):
            common = trainable(method.common(network, everyone), device)
            average = trainable(method.own(network, common, everyone), device)
            own = {
                speaker: trainable(method.own(network, common, Heard(part.learnt)), device)
                if method.is_joint
                else average
                for speaker, part in parts.items()
                if part.learnt
            }
        rate = self.options.learning_rate or method.shared_rate
        schedule = Schedule(self.options.share_epochs or self.epochs, 12, rate, patience=3, is_long=True)
        pupil = Pupil(method, self.networks, own, common, lessons, aside, schedule, self.options.seed)
        self._train([pupil], is_new=True)
        if method.is_joint:
            average = {name: torch.stack([weights[name] for weights in own.values()]).mean(0) for name in average}
        self.common = Common({name: tensor.detach() for name, tensor in common.items()})
        self._save(self.out / SHARED, EVERYONE, pupil, average, recipe, time.monotonic() - began, is_forced=True)

    def _personalize(self, recipes: dict[str, str]) -> dict[str, Record]:
        began, method, device, network = time.monotonic(), self.method, self.recognizer.device, self.networks[0]
        parts, pupils = self._parts(list(recipes)), {}
        if not self.common.weights:
            self.common = Common(method.common(network, Heard([])))
        common = {name: tensor.to(device) for name, tensor in self.common.weights.items()}
        rate = self.options.learning_rate or method.rate * (0.5 if self.start else 1)
        schedule = Schedule(self.epochs if self.options.epochs is None else self.options.epochs, 4, rate, patience=3)
        for speaker, (learnt, aside) in parts.items():
            if not aside:
                continue
            seed = zlib.crc32(f"{self.options.seed} {speaker}".encode())
            with _seeded(seed):
                is_fresh = self.start is None or method.is_closed_form
                own = method.own(network, common, Heard(learnt)) if is_fresh or not self.start else self.start.own
            weights = {speaker: trainable(own, device)}
            pupils[speaker] = Pupil(method, self.networks, weights, common, learnt, aside, schedule, seed)
        self._train(list(pupils.values()), is_new=self.start is None)
        seconds = (time.monotonic() - began) / len(recipes)
        return {
            speaker: self._save(self.out, speaker, pupil, pupil.own[speaker] if pupil else {}, recipe, seconds)
            for speaker, recipe in recipes.items()
            for pupil in [pupils.get(speaker)]
        }

    def _parts(self, speakers: Sequence[str]) -> dict[str, Parts]:
        fresh = [pair for speaker in speakers if speaker not in self.parts for pair in self.speakers[speaker]]
        by_speaker = defaultdict(list)
        with progress("first pass", sum(segment.duration for segment, _ in fresh)) as advance:
            for lesson in self.first_pass.lessons(fresh, advance):
                by_speaker[lesson.segment.speaker].append(lesson)
        self.first_pass.report(sum(map(len, self.speakers.values())))
        for speaker in speakers:
            self.parts.setdefault(speaker, choose(by_speaker[speaker], self.options.seed))
        return {speaker: self.parts[speaker] for speaker in speakers}

    def _train(self, pupils: Sequence[Pupil], is_new: bool) -> None:
        seconds = sum(pupil.schedule.epochs * lesson.segment.duration for pupil in pupils for lesson in pupil.lessons)
        with progress("adapting", seconds) as advance:
            self.bank.train(pupils, is_new, advance)

    def _save(
        self,
        folder: Path,
        speaker: str,
        pupil: Pupil | None,
        own: Weights,
        recipe: str,
        seconds: float,
        is_forced: bool = False,
    ) -> Record:
        """The record comes last, so that a speaker who has one is done."""
        path, record = folder / f"{file_stem(speaker)}{SUFFIX}", Record(speaker, False, 0, 0, 0, 0, 0, seconds, recipe)
        if pupil:
            aside, tokens = _count(pupil.aside), sum(len(lesson.tokens) + 1 for lesson in pupil.aside)
            before = sum(lesson.loss for lesson in pupil.aside)
            losses = (round(min(loss, before) / tokens, 5) for loss in (before, pupil.best_loss))
            is_kept = is_forced or pupil.best_loss < before
            record = Record(
                speaker, is_kept, _count(pupil.lessons) + aside, aside, pupil.best_steps, *losses, seconds, recipe
            )
        (folder / RECORDS / f"{path.stem}.json").unlink(missing_ok=True)
        if record.is_kept:
            self.common.save(self.out)
            Adapter(self.method.config, self.recognizer.identity, own, self.common).save(path)
        else:
            path.unlink(missing_ok=True)
        record.save(folder / RECORDS / f"{path.stem}.json")
        self.say(str(record))
        return record

    def _earlier(self, folder: Path, speaker: str, recipe: str) -> Record | None:
        """The record of the same work, if it is done. Other work is never replaced unasked."""
        path, noted = folder / f"{file_stem(speaker)}{SUFFIX}", folder / RECORDS / f"{file_stem(speaker)}.json"
        record = Record.read(noted) if noted.exists() else None
        if record and record.recipe == recipe and record.is_kept == path.exists():
            return record
        if path.exists() and not self.options.force:
            raise InputError(
                f"{path}: was made from other data or settings; give a new folder, or --force to replace it"
            )
        return None

    def _config(self) -> AdapterConfig:
        options, shape, theirs = self.options, shape_of(self.recognizer), self.start and self.start.config
        name = options.method or (theirs.method if theirs else "residual")
        layers = options.layers or (shape.layers - theirs.first if theirs else LAYERS)
        size = options.size or (theirs.size if theirs else method_class(name).size)
        config = AdapterConfig(method=name, shape=shape, first=max(shape.layers - layers, 0), size=size)
        if theirs and config != theirs:
            have = f"--method {theirs.method} --layers {shape.layers - theirs.first} --size {theirs.size}"
            raise InputError(f"{options.init}: was made with {have}; leave those options out")
        return config


def _read_speakers(data: Path, tolerance: float, is_unsupervised: bool) -> dict[str, Utterances]:
    if not is_data(data):
        raise InputError(f"{data}: is not a data directory")
    opened, speakers = open_clips(utterances_in(data), None, tolerance), defaultdict(list)
    if not opened:
        raise InputError(f"{data}: has no utterances")
    unfit = [segment for segment, _ in opened if not SHORTEST <= segment.duration <= WHOLE_SECONDS]
    leave_out(unfit, len(opened), f"are not between {SHORTEST} and {WHOLE_SECONDS:g} s long")
    for segment, clip in sorted(opened, key=lambda pair: pair[0].id):
        file_stem(segment.speaker)
        if SHORTEST <= segment.duration <= WHOLE_SECONDS:
            speakers[segment.speaker].append((replace(segment, text=None) if is_unsupervised else segment, clip))
    if max(map(len, speakers.values())) < 2:
        raise InputError(f"{data}: every speaker has only one utterance, and needs 2 or more; is utt2spk missing?")
    return dict(sorted(speakers.items()))


def _signature(utterance: tuple[Segment, Clip]) -> tuple[object, ...]:
    segment, clip = utterance
    middle = clip.read(clip.length // 2, clip.length // 2 + 160)
    return segment.id, segment.text, clip.length, zlib.crc32(np.round(middle * 2**12).astype(np.int32).tobytes())


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _count(lessons: Sequence[Lesson]) -> int:
    return len({lesson.segment.id for lesson in lessons})


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.random.default_generator.manual_seed(seed)
        yield
