"""Properties of boards, features and trees."""

import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmplan import Board, InputError, Tree, agreement
from llmplan.extraction.agreement import edit_distance, similarity
from llmplan.games.mnk.board import FOUR_IN_A_ROW
from llmplan.games.mnk.features import pattern_features
from llmplan.trees.tree import Node

cells = st.tuples(st.integers(0, 3), st.integers(0, 8))
trees = st.lists(st.lists(cells, min_size=1, max_size=4), max_size=6).map(Tree.from_lines)
anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 9)
    | st.floats()
    | st.sampled_from(["1,3", "m 0 0", "x", "[["]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["trees", "a"]), inner),
    max_leaves=8,
)


@st.composite
def boards(draw):
    board = Board()
    for cell in draw(st.lists(cells, unique=True, max_size=30)):
        board = board.play(cell)
    return board


@given(boards())
def test_fen_round_trip(board):
    assert Board.from_fen(board.fen) == Board.from_fen(f" {board.fen.lower()} {board.to_move}\n") == board


@given(boards())
def test_features_match_a_count_by_letters(board):
    windows = ["".join(board.at(cell) or "." for cell in window) for window in FOUR_IN_A_ROW.window_cells]
    for piece, counted in zip("WB", pattern_features(board.white, board.black)[0], strict=True):
        shapes = [window.replace(piece, "X") for window in windows if set(window) <= {piece, "."}]
        own = [cell for cell in itertools.product(range(4), range(9)) if board.at(cell) == piece]
        expected = [
            sum(1 / math.dist(cell, (1.5, 4)) for cell in own),
            sum(shape in ("XX..", ".XX.", "..XX") for shape in shapes),
            sum(shape in ("X.X.", ".X.X", "X..X") for shape in shapes),
            sum(shape.count("X") == 3 for shape in shapes),
            shapes.count("XXXX"),
        ]
        assert counted == pytest.approx(expected)
    kinds = [(window.count("W"), window.count("B")) for window in windows]
    assert list(FOUR_IN_A_ROW.count(board.white, board.black)[1][0, 1:]) == [
        kinds.count(k) for k in FOUR_IN_A_ROW.window_kinds
    ]


@pytest.mark.parametrize(
    "fen", ["", "9/9/9/9/9", "8/9/9/9", "9/4X4/9/9", "B8/9/9/9", "9/9/9/9 x", None, "09/9/9/9"]
)
def test_bad_fens_are_refused(fen):
    with pytest.raises(InputError):
        Board.from_fen(fen)


@given(trees)
def test_tree_round_trips(tree):
    assert Tree.from_nested(tree.to_nested()) == Tree.from_nested(json.dumps(tree.to_nested())) == tree
    assert Tree.from_lines(tree.lines()) == tree
    assert len(tree.marks(Board())) == tree.size >= max(tree.breadth, tree.depth)


@given(anything)
def test_any_json_is_a_tree_or_a_clear_error(value):
    try:
        tree = Tree.from_nested(value)
    except InputError as error:
        assert "tree" in str(error)
    else:
        assert Tree.from_nested(tree.to_nested()) == tree


@pytest.mark.parametrize(
    "nested",
    [
        [["m 1 3", ["m 1 2"]], ["m 2 4"]],
        [[[1, 3], [[1, 2]]], [[2, 4]]],
        [[[1, 3], [1, 2]], [2, 4]],
        [["1,3", "1,2"], "2,4"],
        [[["1,3", [["1,2"]]], ["2,4"]]],
        {"trees": [["(1, 3)", ["row 1, col 2"]], ["2,4", []]]},
        "[['1,3', ['1,2']], ['2,4'],]",
        '[["1,3", ["1,2"]], ["2,4"',
    ],
)
def test_judges_spellings(nested):
    assert Tree.from_nested(nested).to_nested() == [["1,3", ["1,2"]], ["2,4"]]


def test_limits():
    assert Tree.from_lines([[(0, 0)] * 36]).depth == 36
    for text in ('["0,0",' * 37 + '"0,0"' + "]" * 37, "[" * 100_000 + "]" * 100_000):
        with pytest.raises(InputError, match="36 plies"):
            Tree.from_nested(text)
    with pytest.raises(InputError, match="100,000 nodes"):
        Tree((Node((0, 0)),) * 100_001)


@given(trees, trees, trees)
def test_edit_distance_is_a_metric(a, b, c):
    assert edit_distance(a, Tree(a.candidates[::-1])) == 0
    assert abs(a.size - b.size) <= edit_distance(a, b) == edit_distance(b, a)
    assert edit_distance(a, c) <= edit_distance(a, b) + edit_distance(b, c)
    assert 0 <= similarity(a, b) <= 1


def test_agreement_without_deep_nodes_is_not_a_score():
    tree = Tree.from_nested([["1,3"]])
    f1 = agreement([tree], [tree]).set_index("depth")["f1"]
    assert f1["1"] == 1 and np.isnan(f1["2+"])
