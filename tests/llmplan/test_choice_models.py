"""The choice models against independent values, a plain recursion, finite differences and known players."""

from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

import llmplan
from llmplan import Board, InputError, Tree, Turn, compare_models, fit_model, simulate_turns
from llmplan.models.choices import MODELS, prepare, usable
from llmplan.models.compare import groups_of
from llmplan.models.inference import held_out
from llmplan.models.likelihood import Likelihood
from llmplan.models.recovery import recover_models, turns_needed
from llmplan.readers.turns import read_trees
from llmplan.studies.effort import effort_regressions, effort_table

FIXED = {"centre": 0.6, "connected": 0.5, "unconnected": 0.4, "three": 3, "four": 10, "C": 1.5, "gamma": 0.5}
BOARD = Board.from_fen("9/1BWWW4/3BB4/9")
QUICK = {"starts": 1, "draws": 3, "n_jobs": 1}


def likelihood_of(turns, model, basis="patterns"):
    return Likelihood(model, basis, prepare(usable(turns)[0], model, basis))


@pytest.fixture(scope="module")
def real(data):
    turns = llmplan.read_turns(data("fiar/traces.jsonl"))
    assert len(turns) == 140
    return turns


@pytest.fixture(scope="module")
def deep():
    return simulate_turns("deep", 60)


@pytest.mark.parametrize(
    ("model", "fixed", "best"),
    [
        ("myopic", 1.501432, 1.400),
        ("full-tree", 2.020242, 1.569),
        ("discount", 1.701842, 1.400),
        ("no-tree", 2.172207, 1.930),
    ],
)
def test_right_values_on_the_real_turns(real, model, fixed, best):
    likelihood = likelihood_of(real, model)
    assert likelihood(likelihood.theta(FIXED))[0] == pytest.approx(fixed, abs=1e-5)
    fit = fit_model(real, model)
    assert (fit.n, sum(fit.skipped.values())) == (111, 29)
    assert fit.nll == pytest.approx(best, abs=6e-4)
    assert ("four" in fit.unpinned) == (model in ("myopic", "discount"))


def test_chance_on_the_real_turns(real):
    assert likelihood_of(real, "order")(np.zeros(3))[0] == pytest.approx(1.771973, abs=1e-5)


def test_the_judges_agreement(real, data):
    human = read_trees(data("fiar/human_trees.json"))
    cases = [(real, [0.975, 0.915])]
    if len(written := [turn for turn in real if turn.trace]) == 50:  # the original has every text
        cases.append((written, [1.0, 0.962]))
    for turns, expected in cases:
        table = llmplan.agreement([turn.tree for turn in turns], [human[turn.key] for turn in turns])
        assert list(table["f1"][:2]) == pytest.approx(expected, abs=5e-4)


def test_the_published_effort_regressions():
    table = pd.read_csv(Path(__file__).parents[2] / "data/published/llm_effort.csv")
    every, opened = (
        effort_regressions(rows).set_index("term") for rows in (table, table[table["open_trace"]])
    )
    assert (every.loc["log_size", "r"], opened.loc["log_size", "r"]) == pytest.approx(
        (0.4467, 0.7831), abs=5e-5
    )
    assert list(opened.loc[["breadth", "depth"], "slope"]) == pytest.approx([0.075, -0.015], abs=5e-4)
    assert list(opened.loc[["breadth", "depth"], "p"]) == pytest.approx([0.0024, 0.82], rel=0.02)


@pytest.mark.parametrize("basis", BOARD.rules.bases)
@pytest.mark.parametrize("model", MODELS)
def test_gradients_match_finite_differences(deep, model, basis):
    likelihood, rng = likelihood_of(deep, model, basis), np.random.default_rng(0)
    theta, counts = rng.uniform(0.1, 0.9, len(likelihood.names)), rng.integers(3, size=likelihood.n) * 1.0
    steps = 1e-6 * np.eye(len(theta))
    numerical = [(likelihood(theta + d, counts)[0] - likelihood(theta - d, counts)[0]) / 2e-6 for d in steps]
    assert likelihood(theta, counts)[1] == pytest.approx(numerical, abs=1e-6)


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 2), st.integers(3, 6)), min_size=1, max_size=5), max_size=8),
    st.floats(0, 1),
)
def test_the_backup_matches_a_plain_recursion(lines, gamma):
    def value(board, node):
        if not board.is_legal(node.cell):
            return 0
        after = board.play(node.cell)
        weights = np.array(list(FIXED.values())[:5])
        h = np.dot(after.rules.features(after), [*weights, *FIXED["C"] * weights[1:]])
        return (1 - gamma) * h + gamma * max(-value(after, c) for c in node.children) if node.children else h

    tree = Tree.from_lines([*lines, [(0, 4)], [(1, 5)]])
    likelihood = likelihood_of([Turn(BOARD, (1, 5), tree=tree)], "discount")
    expected = log_softmax([-value(BOARD, node) for node in tree.candidates])
    assert likelihood.log_probabilities(likelihood.theta(FIXED | {"gamma": gamma}))[0] == pytest.approx(
        expected
    )


def test_every_skipped_turn_has_its_reason():
    good = Turn(BOARD, (1, 5), tree=Tree.from_nested([["1,5", ["0,0"]], ["0,4"]]))
    off_board = replace(good, tree=Tree.from_nested([["1,5"], ["0,4", ["4,9"]]]))
    changes = [
        {"move": None},
        {"move": (1, 4)},
        {"move": (0, 0)},
        {"summary": True},
        {"tree": None},
        {"board": Board()},
    ]
    turns = [
        good,
        off_board,
        replace(good, tree=Tree.from_nested([["1,5"]])),
        *(replace(good, **c) for c in changes),
    ]
    kept, skipped = usable(turns)
    assert kept == [good] and list(skipped.values()) == [1] * 8
    assert [turn.tree.to_nested() for turn in usable(turns, "strict")[0]] == [[["1,5"], ["0,4"]]] * 2


