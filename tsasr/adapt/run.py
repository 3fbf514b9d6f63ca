"""From a data directory to a folder of adapters."""

import hashlib
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import batched
from pathlib import Path

import numpy as np
import torch

from gss.command import check_output, progress
from gss.errors import InputError
from gss.io.files import StrPath
from tsasr.adapt.bank import Bank
from tsasr.adapt.folder import EVERYONE, Folder, is_proven
from tsasr.adapt.ivectors import write_ivectors
from tsasr.adapt.lessons import FirstPass, Heard
from tsasr.adapt.networks import networks_of
from tsasr.adapt.options import AdaptOptions
from tsasr.adapt.plan import Plan
from tsasr.adapt.pupil import Pupil, trainable
from tsasr.adapt.records import Record
from tsasr.adapt.selection import Parts, choose
from tsasr.adapt.speakers import read_speakers, signature
from tsasr.methods.adapters.base import Weights
from tsasr.methods.adapters.store import Adapter, Common
from tsasr.recognizers.base import ModelOptions, Recognizer, load_recognizer
from tsasr.recognizers.personal import adaptable_base

SHARED_ASIDE = 100  # lessons that judge the shared adapter, at most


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
        self.folder, self.options, self.say = Folder(Path(out), options.force), options, say
        self.speakers = read_speakers(Path(data), tolerance, options.unsupervised)
        init = Path(options.init) if options.init else None
        for path in (
            *map(self.folder.adapter, self.speakers),
            *([Path(options.cache, "any")] if options.cache else []),
        ):
            check_output(path, filter(None, [init]))
        if init:
            Adapter.load(init)  # a damaged one is refused before the model is loaded
        recognizer = adaptable_base(load_recognizer(model) if isinstance(model, ModelOptions) else model)
        self.recognizer = recognizer
        self.start = Adapter.load(init, recognizer.identity) if init else None
        self.common = self.start.common if self.start else Common()
        self.plan = Plan(recognizer, options, self.start)
        self.method = self.plan.method
        self.networks = networks_of(recognizer, may_round=not self.method.replaces_weights)
        self.bank, self.parts = Bank(recognizer, self.networks, self.method, options.kl), dict[str, Parts]()

    def finish(self) -> list[Record]:
        options, folder = self.options, self.folder
        shared, recipes = self._recipes()
        done = {speaker: folder.earlier(speaker, recipe) for speaker, recipe in recipes.items()}
        is_shared_done = self.plan.is_shared and folder.earlier(None, shared)
        folder.root.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            cache = options.cache or stack.enter_context(tempfile.TemporaryDirectory("", ".first-pass-", folder.root))
            self.first_pass = FirstPass(self.recognizer, self.networks, self.method, Path(cache))
            if self.plan.is_shared:
                if not is_shared_done:
                    self._share(shared)
                self.start = Adapter.load(folder.adapter(None))
                self.common = self.start.common
            waiting = [speaker for speaker, record in done.items() if record is None]
            if len(waiting) < len(done):
                self.say(f"{len(done) - len(waiting)} of {len(done)} speakers are done already")
            for wave in batched(waiting, 1 if self.method.replaces_weights else options.bank, strict=False):
                done |= self._personalize({speaker: recipes[speaker] for speaker in wave})
        write_ivectors(folder.root, self.method.config)
        return [record for record in done.values() if record]

    def _recipes(self) -> tuple[str, dict[str, str]]:
        """Digests of all that decides the shared adapter, and each speaker's."""
        options, recognizer = self.options, self.recognizer
        banned = int(recognizer.decoder.bias.isinf().sum())
        given = options.kl, options.seed, options.learning_rate
        settings = _digest(recognizer.identity.fingerprint, banned, self.method.config, given)
        heard = {speaker: _digest(signature(own)) for speaker, own in self.speakers.items()}
        origin = _digest(settings, options.share_epochs, heard) if self.plan.is_shared else ""
        if options.init:
            with open(options.init, "rb") as file:
                origin = hashlib.file_digest(file, "sha256").hexdigest()
        each = {speaker: _digest(settings, options.epochs, origin, own) for speaker, own in heard.items()}
        return origin, {} if options.share_only else each

    def _share(self, recipe: str) -> None:
        """Train one adapter on everyone. With a joint method that is the common part, beside each speaker's own."""
        began, method, device, network = time.monotonic(), self.method, self.recognizer.device, self.networks[0]
        parts, rng = self._parts(list(self.speakers)), np.random.default_rng(self.options.seed)
        lessons = [lesson for own in parts.values() for lesson in own.learnt]
        aside = [lesson for own in parts.values() for lesson in own.aside]
        if not aside:
            raise InputError("no speaker has the 2 usable utterances that adaptation needs")
        aside = [aside[index] for index in rng.permutation(len(aside))[:SHARED_ASIDE]]
        everyone = Heard([lessons[index] for index in rng.permutation(len(lessons))])
        with _seeded(self.options.seed):
            common = trainable(method.common(network, everyone), device)
            average = trainable(method.own(network, common, everyone), device)
            own = {speaker: average for speaker, part in parts.items() if part.learnt}
            for speaker in own if method.is_joint else ():
                own[speaker] = trainable(method.own(network, common, Heard(parts[speaker].learnt)), device)
        pupil = Pupil(method, self.networks, own, common, lessons, aside, self.plan.shared(), self.options.seed)
        self._train([pupil], is_new=True)
        if method.is_joint:
            average = {name: torch.stack([weights[name] for weights in own.values()]).mean(0) for name in average}
        self.common = Common({name: tensor.detach() for name, tensor in common.items()})
        self._save(None, pupil.record(EVERYONE, time.monotonic() - began, recipe, is_wanted=True), average)

    def _personalize(self, recipes: dict[str, str]) -> dict[str, Record]:
        began, method, device, network = time.monotonic(), self.method, self.recognizer.device, self.networks[0]
        parts, pupils, schedule = self._parts(list(recipes)), {}, self.plan.personal(self.start is not None)
        if not self.common.weights:
            self.common = Common(method.common(network, Heard([])))
        common = {name: tensor.to(device) for name, tensor in self.common.weights.items()}
        start = None if method.is_closed_form else self.start
        for speaker, (learnt, aside) in parts.items():
            if aside:
                with _seeded(seed := zlib.crc32(f"{self.options.seed} {speaker}".encode())):
                    own = start.own if start else method.own(network, common, Heard(learnt))
                weights = {speaker: trainable(own, device)}
                pupils[speaker] = Pupil(method, self.networks, weights, common, learnt, aside, schedule, seed)
        self._train(list(pupils.values()), is_new=self.start is None)
        is_wanted = self.start is not None and is_proven(
            Path(self.options.init or self.folder.adapter(None)).absolute()
        )
        seconds, records = (time.monotonic() - began) / len(recipes), {}
        for speaker, recipe in recipes.items():
            pupil = pupils.get(speaker)
            records[speaker] = (
                pupil.record(speaker, seconds, recipe, is_wanted) if pupil else Record(speaker, seconds, recipe)
            )
            self._save(speaker, records[speaker], pupil.own[speaker] if pupil else {})
            del self.parts[speaker]
        return records

    def _parts(self, speakers: Sequence[str]) -> dict[str, Parts]:
        fresh = {speaker: self.speakers[speaker] for speaker in speakers if speaker not in self.parts}
        utterances, lessons = [pair for own in fresh.values() for pair in own], defaultdict(list)
        with progress("first pass", sum(segment.duration for segment, _ in utterances)) as advance:
            for lesson in self.first_pass.lessons(utterances, advance):
                lessons[lesson.segment.speaker].append(lesson)
        self.first_pass.report(len(utterances))
        self.parts |= {speaker: choose(lessons[speaker], self.options.seed) for speaker in fresh}
        return {speaker: self.parts[speaker] for speaker in speakers}

    def _train(self, pupils: Sequence[Pupil], is_new: bool) -> None:
        seconds = sum(pupil.schedule.epochs * lesson.segment.duration for pupil in pupils for lesson in pupil.lessons)
        with progress("adapting", seconds) as advance:
            self.bank.train(pupils, is_new, advance)

    def _save(self, speaker: str | None, record: Record, own: Weights) -> None:
        adapter = Adapter(self.method.config, self.recognizer.identity, own, self.common)
        self.folder.write(speaker, adapter if record.is_kept else None, record)
        self.say(str(record))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield
