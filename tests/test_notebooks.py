"""Run each library notebook's example cells against the exported module, which is what ships."""

import importlib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from fastcore.nbio import read_nb

NBS = Path(__file__).resolve().parents[1] / "nbs"
SKIPPED = {"export", "exporti", "exports", "notest"}


def notebooks(*folders):
    paths = sorted(path for folder in folders for path in (NBS / folder).rglob("*.ipynb"))
    return [
        pytest.param(path, id=str(path.relative_to(NBS)))
        for path in paths
        if ".ipynb_checkpoints" not in path.parts
    ]


def code_cells(path):
    return [cell for cell in read_nb(path).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", notebooks("odgr", "llmplan", "odgr_llmplan"))
def test_examples(path, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    cells = code_cells(path)
    (module,) = (cell.directives["default_exp"] for cell in cells if "default_exp" in cell.directives)
    # One notebook, one module: nbdev lets a second notebook overwrite the first in silence.
    name = "__init__" if path.stem == "index" else path.stem
    assert module == ".".join([*path.parent.relative_to(NBS).parts, name])
    run(path, vars(importlib.import_module(module.removesuffix(".__init__"))))


@pytest.mark.parametrize("path", notebooks("tutorials"))
def test_tutorials(path, monkeypatch):
    """A tutorial runs in its own folder, and leaves nothing there. One with a `small` parameter runs with it set."""
    monkeypatch.chdir(path.parent)
    before = set(path.parent.rglob("*"))
    run(path, {})
    assert set(path.parent.rglob("*")) == before


def run(path, names):
    namespace = names | {"__name__": "__main__"}
    for cell in code_cells(path):
        if not SKIPPED & cell.directives.keys() and cell.directives.get("eval") != "false":
            exec(compile(cell.source, f"{path.name}#{cell.id}", "exec"), namespace)
        if "parameters" in cell.metadata.get("tags", ()):
            namespace["small"] = True
    plt.close("all")
