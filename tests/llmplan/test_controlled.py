"""The controlled model: its gradient, its interval, and its controls for shape."""

from dataclasses import replace

import numpy as np
import pytest

from llmplan import InputError, SimulatedPlayer, compare_models, simulate_turns
from llmplan.models.choices import prepare, usable
from llmplan.models.controlled import GAMMAS, controlled_fit, profile_interval
from llmplan.models.inference import interval, units_of
from llmplan.models.likelihood import Likelihood
from llmplan.models.verdict import verdict_row
from odgr_llmplan.bootstrap import resamples


def controlled(turns, basis="patterns"):
    return Likelihood("controlled", basis, prepare(usable(turns)[0], "controlled", basis))


def judged(turns):
    return controlled_fit(controlled(turns), units_of(usable(turns)[0], 10)[1])[0]


@pytest.fixture(scope="module")
def deep():
    return simulate_turns("selective-deep", 500)


@pytest.mark.parametrize("basis", ["patterns", "windows"])
def test_the_gradient_matches_finite_differences(deep, basis):
    likelihood, rng = controlled(deep[:40], basis), np.random.default_rng(0)
    theta, counts = rng.uniform(0.1, 0.9, len(likelihood.names)), rng.integers(3, size=likelihood.n) * 1.0
    steps = 1e-6 * np.eye(len(theta))
    numerical = [(likelihood(theta + d, counts)[0] - likelihood(theta - d, counts)[0]) / 2e-6 for d in steps]
    assert likelihood(theta, counts)[1] == pytest.approx(numerical, abs=1e-6)


def test_a_selective_deep_writer_is_seen_where_the_papers_comparison_misses_it(deep):
    (row,) = compare_models(deep, starts=1, draws=3).verdicts.to_dict("records")
    assert row["verdict"] == "deep" != row["paper_verdict"]
    assert row["controlled_gamma"] > 0.65 > row["gamma"] and row["controlled_gamma_p"] < 1e-6
    assert row["played_expanded"] > 0.75 > 0.5 > row["expanded_by_chance"]


def test_trees_that_keep_their_shape_and_lose_their_content_get_no_deep_verdict(deep):
    kept, likelihood = usable(deep)[0], controlled(deep)
    choices, features = likelihood.choices, likelihood.choices.features.copy()
    above = choices.parent + np.repeat(choices.start[:-1], np.diff(choices.start))
    # Every node gets its candidate's value. The last column is the tempo.
    for node in np.flatnonzero(choices.parent >= 0):
        features[node, :-1] = -features[above[node], :-1]
    emptied = replace(likelihood, choices=choices._replace(features=features))
    assert "deep" not in verdict_row(kept, emptied, units_of(kept, 10)[1])["verdict"]


def test_copies_of_a_turn_within_its_game_add_no_evidence(deep):
    once = [replace(turn, game=str(number)) for number, turn in enumerate(deep[:150])]
    assert judged(once * 4)["controlled_statistic"] == pytest.approx(
        judged(once)["controlled_statistic"], rel=0.3
    )


def test_the_interval_of_a_quadratic_profile():
    assert profile_interval(0.42, ((GAMMAS - 0.42) / 0.1) ** 2) == pytest.approx((0.224, 0.616), abs=2e-3)


def test_an_interval_covers_every_draw_of_the_folds():
    units = np.arange(10)
    draws = resamples(units, 100, np.random.default_rng(0))
    assert interval(np.array([np.zeros(10), np.ones(10)]), units, draws) == (0, 1)


def test_a_rate_of_expansion_is_a_probability():
    with pytest.raises(InputError, match="rates of expansion"):
        SimulatedPlayer("p", expands_others=1.5)
