"""The verdict on players whose truth is known, on placebos, and on the public turns."""

import re
from dataclasses import replace

import numpy as np
import pytest
from statsmodels.discrete.conditional_models import ConditionalLogit

from llmplan import SimulatedPlayer, Tree, Turn, compare_models, read_turns, simulate_turns
from llmplan.models.logit import fit_logit
from llmplan.models.verdict import verdict_alone, verdict_of
from llmplan.trees.tree import Node

SELECTIVE = {"expands_played": 0.8, "expands_others": 0.25}
QUICK = {"starts": 1, "draws": 1, "n_jobs": 1}


def played(n, **settings):
    return simulate_turns(SimulatedPlayer("p", **settings), n, text=False)


@pytest.fixture(scope="module")
def deep():
    return played(500, backup=1, **SELECTIVE)


def test_the_logit_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(3000, 2)) * [1, 50]
    chosen = (table @ [1, -0.01] + rng.gumbel(size=3000)).reshape(-1, 3).argmax(axis=1)
    taken = np.eye(3)[chosen].ravel()
    theirs = ConditionalLogit(taken, table / [1, 50], groups=np.arange(3000) // 3).fit(disp=False).params
    assert fit_logit(table, taken, np.full(1000, 3)) * [1, 50] == pytest.approx(theirs, abs=0.02)


def test_a_better_eye_raises_gamma_and_is_not_called_deep():
    row = verdict_alone(played(500, evaluation="threats"))
    assert row["controlled_gamma"] > 0.1 and "deep" not in row["verdict"]


def test_lines_that_follow_from_the_position_get_no_verdict():
    row = verdict_alone(played(500, evaluation="threats", distraction=0))
    assert row["verdict"] == "undecided" and "wholly" in row["reason"] and np.isnan(row["turns_needed"])


def test_a_selective_deep_player_with_another_evaluation_is_found():
    assert "deep" in verdict_alone(played(500, backup=1, evaluation="threats", **SELECTIVE))["verdict"]


def test_a_myopic_player_is_called_so_and_its_checks_pass():
    row = verdict_alone(played(500))
    assert row["verdict"] == "myopic" and row["power"] > 0.95
    assert max(row["false_alarms"], row["placebo_alarms"]) <= 0.05


def test_a_deep_players_shapes_with_random_moves_in_them_are_not_deep(deep):
    rng = np.random.default_rng(0)

    def scrambled(board, node):
        after = board.play(node.move)
        moves = after.legal_moves()
        drawn = [moves[n] for n in rng.permutation(len(moves))]
        pairs = zip(node.children, drawn, strict=False)
        return Node(node.move, tuple(scrambled(after, Node(move, child.children)) for child, move in pairs))

    trees = [Tree(tuple(scrambled(turn.board, node) for node in turn.tree.candidates)) for turn in deep]
    assert "deep" not in verdict_alone(map(Turn.with_tree, deep, trees, ["truth"] * len(deep)))["verdict"]


@pytest.mark.parametrize("failed", [{"false_alarms": 0.2}, {"placebo_alarms": 0.2}, {"power": 0.5}])
@pytest.mark.parametrize(("firm", "p"), [("partly deep", 0.001), ("myopic", 0.5)])
def test_no_verdict_is_firm_where_a_check_fails(failed, firm, p):
    row = {"n": 500, "with_lookahead": 500, "values_p": 0, "luck": 0.5, "surprise_p": p, "weak_p": 0}
    row |= {"false_alarms": 0, "placebo_alarms": 0, "power": 1}
    row |= {"controlled_gamma_low": 0, "surprise_weight_high": 0.2}
    assert verdict_of(row) == (firm, "") and verdict_of(row | failed)[0] == "undecided"


def test_a_random_mover_is_undecided(deep):
    rng = np.random.default_rng(0)
    moved = [replace(turn, move=turn.tree.candidates[rng.integers(turn.tree.breadth)].cell) for turn in deep]
    assert {verdict_alone(moved[start : start + 100])["verdict"] for start in (0, 100, 200)} == {"undecided"}


def test_copies_of_a_turn_within_its_game_add_no_evidence(deep):
    once = [replace(turn, game=str(number)) for number, turn in enumerate(deep[:250])]
    assert verdict_alone(once * 4)["surprise_t"] < 1.4 * verdict_alone(once)["surprise_t"]


def test_the_public_turns_are_undecided(data):
    row = verdict_alone(read_turns(data("fiar/traces.jsonl")))
    assert row["verdict"] == "undecided" and row["turns_needed"] > row["n"]


def test_an_undecided_verdict_says_why_and_how_many_turns_would_settle_it(deep):
    printed = str(compare_models(deep[:25], **QUICK))
    assert "Fewer than 30 turns have lookahead. " in printed and "turns like these" in printed


@pytest.mark.parametrize(
    ("pattern", "rewritten"),
    [
        (r"\((\d),(\d)\)", lambda cell: f"({3 - int(cell[1])},{cell[2]})"),
        (r"If I play (\(\d,\d\)), they [a-z ]+ (\(\d,\d\))", r"如果我下\1，对手会堵\2"),  # noqa: RUF001
    ],
    ids=["rows from the bottom", "Chinese"],
)
def test_text_that_was_not_read_gets_no_verdict_of_either_kind(pattern, rewritten):
    turns = [
        Turn(turn.board, turn.move, "m", re.sub(pattern, rewritten, turn.trace), game=turn.game)
        for turn in simulate_turns("deep", 100)
    ]
    (row,) = compare_models(turns, **QUICK).verdicts.to_dict("records")
    assert row["verdict"] == row["paper_verdict"] == "undecided" and np.isnan(row["turns_needed"])
    assert "--notation" in row["reason"] or "judge" in row["reason"]


def test_a_wide_interval_of_the_weight_is_not_myopic():
    row = {"n": 500, "with_lookahead": 500, "values_p": 0, "luck": 0.5, "surprise_p": 0.1, "weak_p": 0}
    row |= {"false_alarms": 0, "placebo_alarms": 0, "power": 1, "surprise_weight_high": 1}
    assert verdict_of(row)[0] == "undecided"
