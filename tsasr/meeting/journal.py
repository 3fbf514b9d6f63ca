"""The words decoded so far, kept so that a killed run resumes."""

import json
from pathlib import Path

from tsasr.recognizers import ModelOptions, Word


class Journal:
    """One JSON line per segment and model. `words` maps the stamp of a segment's audio to this model's words."""

    def __init__(self, path: Path, model: ModelOptions) -> None:
        folder = Path(model.model)
        files = sorted(folder.iterdir()) if folder.is_dir() else []
        version = max((file.stat().st_mtime_ns for file in files if file.is_file()), default=0)
        self.path, self.model = path, [model.model, version, model.language, model.precision]
        if model.search.chosen != "greedy" or model.streaming:
            lists = [Path(file).stat().st_mtime_ns for file in (model.search.phrases, model.search.lm) if file]
            self.model.append(repr((model.search, lists, model.streaming)))
        self.words: dict[str, list[Word]] = {}
        lines = path.read_bytes().split(b"\n") if path.exists() else [b""]
        self._separator = "\n" if lines[-1] else ""
        for line in lines:
            try:
                entry = json.loads(line)
            except ValueError:  # cut short by a kill or a full disk, so that segment is decoded again
                continue
            if entry["model"] == self.model:
                self.words[entry["audio"]] = [Word(*word) for word in entry["words"]]

    def add(self, stamp: str, words: list[Word]) -> None:
        with self.path.open("a") as file:
            file.write(self._separator + json.dumps({"audio": stamp, "model": self.model, "words": words}) + "\n")
        self.words[stamp], self._separator = words, ""
