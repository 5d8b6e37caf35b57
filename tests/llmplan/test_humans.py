"""The readers of people's games, the best-first model, and move quality."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from llmplan.games.mnk.board import Board, index_of
from llmplan.games.mnk.patterns import HUMAN_WEIGHTS
from llmplan.models.fit import fit_model
from llmplan.players.bestfirst import BestFirstPlayer
from llmplan.players.sampling import best_first_nll, stopping_profile
from llmplan.players.simulated import simulate_turns
from llmplan.readers.humans import read_human_moves
from llmplan.studies.people import fit_people
from llmplan.studies.quality import blunder_table, move_quality
from llmplan.trees.tree import Tree
from llmplan.trees.turn import Turn
from odgr_llmplan.errors import InputError
from odgr_llmplan.hashes import file_hash


def as_text(turns):
    return "".join(
        f"{t.board.white}\t{t.board.black}\t{'Black' if t.board.to_move == 'W' else 'White'}\t"
        f"{1 << index_of(t.move)}\t1500\t1\t{t.board.pieces % 2}\n"
        for t in turns
    )


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").upper().encode("utf-16"),
        lambda text: ("My games\nblack;white;colour;move;rt;fold;who\n" + text.replace("\t", ";")).encode(),
        lambda text: text.replace("\t", ", ").encode("utf-8-sig"),
        lambda text: text.replace("\t", "   ").encode(),
    ],
)
def test_games_survive_a_round_trip(tmp_path, save):
    turns = simulate_turns("shallow", 80)
    (tmp_path / "moves.txt").write_bytes(save(as_text(turns)))
    read = read_human_moves(tmp_path / "moves.txt")
    assert [(t.board, t.move) for t in read] == [(t.board, t.move) for t in turns]
    assert len({t.game for t in read}) == len({t.game for t in turns}) > 2
    assert all(a.outcome == b.outcome for a, b in zip(read, turns, strict=True) if b.game != turns[-1].game)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line of 7 fields"),
        ("0\t0\tBlack\t1\t5\t1\t0\n1\t0\tWhite\t2", "line 2: it has 4 fields"),
        ("0\t0\tWhite\t1\t5\t1\t0", "black is to move"),
        ("0\t0\tBlack\t3\t5\t1\t0", "not the bit of one empty cell"),
        ("0\t0\tBlack\t3.44E+10\t5\t1\t0", "all its digits"),
        ("0\t1\tBlack\t2\t5\t1\t0", "Black moves first"),
        ("1\t1\tBlack\t2\t5\t1\t0", "line 1: .*share no cell"),
        ("#DIV/0!\t0\tBlack\t1\t5\t1\t0", "line 1: the black bits"),
    ],
)
def test_faults_name_their_cause(tmp_path, text, cause):
    (tmp_path / "file.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_human_moves(tmp_path / "file.txt")


def test_no_tree_on_the_real_moves(data):
    path = data("four_in_a_row_humans/data_hvh.txt")
    if not file_hash(path).startswith("f3e6d78e8777116f"):
        pytest.skip("the exact values are for another copy of the data")
    turns = read_human_moves(path)
    assert (len(turns), len({t.model for t in turns}), len({t.game for t in turns})) == (5482, 40, 325)
    fit = fit_model(turns, "no-tree", starts=1)
    assert fit.n == 5482 and round(fit.nll, 3) == 2.090


def test_best_first_plays_legal_trees_and_repeats_with_its_seed():
    player, rng = BestFirstPlayer(stopping=0.1), np.random.default_rng(0)
    nearly_full = Board.from_fen("WWBBWWBB1/BBWWBBWW1/WWBBWWBB1/BBWWBBWWW")
    for board in [turn.board for turn in simulate_turns("deep", 30)] + [nearly_full]:
        turn = player.turn(board, rng)
        assert turn.is_legal and turn.move in [node.cell for node in turn.tree.candidates]
        assert set(turn.tree.marks(board)) <= {"legal", "win", "draw"}
        assert len({line[:-1] for line in turn.tree.lines()}) <= 11  # expansions
    assert player.turn(Board(), np.random.default_rng(1)) == player.turn(Board(), np.random.default_rng(1))


def test_best_first_expands_by_the_shared_heuristic():
    """With weights that drown the noise and no room for a second child, the tree is the greedy line."""
    weights = (100, *(15 * weight for weight in HUMAN_WEIGHTS[1:]))
    player = BestFirstPlayer(weights=weights, threshold=0, stopping=0.3, drop=0, lapse=0)
    for turn in simulate_turns("shallow", 20):
        board = turn.board
        for line in player.turn(board, np.random.default_rng(0)).tree.lines():
            values = -board.rules.move_table(board) @ [*weights, *np.multiply(player.scale, weights[1:])]
            assert values[board.empty_cells().index(line[-1])] > values.max() - 6
            board = board.play(line[-1])


def test_sampling_agrees_with_counting():
    board, player = Board.from_fen("9/3WW4/4BB3/9"), BestFirstPlayer(stopping=0.5, lapse=0.3)
    rng = np.random.default_rng(0)
    shares = pd.Series([player.turn(board, rng).move for _ in range(1500)]).value_counts(normalize=True)
    estimate = best_first_nll([Turn(board, shares.index[0])], player, repeats=1000)
    assert estimate["nll"][0] == pytest.approx(-np.log(shares.iloc[0]), abs=0.15)


def test_the_coarse_fit_recovers_stopping():
    rng, boards = np.random.default_rng(0), [turn.board for turn in simulate_turns("deep", 100)]
    players = [BestFirstPlayer("hasty", stopping=1), BestFirstPlayer("patient", stopping=0.022)]
    turns = [replace(player.turn(board, rng), tree=None) for player in players for board in boards]
    people = fit_people(turns, stopping_profile(turns, stoppings=[1, 0.1, 0.022]))
    assert people["stopping"].to_dict() == {"hasty": 1, "patient": 0.022}
    assert people["depth"].is_monotonic_increasing


def test_move_quality_keeps_unsettled_turns_out_of_the_rates():
    won = Board.from_fen("W3B4/1BWWW4/9/1B6B")
    turns = [
        Turn(won, (1, 5)),
        Turn(won, (3, 4), tree=Tree.from_nested([["3,4"], ["0,4"], ["9,9"]]), summary=True),
        Turn(won, None),
        Turn(Board.from_fen("W8/9/4B4/B7W"), (1, 4)),
        Turn(Board.from_fen("B8/2WWW4/9/8B"), (1, 1)),  # already lost
        Turn(Board.from_fen("WWWW5/BBB6/9/9"), (1, 3)),
    ]
    rows = move_quality([turns[0], *turns[2:]], budget=20)
    assert rows["status"].tolist() == ["solved", "illegal", "unknown", "solved", "over"]
    assert blunder_table(rows).iloc[-1][["n", "count"]].tolist() == [1, 0]
    assert move_quality(turns[1:2], chance=False)["best_considered"].isna().all()  # a summary is no tree
