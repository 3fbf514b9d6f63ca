"""Kaldi's queue.conf format, which turns the runner's options into a scheduler's."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from jobs.job import RunnerError


@dataclass
class Config:
    command: list[str] = field(default_factory=list)
    options: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # name: value or *: words
    defaults: dict[str, str] = field(default_factory=dict)

    def update(self, text: str, name: str) -> None:
        """The lines for an option replace all that were there for it."""
        options: dict[str, dict[str, list[str]]] = {}
        for number, line in enumerate(text.splitlines(), 1):
            try:
                kind, *words = shlex.split(re.sub(r"(^|\s)#.*", "", line)) or [""]
            except ValueError as error:
                raise RunnerError(f"{name}:{number}: {error}") from None
            key, _, value = "".join(words[:1]).partition("=")
            kind, key = kind.lower(), key.lower().replace("-", "_")
            if kind == "command" and words:
                self.command = words
            elif kind == "option" and key and value:
                options.setdefault(key, {})[value] = words[1:]
            elif kind == "default" and key and value and len(words) == 1:
                self.defaults[key] = value
            elif kind:
                raise RunnerError(
                    f"{name}:{number}: expected 'command PROGRAM FLAGS', 'option NAME=VALUE FLAGS' or "
                    "'default NAME=VALUE', such as 'command sbatch --partition=short --account=lab'"
                )
        self.options |= options

    def read(self, path: Path) -> None:
        try:
            self.update(path.read_text("utf-8-sig"), str(path))
        except UnicodeDecodeError:
            raise RunnerError(f"{path}: not UTF-8 text; save it as UTF-8") from None

    def flags(self, given: Mapping[str, str]) -> list[str]:
        flags = []
        for key, value in {**self.defaults, **given}.items():
            rules = self.options.get(key, {})
            if value not in rules and value == "0":  # none of it is wanted
                continue
            if value not in rules and "*" not in rules:
                raise RunnerError(f"the config has no line for 'option {key}={value}' or 'option {key}=*'")
            flags += [word.replace("$0", value) for word in rules.get(value, rules.get("*", []))]
        return flags
