"""`make reproduce` keeps a result until something that it depends on changes, and no longer."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

ROOT = Path(__file__).resolve().parents[1]
EXPERIMENTS = {
    "odgr": """
import odgr
from odgr_llmplan.report import Report
trials = odgr.run_benchmark("lava-crossing", "nearest-goal", tasks="L1", traces=size, n_jobs=1)
Report("odgr", out, "tiny").table("tiny", trials[["p_true"]], "")""",
    "llmplan": """
import pandas as pd
from odgr_llmplan.hashes import digest
from odgr_llmplan.report import Report
Report("llmplan", out, "tiny").table("tiny", pd.DataFrame({"digest": [digest(size)]}), "")""",
}


class Project:
    """A copy of the code, with one tiny experiment for each package."""

    def __init__(self, root):
        self.root = root
        for folder in ("odgr", "llmplan", "odgr_llmplan", "tools", "data/published"):
            shutil.copytree(ROOT / folder, root / folder)
        (root / "public").mkdir()
        (root / "settings.ini").write_text(
            '[mine]\nout = "results"\nreuse = True\nside_by_side = True\n[mine:odgr/tiny]\n[mine:llmplan/tiny]\n'
        )
        for package, code in EXPERIMENTS.items():
            parameters = new_code_cell("out = None\ndata = None\nsize = 2", metadata={"tags": ["parameters"]})
            kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
            cells = [new_markdown_cell("A study"), parameters, new_code_cell(code)]
            (root / "nbs/experiments" / package).mkdir(parents=True)
            notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
            nbformat.write(notebook, root / "nbs/experiments" / package / "tiny.ipynb")

    def reproduce(self, *flags, code=0):
        """The packages whose experiment ran."""
        command = [sys.executable, "tools/reproduce.py", "mine", "--data", "public", *flags]
        environment = os.environ | {"PYTHONPATH": str(self.root)}
        result = subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True)
        assert result.returncode == code, result.stdout + result.stderr
        return {package for package in EXPERIMENTS if f"ran     {package}/tiny" in result.stdout}

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def tables(self):
        return [(self.root / "results" / package / "tiny.csv").read_text() for package in EXPERIMENTS]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_prose_keeps_results_and_an_algorithm_redoes_them(project):
    assert project.reproduce() == {"odgr", "llmplan"}
    first = project.tables()
    record = json.loads((project.root / "results/llmplan/runs/tiny.json").read_text())
    assert len(record["package_sha256"]) == 64

    project.edit("odgr/recognizers/baselines.py", '"""', '# a comment\n"""Reworded. ')
    project.edit("llmplan/core/files.py", '"""', '# a comment\n"""Reworded. ')
    project.edit("nbs/experiments/odgr/tiny.ipynb", "A study", "A small study")
    assert project.reproduce() == set()

    project.edit("odgr/recognizers/baselines.py", "-distances / self._scale", "distances / self._scale")
    project.edit("odgr_llmplan/hashes.py", "hexdigest()[:16]", "hexdigest()[:17]")
    assert project.reproduce() == {"odgr", "llmplan"}
    assert all(new != old for new, old in zip(project.tables(), first, strict=True))  # not from cached trials


def test_other_changes_redo_a_result(project):
    def runs():
        return bool(project.reproduce("--only", "llmplan"))

    project.edit("settings.ini", "side_by_side = True", "")
    assert runs()
    (project.root / "results/llmplan/tiny.md").write_text("edited")
    assert runs()
    (project.root / "public/more.txt").write_text("new data")
    assert runs()
    project.edit("settings.ini", "[mine:llmplan/tiny]\n", "[mine:llmplan/tiny]\nsize = 3\n")
    assert runs() and not runs()
    project.edit("nbs/experiments/llmplan/tiny.ipynb", "import pandas as pd", "raise ValueError")
    project.reproduce("--only", "llmplan", code=1)
