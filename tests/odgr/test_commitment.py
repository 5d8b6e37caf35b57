"""The threshold at which to act, in Python and in `odgr benchmark`."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import odgr
from odgr.cli.app import app
from odgr.stats.commitment import Course, over_splits, threshold_of

DOORS = {"left": (10.0, 2.0), "right": (10.0, -2.0)}
RNG = np.random.default_rng(0)
WALKS = [
    (odgr.Trace(np.linspace((0, 0), end, 12) + RNG.normal(0, 0.4, (12, 2)).cumsum(axis=0)), name)
    for name, end in [*DOORS.items()] * 30
]


def planner():
    return odgr.make_recognizer("inverse-planning", odgr.make_domain("plane")).adapt(DOORS)


@given(st.lists(st.tuples(st.sampled_from([0.5, 0.7, 0.9, 1.0]), st.booleans()), min_size=1, max_size=6))
def test_the_peril_is_the_highest_threshold_that_goes_wrong(steps):
    course = Course(*map(np.array, zip(*steps, strict=True)), np.ones(len(steps)))
    wrong = [threshold for threshold in course.top if course.outcome(threshold)["wrong"]]
    assert max(wrong, default=0) <= course.peril()
    assert not course.outcome(course.peril() + 1e-9)["wrong"]


@pytest.mark.parametrize(
    "count, error, allowed", [(19, 0.05, 0), (38, 0.05, 0), (39, 0.05, 1), (99, 0.29, 28)]
)
def test_as_many_may_go_wrong_as_the_bound_allows(count, error, allowed):
    perils = np.linspace(0.5, 1, count)
    assert (perils >= threshold_of(perils, error)).sum() == allowed


def test_an_overconfident_recognizer_is_held_to_the_bound():
    rng, seen = np.random.default_rng(1), np.linspace(0.1, 1, 10)
    courses = [
        Course(np.sort(rng.uniform(0.9, 1, 10)), rng.random(10) < seen + 0.3, seen) for _ in range(400)
    ]
    assert 0.035 < over_splits(courses, 0.05, 100, rng)["wrong_commits"] <= 0.05


def test_a_stream_that_acts_on_it_errs_as_seldom_as_allowed():
    def goes_wrong(trace, goal):
        stream = planner().stream()
        sure = (b for b in map(stream.update, trace.states) if b.probabilities.max() >= threshold)
        return next((belief.best != goal for belief in sure), False)

    threshold = odgr.commit_threshold(planner(), WALKS, error=0.1)
    assert 1 <= sum(goes_wrong(*walk) for walk in WALKS) <= 5


def test_goals_by_coordinates_and_objects_with_infer_alone():
    class Own:
        infer = planner().infer

    threshold = odgr.commit_threshold(planner(), iter(WALKS))
    assert odgr.commit_threshold(planner(), [(trace, DOORS[goal]) for trace, goal in WALKS]) == threshold
    assert odgr.commit_threshold(Own(), WALKS) == pytest.approx(threshold, abs=1e-10)


def test_every_recognizer_gets_a_threshold(shipped):
    recognizer, traces = shipped
    pairs = [(own[0][:6], goal) for goal, own in traces.items()]
    assert 0 < odgr.commit_threshold(recognizer, pairs, error=0.5) < 1.001


@pytest.mark.parametrize(
    "pairs, error, message",
    [
        (WALKS[:18], 0.05, "at least 19 episodes, and there are 18"),
        ([], 0.01, "at least 99 episodes"),
        (WALKS, 5, "between 0 and 1"),
        ([WALKS[0][0]], 0.05, "must be a pair"),
        ([(trace, "roof") for trace, _ in WALKS], 0.05, "no pair has one of the recognizer's goals"),
    ],
)
def test_bad_input_is_named(pairs, error, message):
    with pytest.raises(odgr.InputError, match=message):
        odgr.commit_threshold(planner(), pairs, error)


def test_the_command_reports_commitments(tmp_path):
    def run(*flags):
        return CliRunner().invoke(
            app, ["benchmark", str(file), "--recognizers", "nearest-goal", "--json", *flags]
        )

    rows = [(i, *state, goal) for i, (trace, goal) in enumerate(WALKS) for state in trace.states]
    pd.DataFrame(rows, columns=["episode", "x", "y", "goal"]).to_csv(
        file := tmp_path / "walks.csv", index=False
    )
    table = pd.DataFrame(json.loads(run("--error", "0.1", "--plot", str(tmp_path / "acting.png")).stdout))
    assert set(table["observability"]) == {0.3, 0.5, 0.7, 1} and (tmp_path / "acting.png").exists()
    assert table["committed"].min() > 0.3 and table["wrong_commits"].max() < 0.15
    short = run("--error", "0.01")
    assert "at least 99 episodes" in short.stderr and "committed" not in short.stdout
