"""Training a transducer, with or without mixtures and anchors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from gss.errors import log
from tsasr.losses.terms import TERMS, Batch, Forward, Options
from tsasr.methods.anchoring import Anchoring
from tsasr.models.attachments import NOTHING
from tsasr.models.transducer import ConformerTransducer
from tsasr.train.anchored import Heard, MixedBatches, Objectives
from tsasr.train.augment import Augmenter
from tsasr.train.batches import Batches, Epoch
from tsasr.train.config import Config
from tsasr.train.examples import Example
from tsasr.train.mixing import Mixer
from tsasr.train.world import World


@dataclass(frozen=True)
class Transduction:
    """The task of the trainer."""

    transducer: ConformerTransducer
    anchoring: Anchoring | None
    examples: Sequence[Example]
    held_out: Sequence[Example]
    augmenter: Augmenter
    run: Config
    options: Options
    world: World

    @cached_property
    def model(self) -> Any:
        if self.anchoring is None:
            return self.transducer
        objectives = Objectives(self.anchoring.config.dim, self.transducer.units)
        return nn.ModuleDict({"transducer": self.transducer, "anchoring": self.anchoring, "objectives": objectives})

    def batches(self, epoch: int) -> Epoch:
        return self._epoch(self.examples, epoch, self.augmenter)

    def validation(self) -> Epoch | None:
        return self._epoch(self.held_out, 0, None) if self.held_out else None

    def _epoch(self, examples: Sequence[Example], epoch: int, augmenter: Augmenter | None) -> Epoch:
        if self.run.mixing is None:
            return Batches(examples, self.run.training, self.world, epoch, augmenter)
        mixer = Mixer(self.run.mixing, self.augmenter)
        return MixedBatches(examples, self.run.training, self.world, epoch, mixer, self.anchoring is not None)

    def terms(self, batch: Any) -> Tensor | None:
        """NaN in one utterance would reach every weight's gradient, so the rest go again alone."""
        heard, attached = None, NOTHING
        if self.anchoring is not None:
            heard = Heard(self.transducer, self.anchoring, self.model["objectives"], batch)
            attached = self.anchoring.attach(heard.voices if self.anchoring.config.gating else None, heard.embeddings)
        forward = Forward(self.transducer, Batch(*batch[: len(Batch._fields)]), self.options, attached)
        if (usable := forward.usable).all():
            terms = [TERMS[name](forward) if name in TERMS else getattr(heard, name)() for name in self.run.losses]
            return torch.stack([term.sum() for term in terms])
        del forward, heard, attached
        log.warning("%d of the %d utterances in a batch have no finite loss", int((~usable).sum()), len(usable))
        return self.terms(batch._make(tensor[usable] for tensor in batch)) if usable.any() else None
