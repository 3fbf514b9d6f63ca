"""The import rules, the docs' code, and the benchmark harness."""

import ast
import re
import shlex
import sys

import pytest
import soundfile

from tests.support.scenes import ROOT, installed, shell


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden"), [("gss", "tsasr"), ("gss", "torch"), ("tsasr/models", "tsasr.methods")]
)
def test_import_rules(folder, forbidden):
    assert not [name for name in imports(folder) if f"{name}.".startswith(f"{forbidden}.")]


def test_utils_need_only_the_standard_library():
    assert {name.split(".")[0] for name in imports("utils")} <= {*sys.stdlib_module_names, "jobs"}


def test_recipes_hold_no_python_or_links():
    files = [path for path in (ROOT / "egs").rglob("*") if "work" not in path.relative_to(ROOT).parts]
    assert files and not [path for path in files if path.suffix == ".py" or path.is_symlink()]


def test_links_in_the_docs_resolve():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("egs/*/RESULTS.md")]
    links = [(page, *link) for page in pages for link in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text())]
    assert links
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name} links to {name}"
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings], f"{page.name}: {name}#{anchor}"


def test_examples_in_the_python_page_run(scene, tmp_path, monkeypatch):
    scene.save(tmp_path, "meeting")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "python.md").read_text().split("## Recognition")[0]
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, {})
    assert soundfile.info(tmp_path / "A.wav").frames == 48000


def test_training_examples_in_the_python_page_run(tones, tmp_path, monkeypatch, capsys):
    (tmp_path / "data").mkdir()
    for name, source in {"data/train": "test", "data/dev": "test", "talk.wav": "test/u004.wav"}.items():
        (tmp_path / name).symlink_to(tones / source)
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "python.md").read_text().split("## Training and export")[1]
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, {})
    assert (tmp_path / "onnx" / "encoder.int8.onnx").exists() and "[True, True]" in capsys.readouterr().out


def test_benchmark_compares_with_a_peer(room, scene, monkeypatch):
    monkeypatch.setenv("PATH", str(installed("gss").parent), prepend=":")
    (room / "dry").mkdir()
    for speaker, samples in scene.dry.items():
        soundfile.write(room / "dry" / f"{speaker}.flac", samples / 10, scene.rate)
    peer = f"{shlex.quote(str(installed('gss')))} enhance recording {{audio}} {{rttm}} {{out}} --no-beamformer"
    result = shell(sys.executable, ROOT / "bench" / "compare.py", "enhance", room, "--peer", "wpe", peer)
    ours, theirs = (
        float(line.split("|")[-2]) for line in result.stdout.splitlines() if re.match(r"\| (ours|wpe)", line)
    )
    assert ours > theirs + 3
