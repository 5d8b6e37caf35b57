"""The runner refuses what papermill would only warn about, and the plan leaves no experiment out."""

import ast
import configparser
import importlib
import subprocess
import sys
import time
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


def test_an_absent_module_skips_its_run_and_those_that_wait_for_it(tmp_path, monkeypatch):
    monkeypatch.delenv("REQUIRE_DATA", raising=False)
    plan = '[mine:odgr/prepare]\nneeds_module = "no_such_module"\nrun.first = True\n[mine:odgr/accuracy]'
    result = reproduce(tmp_path, plan)
    assert result.returncode == 0
    assert "skipped odgr/prepare: no_such_module is not installed" in result.stdout
    assert "skipped odgr/accuracy: it follows odgr/prepare" in result.stdout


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


@pytest.fixture
def tools(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("plan"), importlib.import_module("schedule")


@pytest.mark.parametrize("cores", [1, 2, 8])
def test_runs_wait_for_the_first_and_never_outnumber_the_cores(tools, cores):
    plan, schedule = tools
    runs = plan.plan(plan.read_settings(ROOT / "settings.ini"), "scratch", {})
    running, ended = set(), set()

    def execute(run, processes):
        running.add(run)
        earlier = {each for each in runs[: runs.index(run)] if each.first and each.package == run.package}
        assert len(running) <= cores and earlier <= ended
        assert processes == cores or not run.first
        time.sleep(0.002)
        running.remove(run)
        ended.add(run)
        return ""

    names = [run.name for run, _, _ in schedule.run_all(runs, execute, cores, side_by_side=True)]
    assert sorted(names) == sorted({run.name for run in runs})


def test_each_result_of_the_paper_can_be_kept(tools):
    plan, _ = tools
    for run in plan.plan(plan.read_settings(ROOT / "settings.ini"), "paper", {}):
        assert (ROOT / "figures" / run.package / "runs" / f"{run.record}.json").exists()


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def defaults(path):
    (cell,) = (cell for cell in code_cells(path) if "parameters" in cell.metadata.get("tags", []))
    return {line.targets[0].id: ast.literal_eval(line.value) for line in ast.parse(cell.source).body}


def test_the_defaults_are_those_of_a_published_run_or_say_how_they_differ(tools):
    plan, _ = tools
    settings = plan.read_settings(ROOT / "settings.ini")
    runs = plan.plan(settings, "paper", {}) + plan.plan(settings, "bench", {})
    matched = set()
    for run in runs:
        differing = [key for key, value in run.parameters.items() if defaults(run.notebook)[key] != value]
        if all(f"The published run also has `{key}`" in run.notebook.read_text("utf-8") for key in differing):
            matched.add(run.notebook)
    # One that was run and saved may hold its reader's parameters.
    unrun = {path for path in EXPERIMENTS if not any(cell.execution_count for cell in code_cells(path))}
    assert unrun <= matched


# Where to read and write, which the record has as hashes or not at all, and how fast to work.
UNRECORDED = {
    *("out", "data", "published", "source", "references", "file", "live", "problem", "label", "name"),
    *("book", "cache", "keep", "record", "trials_file", "weights_file", "base_url", "key_env"),
    *("replies", "labels"),
    *("n_jobs", "scheduler", "concurrency", "max_total_tokens"),
}


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.stem)
def test_a_record_holds_every_parameter(path):
    (source,) = (cell.source for cell in code_cells(path) if "report = Report(" in cell.source)
    nodes = list(ast.walk(ast.parse(source)))
    named = {node.arg for node in nodes if isinstance(node, ast.keyword)}
    named |= {node.value for node in nodes if isinstance(node, ast.Constant)}  # the keys of `**settings`
    assert defaults(path).keys() - UNRECORDED <= named
