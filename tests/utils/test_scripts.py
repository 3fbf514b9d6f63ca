import os
import sys

import pytest

from tests.support.scenes import ROOT, shell


@pytest.fixture
def parse(tmp_path):
    (tmp_path / "step.sh").write_text(
        f"""#!/bin/bash
# Does a thing.
set -euo pipefail
stop_stage=9   # last stage
name=""        # a name
fast=false     # hurry
. "{ROOT}/utils/parse_options.sh"
printf '%s\\n' "$stop_stage" "$name" "$fast" "$@"
"""
    )
    return lambda *words: shell("bash", "step.sh", *words, cwd=tmp_path)


def test_options(parse):
    result = parse("--stop-stage", "-1", "--name=a b=c", "--fast", "true", "x y", "--name")
    assert result.stdout.splitlines() == ["-1", "a b=c", "true", "x y", "--name"]
    assert "Does a thing." in parse("--help").stdout and "last stage [9]" in parse("-h").stdout


def test_config_is_overridden_by_the_command_line(parse, tmp_path):
    (tmp_path / "conf").write_bytes(b'\xef\xbb\xbf# note\r\n\r\nname="a # b" # c\r--fast=True\t# d\r\n stop_stage = 3 ')
    assert parse("--config", "conf").stdout.splitlines() == ["3", "a # b", "true"]
    assert parse("--stop_stage", "4", "--config", "conf").stdout.splitlines()[0] == "4"


def test_values_are_never_evaluated(parse, tmp_path):
    value = "$(touch ran) `touch ran`; * $HOME"
    (tmp_path / "conf").write_text(f"name={value}\n")
    assert parse("--name", value).stdout.splitlines()[1] == parse("--config", "conf").stdout.splitlines()[1] == value
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--nope", "1"], "unknown option --nope"),
        (["--PATH", "x"], "unknown option"),
        (["--name"], "needs a value"),
        (["--fast", "yes"], "true or false"),
        (["--stop-stage", "x[1]"], "whole number"),
        (["--config", "none"], "no such config"),
        (["--config", "step.sh"], "step.sh:3: expected name=value"),
    ],
)
def test_bad_options(parse, words, expected):
    result = parse(*words)
    assert result.returncode == 1 and expected in result.stderr


def test_a_stage_runs_again_only_after_a_change(tmp_path):
    def ran(script="echo ran; cp in out"):
        words = "stamp", "--input", "in", "--output", "out", "--", "bash", "-c", script
        return "ran" in shell(sys.executable, ROOT / "utils" / "unless_done.py", *words, cwd=tmp_path).stdout

    (tmp_path / "in").write_text("1")
    assert ran() and not ran()
    (tmp_path / "in").write_text("22")
    assert ran() and not ran()
    (tmp_path / "out").unlink()
    assert ran() and ran("echo ran; false") and ran("echo ran; false") and ran()


def test_steps_work_with_a_runner_that_resets_path(room):
    (room / "wav.scp").write_text(f"room {room}/room.wav\n")
    (room / "segments").write_text("u room 0.5 3\n")
    (room / "runner").write_text('log=${2/JOB/1}; shift 2; PATH=/nowhere "${@//JOB/1}" >"$log"')
    words = "--cmd", "bash runner", ".", "out"
    result = shell(ROOT / "steps" / "separate.sh", *words, cwd=room, env=os.environ | {"TSASR_VENV": sys.prefix})
    assert result.returncode == 0 and len(list(room.rglob("out/audio/*/*.flac"))) == 1, result.stderr


def test_path_works_from_any_folder(tmp_path):
    result = shell(
        "bash",
        "-c",
        '. "$0"; command -v run.py; echo "$gss_cmd"',
        os.path.relpath(ROOT / "path.sh", tmp_path),
        cwd=tmp_path,
    )
    assert result.stdout.splitlines() == [str(ROOT / "utils" / "run.py"), "run.py"]
