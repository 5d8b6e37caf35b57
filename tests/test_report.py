"""Only `make reproduce` writes the project's results, and a report shows what it writes."""

import pandas as pd
import pytest

from odgr_llmplan.errors import InputError
from odgr_llmplan.report import OUT_VARIABLE, Report, beside_the_projects

TRAPS = "llmplan/data/trap_pairs.csv"


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    (tmp_path / "nbs/experiments/llmplan").mkdir(parents=True)
    (tmp_path / "settings.ini").touch()
    monkeypatch.chdir(tmp_path / "nbs/experiments/llmplan")
    monkeypatch.delenv(OUT_VARIABLE, raising=False)
    return tmp_path


def test_a_run_writes_to_outputs_and_says_so(clone, capsys):
    report = Report("llmplan", None, "study")
    assert str(clone / "outputs/llmplan") in capsys.readouterr().out
    assert report.data_file(None, TRAPS) == clone / "outputs/llmplan/data/trap_pairs.csv"
    with pytest.raises(InputError, match="only `make reproduce`"):
        report.data_file(clone / TRAPS, TRAPS)


@pytest.mark.parametrize(
    "out", ["../../../figures", "../../../figures/mine", "../../../data/trials", "../../.."]
)
def test_the_projects_folders_are_refused(out, monkeypatch):
    monkeypatch.setenv(OUT_VARIABLE, "/another/clone/figures")
    with pytest.raises(InputError, match="only `make reproduce`"):
        Report("llmplan", out, "study")


def test_make_reproduce_writes_figures_and_shipped_data(clone, monkeypatch):
    monkeypatch.setenv(OUT_VARIABLE, str(clone / "figures"))
    report = Report("llmplan", None, "study")
    assert (report.folder, report.data_file(None, TRAPS)) == (clone / "figures/llmplan", clone / TRAPS)


def test_absent_data_names_the_way_to_get_it():
    with pytest.raises(InputError, match="make data"):
        Report("llmplan", None, "study").input("fiar/traces.jsonl")


def test_a_long_table_is_shown_once_and_cut(monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.display", shown.append)
    Report("odgr", None, "study").table("long", pd.DataFrame({"x": range(100, 200)}), "A caption.")
    (text,) = (each.data for each in shown)
    assert "129" in text and "130" not in text and text.endswith("A caption. The first 30 of 100 rows.")


def test_tables_are_matched_by_their_keys(clone):
    (clone / "figures/odgr").mkdir(parents=True)
    (clone / "figures/odgr/scores.csv").write_text("env,name,score\nx,a,1\nx,b,2\n")
    with pytest.raises(InputError, match="run its experiment first"):
        beside_the_projects("odgr", "scores", ["name"], ["score"])
    Report("odgr", None, "study").table("scores", pd.DataFrame({"env": ["x"], "name": "b", "score": 5}), "")
    both = beside_the_projects("odgr", "scores", ["name"], ["score"])
    assert both.to_dict("records") == [{"name": "b", "score_yours": 5, "score_project": 2}]
    with pytest.raises(InputError, match="add a key"):
        beside_the_projects("odgr", "scores", ["env"], ["score"])
