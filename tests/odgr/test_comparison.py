"""A paper's table: its error rate, its pairing, and its LaTeX."""

import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import odgr
from odgr.cli.app import main
from odgr.stats.uncertainty import Factor, estimate

NAMES = {"R&D_lab": (1, 3), "50% #off $5": (6, 5), "[a]{b}\\~^<c>": (4, 7)}


@pytest.mark.parametrize(("seeds", "seed_spread"), [(3, 1.0), (3, 0.0), (5, 0.3), (10, 1.0)])
def test_a_recognizer_differs_from_itself_in_at_most_5_percent_of_runs(seeds, seed_spread):
    rng, weights, zeros = np.random.default_rng(0), np.full(30, 1 / 30), np.zeros(30, int)
    task, trace = np.divmod(np.arange(30), 6)
    factors = [Factor(task, zeros, weights), Factor(trace, zeros, weights)]

    def run():
        luck = seed_spread * rng.normal(size=seeds) + rng.normal(size=(5, seeds))[task]
        return luck + rng.normal(size=(30, seeds))

    found = [estimate(weights, factors, run(), -run()).p < 0.05 for _ in range(400)]
    assert 0.015 <= np.mean(found) <= 0.065  # 400 runs pin 5% down to about 1 point


class Lucky(odgr.SimpleRecognizer):
    name = "our_method & co"

    def score(self, trace, goals):
        noise = np.random.default_rng([self.seed, len(trace)]).normal(size=len(goals))
        return noise - self.domain.distance(trace.states[-1:], self.domain.goal_vectors(goals))


@pytest.fixture(scope="module")
def found():
    recognizers = {
        Lucky.name: Lucky,
        "near": "nearest-goal",
        "near, colder": ("nearest-goal", {"temperature": 1}),
    }
    tasks = {"named": NAMES, "plain": [(1, 3), (6, 5)]}
    return odgr.compare_recognizers("lava-crossing", recognizers, tasks=tasks, by="goal", traces=3, n_jobs=1)


def test_scores_are_the_benchmarks_and_differences_are_paired_and_corrected(found):
    plain = odgr.compare_recognizers(found.trials.sample(frac=1, random_state=0), baseline="near")
    scores, differences = plain.scores.set_index("recognizer"), plain.differences.set_index("recognizer")
    expected = odgr.accuracy_table(found.trials, "recognizer").set_index("recognizer")["accuracy"]
    assert np.allclose(scores["accuracy"], expected[scores.index]) and set(scores["seeds"]) == {3}
    assert differences.loc["near, colder", ["difference", "ci_low", "ci_high", "p"]].tolist() == [0, 0, 0, 1]
    lucky = differences.loc[Lucky.name]
    assert np.isclose(lucky["difference"], expected[Lucky.name] - expected["near"])
    assert np.isclose(lucky["p_holm"], min(1, 2 * lucky["p"])) and lucky["ci_low"] < lucky["ci_high"]


def test_trials_read_back_from_csv_give_the_same_table(found, tmp_path):
    found.trials.to_csv(tmp_path / "trials.csv")
    assert (
        odgr.compare_recognizers(pd.read_csv(tmp_path / "trials.csv"), by="goal").to_latex()
        == found.to_latex()
    )


def test_runs_that_cannot_be_paired_are_refused(found):
    for trials, message in [
        (found.trials.drop(columns="seed"), "two rows for one trial"),
        (found.trials[:-1], "not run on the same traces"),
        (found.trials.drop(columns="trace"), "lack the columns trace"),
        (found.trials[:0], "empty"),
    ]:
        with pytest.raises(odgr.InputError, match=message):
            odgr.compare_recognizers(trials)


def test_names_stay_text_in_latex(found):
    latex = found.to_latex()
    assert r"R\&D\_lab" in latex and r"50\% \#off \$5" in latex and r"our\_method \& co" in latex
    assert not re.search(r"(?<!\\)[%#_]|[~^]|^\[", latex, re.M)
    for body, columns in zip(re.findall(r"\\toprule(.*?)\\bottomrule", latex, re.S), (4, 6), strict=True):
        assert {len(re.split(r"(?<!\\)&", row)) for row in body.splitlines() if row.endswith(r"\\")} == {
            columns
        }


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_latex_compiles(found, tmp_path):
    page = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{found.to_latex()}\end{{document}}"
    (tmp_path / "paper.tex").write_text(page, "utf-8")
    subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], cwd=tmp_path, check=True
    )
    assert (tmp_path / "paper.pdf").exists()


def test_the_command_runs_seeds_and_writes_latex(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flags = "--domains parking --recognizers nearest-goal cost-difference --tasks L1 L2 --traces 2 --jobs 1"
    with pytest.raises(SystemExit):
        main(f"compare {flags} --seeds 2 --baseline nearest-goal --latex t.tex --json".split())
    printed = json.loads(capsys.readouterr().out)
    assert [row["seeds"] for row in printed["scores"]] == [2, 2]
    assert f"{printed['differences'][0]['difference']:+.3f}" in (tmp_path / "t.tex").read_text()
