"""The runner refuses what papermill would only warn about, and the plan leaves no experiment out."""

import ast
import configparser
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).resolve().parents[1]
EXPERIMENTS = sorted((ROOT / "nbs/experiments").glob("*/*.ipynb"))


def reproduce(tmp_path, section):
    (tmp_path / "plan.ini").write_text(f"[mine]\nout = {str(tmp_path)!r}\n{section}")
    command = [
        sys.executable,
        ROOT / "tools/reproduce.py",
        "mine",
        "--settings",
        tmp_path / "plan.ini",
        "--data",
        tmp_path,
    ]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("[mine:odgr/accuracy]\ntrace = 2", "has no parameter trace"),
        ("[mine:odgr/accuracy]\ndomains = four-rooms", "not a Python literal"),
        ("[mine:../odgr/core/trace]", "no cell tagged 'parameters'"),
    ],
)
def test_a_fault_in_the_plan_stops_the_run(tmp_path, section, cause):
    result = reproduce(tmp_path, section)
    assert result.returncode == 2 and cause in result.stderr


def test_absent_data_skips_with_the_way_to_get_it(tmp_path, monkeypatch):
    monkeypatch.delenv("REQUIRE_DATA", raising=False)
    result = reproduce(tmp_path, '[mine:odgr/reaching]\nneeds = "reaching"')
    assert (
        result.returncode == 0 and "skipped odgr/reaching" in result.stdout and "make data" in result.stdout
    )


def test_absent_data_fails_where_it_is_required(tmp_path, monkeypatch):
    monkeypatch.setenv("REQUIRE_DATA", "1")
    result = reproduce(tmp_path, '[mine:odgr/reaching]\nneeds = "reaching"')
    assert result.returncode == 1 and "FAILED  odgr/reaching" in result.stdout


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.stem)
def test_an_experiment_checks_its_result(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    assert any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(code)))


def test_every_experiment_is_in_smoke_and_in_a_full_profile():
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(ROOT / "settings.ini")
    runs = [section.split()[0].split(":") for section in settings.sections() if ":" in section]
    notebooks = {f"{path.parent.name}/{path.stem}" for path in EXPERIMENTS}
    assert {name for profile, name in runs if profile == "smoke"} == notebooks
    assert {name for profile, name in runs if profile in ("paper", "bench")} == notebooks
