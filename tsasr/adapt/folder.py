"""The folder that a run writes: each speaker's adapter, and a record of how it was made."""

from pathlib import Path

from gss.errors import InputError
from tsasr.adapt.records import Record, record_of
from tsasr.methods.adapters import SHARED
from tsasr.methods.adapters.store import Adapter, file_of

EVERYONE = "everyone"  # the stem of the shared adapter


def is_proven(adapter: Path) -> bool:
    """Whether it is a shared adapter that helped everyone, which a few utterances of one speaker cannot overrule."""
    if adapter.parent.name != SHARED or not record_of(adapter).exists():
        return False
    record = Record.read(record_of(adapter))
    return record.loss < record.base_loss


class Folder:
    """The speaker None is everyone."""

    def __init__(self, root: Path, force: bool) -> None:
        self.root, self.force = root, force

    def adapter(self, speaker: str | None) -> Path:
        return file_of(EVERYONE, self.root / SHARED) if speaker is None else file_of(speaker, self.root)

    def record(self, speaker: str | None) -> Path:
        return record_of(self.adapter(speaker))

    def earlier(self, speaker: str | None, recipe: str) -> Record | None:
        """The record of the same work, if it is done. Other work is never replaced unasked."""
        path, noted = self.adapter(speaker), self.record(speaker)
        record = Record.read(noted) if noted.exists() else None
        if record and record.recipe == recipe and record.is_kept == path.exists():
            return record
        if path.exists() and not self.force:
            advice = "give a new folder, or --force to replace it"
            raise InputError(f"{path}: was made from other data or settings; {advice}")
        return None

    def write(self, speaker: str | None, adapter: Adapter | None, record: Record) -> None:
        """A run that is stopped between the two files leaves a record with no adapter, and so goes on."""
        self.adapter(speaker).unlink(missing_ok=True)
        record.save(self.record(speaker))
        if adapter:
            adapter.common.save(self.root)
            adapter.save(self.adapter(speaker))
