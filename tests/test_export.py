"""`make export` as a newcomer meets it: with copied notebooks, typing errors, and Jupyter's checkpoint folders."""

import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from odgr_llmplan.hashes import file_hash
from tools import export

ORIGINAL = "nbs/odgr/speed.ipynb"


def write(path, *sources):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=[new_markdown_cell("# Speed"), *map(new_code_cell, sources)]), path)


def open_in_jupyter(path):
    (folder := Path(path).parent / ".ipynb_checkpoints").mkdir()
    return Path(shutil.copy(path, folder / f"{Path(path).stem}-checkpoint{Path(path).suffix}"))


@pytest.fixture
def make_export(tmp_path, monkeypatch):
    """The command, in a project of one exported notebook."""
    shutil.copy(export.ROOT / "pyproject.toml", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(export, "ROOT", tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["export.py", *arguments])
        return export.main()

    write(ORIGINAL, "#| default_exp odgr.speed", "#| exporti\nSPEED = 1")
    assert run() == 0
    return run


@pytest.mark.parametrize(
    ("path", "cells", "message"),
    [
        (
            "nbs/odgr/speed-Copy1.ipynb",
            ["#| default_exp odgr.speed", "#| exporti\nSPEED = 2"],
            f"nbs/odgr/speed-Copy1.ipynb and {ORIGINAL} both export odgr.speed",
        ),
        ("nbs/odgr/pace.ipynb", ["#| default_exp odgr.tempo"], "its file name says odgr.pace"),
        ("nbs/odgr/pace.ipynb", ["#| export\nPACE = 2"], "pace.ipynb, cell 2: a `#| default_exp` must"),
        (
            ORIGINAL,
            ["#| default_exp odgr.speed", "#| exporti\nSPEED = 2\ndef f(:"],
            f"{ORIGINAL}, cell 3, line 3: invalid syntax\ndef f(:",
        ),
    ],
)
def test_a_faulty_notebook_is_named_and_nothing_is_written(make_export, capsys, path, cells, message):
    write(path, *cells)
    with pytest.raises(SystemExit, match="2"):
        make_export()
    assert message in capsys.readouterr().err
    assert "SPEED = 1" in Path("odgr/speed.py").read_text()


def test_a_scratch_notebook_or_an_unfinished_example_does_not_stop_the_export(make_export):
    write("nbs/odgr/Untitled.ipynb", "def f(:")
    write(ORIGINAL, "#| default_exp odgr.speed", "#| exporti\nSPEED = 2", "%time SPEED", "print(SPEED")
    assert make_export() == 0
    assert "SPEED = 2" in Path("odgr/speed.py").read_text()


def test_checkpoints_are_neither_exported_nor_removed_nor_hashed(make_export):
    before = file_hash("odgr")
    copies = [open_in_jupyter(path) for path in (ORIGINAL, "odgr/speed.py")]
    assert make_export("--check") == 0 and make_export() == 0
    assert all(copy.exists() for copy in copies) and file_hash("odgr") == before
