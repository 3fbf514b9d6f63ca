"""`tsasr download`: a model's files, fetched without loading it."""

from pathlib import Path

import huggingface_hub

from gss.errors import InputError

WEIGHTS = ("model.safetensors", "pytorch_model.bin")
SETTINGS = ["*.json", "*.txt", "*.model"]


def download(model: str) -> Path:
    """The folder of a hub name, or the folder given. A cached model needs no network."""
    if Path(model).is_dir():
        return Path(model).absolute()
    try:
        for name in WEIGHTS:
            if isinstance(cached := huggingface_hub.try_to_load_from_cache(model, name), str):
                return Path(cached).parent
        # The weights come last, so that a folder which has them is whole.
        folder = Path(huggingface_hub.snapshot_download(model, allow_patterns=SETTINGS))
        is_sharded = (folder / "model.safetensors.index.json").exists()
        for pattern in ["model-*.safetensors"] if is_sharded else WEIGHTS:
            huggingface_hub.snapshot_download(model, allow_patterns=pattern)
            if any(folder.glob(pattern)):
                return folder
        cause = "it has no weights that transformers reads"
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
    raise InputError(f"{model}: is not a folder, and cannot be downloaded: {cause}")