def test_turns_with_text_alone_are_extracted_and_the_result_says_so(deep):
    written = [replace(turn, tree=None, extractor=None) for turn in deep]
    assert fit_model(written, "myopic", starts=1).nll == pytest.approx(
        fit_model(deep, "myopic", starts=1).nll, abs=0.05
    )
    assert "offline extractor" in str(compare_models(written, **QUICK))


def test_moves_alone_are_enough_only_for_no_tree(deep):
    moves = [Turn(turn.board, turn.move) for turn in deep] + [Turn(BOARD, None)]
    fit = fit_model(moves, "no-tree", starts=1)
    assert (fit.n, fit.skipped) == (60, {"no move was given": 1})
    with pytest.raises(InputError, match="60 because there is neither"):
        fit_model(moves, "myopic")


def test_groups(deep):
    llms = [
        replace(turn, model=name, simulated=False)
        for turn, name in zip(deep, "a" * 20 + "b" * 19 + "cc", strict=False)
    ]
    sizes = {name: len(turns) for name, turns in groups_of(llms + deep[:5])}
    assert sizes == {"a": 20, "2 LLMs pooled": 21, "simulated-deep": 5}


def test_a_held_out_turn_does_not_shape_its_own_prediction(deep):
    likelihood = likelihood_of([turn for turn in deep if turn.tree.breadth == 4], "myopic")
    folds, total = np.arange(likelihood.n) % 2, 0
    for option in range(4):
        moved = likelihood.with_moves(np.r_[option, likelihood.choices.chosen[1:]])
        total += np.exp(-held_out(moved, folds, np.random.default_rng(0), 1)[0, 0])
    assert total == pytest.approx(1)


def test_no_verdict_without_evidence(deep):
    verdicts = compare_models(simulate_turns("shallow", 40) + deep[1:3], **QUICK).verdicts
    assert list(verdicts["verdict"]) == ["no lookahead", "too few turns"]
    assert np.isnan(verdicts["gamma"][0])


def test_turns_needed_counts_only_sizes_that_were_tried():
    rates = pd.DataFrame(
        {"group": [*"aaaabb"], "turns": [10, 20, 40, 80, 10, 20], "rate": [1, 0.9, 0.95, 1, 1, 0.6]}
    )
    assert turns_needed(rates, "group")["turns_needed"].fillna(0).tolist() == [40, 0]


def test_recovery_at_600_turns():
    assert recover_models(simulate_turns("discounting", 600, text=False), seeds=1, n_jobs=1)["correct"].all()


@given(st.integers(1, 5), st.integers(1, 4), st.floats(0, 1), st.integers(0, 99))
def test_a_player_does_what_it_says(breadth, depth, backup, seed):
    player = llmplan.SimulatedPlayer("p", breadth, depth, backup=backup, temperature=0)
    thought = player.think(BOARD, np.random.default_rng(seed))
    assert thought.tree.breadth == breadth and thought.tree.depth <= depth
    assert set(thought.tree.marks(BOARD)) <= {"legal", "win"}
    assert player.choose(BOARD, thought.tree) == thought.move
    assert Tree.from_lines(line for passage in thought.paragraphs for line in passage.lines) == thought.tree


def test_effort_counts_games_not_turns():
    won = Turn(BOARD, (1, 5), "a", tree=Tree.from_nested([["1,5"]]), game="1", outcome=1)
    drawn = replace(won, tree=Tree.from_nested([["0,0", ["1,5"]], ["1,5"]]), game="2", outcome=0.5)
    (row,) = effort_table([won, won, won, drawn, replace(drawn, summary=True)]).to_dict("records")
    assert (row["win_rate"], row["games"], row["trees"], row["size"]) == (0.75, 2, 4, 1.5)


@numba.njit
def allocate(size):
    """An array from the heap that compiled loops use."""
    return np.empty(size)


@pytest.mark.parametrize("model", ["order", "myopic", "controlled"])
def test_the_likelihood_does_not_depend_on_where_its_arrays_lie(deep, model):
    """A compiled loop that both writes and sums may add in another order when two arrays lie close together."""
    likelihood, rng = likelihood_of(deep[:4], model), np.random.default_rng(0)
    theta, results, clutter = rng.uniform(0.1, 0.9, len(likelihood.names)), set(), []
    for _ in range(2000):
        nll, gradient = likelihood(theta)
        results.add((nll, gradient.tobytes()))
        clutter.append(allocate(rng.integers(1, 17)))
        while clutter and rng.random() < 0.45:
            clutter.pop(rng.integers(len(clutter)))
    assert len(results) == 1


@given(
    st.sampled_from(["four-in-a-row", "tic-tac-toe", "connect-four", "mnk:rows=7,columns=9,k=5"]),
    st.tuples(st.integers(1, 10), st.integers(1, 4), st.integers(1, 3)),
    st.floats(0, 1),
    st.sampled_from([0, 0.5, 4]),
    st.integers(0, 99),
)
def test_a_player_without_text_plays_the_same_turns(game, shape, backup, distraction, seed):
    player = llmplan.SimulatedPlayer("p", *shape, backup, distraction=distraction, expands_others=0.5)
    written, silent = (simulate_turns(player, 6, seed, game=game, text=text) for text in (True, False))
    assert silent == [replace(turn, trace=None) for turn in written]
