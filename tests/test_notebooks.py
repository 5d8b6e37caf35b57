"""Run each library notebook and tutorial from top to bottom, as Jupyter would, but without a kernel's start."""

import __future__

import cProfile
import importlib
import linecache
import sys
from pathlib import Path
from types import CodeType, ModuleType

import matplotlib.pyplot as plt
import pytest
from fastcore.nbio import read_nb

from odgr_llmplan.kernels import kernel
from odgr_llmplan.report import OUT_VARIABLE
from tools.export import EXPORTED, ROOT, library_notebooks

TUTORIALS = sorted(path.relative_to(ROOT) for path in ROOT.glob("nbs/tutorials/*.ipynb"))


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to("nbs")))


def code_cells(path):
    cells = [cell for cell in read_nb(ROOT / path).cells if cell.cell_type == "code"]
    return [c for c in cells if "notest" not in c.directives and c.directives.get("eval") != "false"]


@pytest.fixture
def names(monkeypatch):
    """The names of a new kernel."""
    monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
    yield vars(main)
    plt.close("all")


def run(cell, names):
    file = f"<cell {cell.id}>"
    linecache.cache[file] = len(cell.source), None, cell.source.splitlines(True), file  # for tracebacks
    postponed = (
        names.get("annotations") is __future__.annotations
    )  # in Jupyter this import holds for later cells
    exec(compile(cell.source, file, "exec", __future__.annotations.compiler_flag * postponed), names)


def kernels_of(module):
    """A `kernel` that takes the compiled code from the export, which `make lint` holds equal to the cells.

    Compiling every kernel a second time would take longer than all the examples.
    """

    def decorator(*arguments, **options):
        compiled = kernel(*arguments, **options)
        return lambda function: vars(module).get(function.__qualname__) or compiled(function)

    return decorator


def definitions_run(profile, file):
    """The functions and classes, from files whose name begins with `file`, of which some code has run."""
    codes = (entry.code for entry in profile.getstats() if isinstance(entry.code, CodeType))
    return {code.co_qualname.partition(".")[0] for code in codes if code.co_filename.startswith(file)}


def run_library_notebook(path, module, names):
    """Run every cell. Gives the definitions of which the examples ran only the copy in the exported `module`."""
    profile = cProfile.Profile(subcalls=False, builtins=False)
    for cell in code_cells(path):
        if EXPORTED & cell.directives.keys():
            run(cell, names)
        else:
            profile.runcall(run, cell, names)
        if names.get("kernel") is kernel:
            names["kernel"] = kernels_of(module)
    copies = {name for name, value in vars(module).items() if names.get(name, value) is not value}
    return (definitions_run(profile, module.__file__) & copies) - definitions_run(profile, "<cell")


@each(library_notebooks())
def test_library_notebooks(path, names, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    modules = [
        cell.directives["default_exp"] for cell in code_cells(path) if "default_exp" in cell.directives
    ]
    if not modules:
        pytest.skip("it exports nothing")
    module = importlib.import_module(modules[0].removesuffix(".__init__"))
    # A cluster's workers import the package, and from Python 3.12 on the profile sees their threads.
    bypassed = run_library_notebook(path, module, names) - {"_ClientStore"}
    assert not bypassed, (
        "an edit to these would not reach the examples: call them, and not through the package"
    )


def test_an_example_that_runs_the_exported_copy_is_noticed(names, tmp_path):
    text = (ROOT / "nbs/odgr/domains/exact/plane.ipynb").read_text("utf-8")
    (path := tmp_path / "plane.ipynb").write_text(
        text.replace("= Plane(", "= odgr.make_domain('plane', "), "utf-8"
    )
    assert run_library_notebook(path, importlib.import_module("odgr.domains.exact.plane"), names) == {"Plane"}


@each(TUTORIALS)
def test_tutorials(path, names, monkeypatch, tmp_path):
    """A tutorial runs in its own folder, and leaves nothing there. One with a `small` parameter runs with it set."""
    monkeypatch.chdir(ROOT / path.parent)
    monkeypatch.setenv(OUT_VARIABLE, str(tmp_path))  # where an experiment that it runs will write
    before = set(Path().iterdir())
    for cell in code_cells(path):
        run(cell, names)
        if "parameters" in cell.metadata.get("tags", ()):
            names["small"] = True
    assert set(Path().iterdir()) == before
