"""The i-vectors of a folder of adapters, as a Kaldi archive."""

import fcntl
from pathlib import Path

from gss.io.files import make_atomically
from gss.io.kaldi import write_table
from tsasr.data.features import write_archive
from tsasr.methods.adapters.base import AdapterConfig
from tsasr.methods.adapters.store import adapters_in


def write_ivectors(folder: Path, config: AdapterConfig) -> None:
    """ivectors.ark and ivectors.scp, keyed by speaker, if the method has any."""
    if not config.method.startswith("ivector"):
        return
    with (folder / ".ivectors.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel jobs share the folder
        owns = ((speaker, adapter.own) for speaker, adapter in adapters_in(folder))
        vectors = [(speaker, own["fixed.ivector"].numpy()) for speaker, own in owns if "fixed.ivector" in own]
        archive, entries = folder.absolute() / "ivectors.ark", dict[str, str]()
        make_atomically(archive, lambda draft: entries.update(write_archive(draft, archive, vectors)))
        write_table(folder / "ivectors.scp", entries)
