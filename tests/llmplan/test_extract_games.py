"""Extraction in chess, the other m,n,k games and a game of one's own. All text here is self-written."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmplan import Game, Tree, agreement, extract_tree, label_paragraphs, make_game, read_turns
from llmplan.extraction.extract import find_moves, spans_of
from llmplan.extraction.synthetic import synthetic_turn

REFERENCES = Path(__file__).parents[2] / "data" / "references"
CHESS = make_game("chess")


class Counters(Game):
    name, start = "counters", "40"

    def legal_moves(self, board):
        return ["take 1", "take 2", "take 3"][: int(board.fen)]

    def after(self, board, move):
        return str(int(board.fen) - int(move[-1]))

    def winner(self, board):
        return {"W": "B", "B": "W"}[board.to_move] if board.fen == "0" else None


def records(name):
    return [json.loads(line) for line in (REFERENCES / name).read_text().splitlines()]


def tree_of(record):
    return Tree.from_lines(line.split() for line in record["lines"])


@pytest.mark.parametrize("record", records("chess_sentences.jsonl"), ids=lambda record: record["text"][:30])
def test_chess_sentences(record):
    tree = extract_tree(record["text"], CHESS.board(record["fen"]))
    assert set(tree.lines()) == set(tree_of(record).lines())


@pytest.mark.parametrize(
    "game", [CHESS, *map(make_game, ["connect-four", "gomoku", "tic-tac-toe"]), Counters()], ids=repr
)
def test_synthetic_traces_are_read_in_every_game(game):
    rng = np.random.default_rng(1)  # the chess weights were fitted with seed 0
    turns = [synthetic_turn(game, rng) for _ in range(12)]
    trees = [extract_tree(turn.trace, turn.board, turn.move) for turn in turns]
    assert agreement(trees, [turn.tree for turn in turns], "lines")["f1"][:2].min() > 0.88


@pytest.mark.parametrize(
    ("game", "text", "nested"),
    [
        (make_game("connect-four"), "If I drop in column 3, they answer in column 3.", [["5,3", ["4,3"]]]),
        (make_game("connect-four"), "I could play (0,3), high in the air.", []),
        (make_game("gomoku"), "If I play (7,7), they play (10, 12).", [["7,7", ["10,12"]]]),
        (Counters(), "If I take 2, they take 1, and then I take 2.", [["take 2", ["take 1", ["take 2"]]]]),
    ],
)
def test_each_game_names_its_moves_in_its_own_way(game, text, nested):
    assert extract_tree(text, game.board()).to_nested() == nested


def test_each_node_points_at_its_words():
    text = "What about the knight to f3? Black\u00a0replies d5, then I play g2g3."
    readings = find_moves(text, CHESS.board())
    assert [(each.line[-1], text[slice(*each.span)]) for each in readings] == [
        ("g1f3", "knight to f3"),
        ("d7d5", "d5"),
        ("g2g3", "g2g3"),
    ]
    text = "Nf3, or g1f3, but not f3 or Nh3."
    assert [text[a:b] for a, b in spans_of(text, CHESS.board(), "g1f3")] == ["Nf3", "g1f3"]


def test_the_played_move_may_be_san_and_changes_no_other_node():
    text = "If e4, then e5. If d4, then d5."
    alone = set(extract_tree(text, CHESS.board()).lines())
    assert set(extract_tree(text, CHESS.board(), played="Nf3").lines()) == alone | {("g1f3",)}


WORDS = "If I play|then|or|Black|1.|2...|e4|e5|Nf3|Nc6|g1f3|O-O|exd5|"
WORDS += "takes back|the knight|to|f6|castles|promotes to a king|(|)|,|.|\n\n|İ"


@given(st.lists(st.sampled_from(WORDS.split("|")) | st.text(max_size=3), max_size=60).map(" ".join))
def test_any_text_gives_a_legal_chess_tree(text):
    board = CHESS.board()
    assert "illegal" not in extract_tree(text, board).marks(board)
    assert all(m.sentence[0] <= m.span[0] < m.span[1] <= m.sentence[1] for m in find_moves(text, board))
    assert all(text[p.start : p.end].strip() for p in label_paragraphs(text, board))


def test_a_line_without_end_is_cut_at_the_limit():
    assert extract_tree("Nf3 Nf6 Ng1 Ng8 " * 50, CHESS.board()).depth == 36


def test_agreement_with_the_chess_trees_of_the_design(data):
    design = [record for record in records("chess_trees.jsonl") if record["part"] == "design"]
    trees = []
    for record in design:
        turns = read_turns(data(f"chess/games/{record['file']}.gz"), explanations=True)
        turn = next(turn for turn in turns if turn.ply == record["ply"])
        trees.append(extract_tree(turn.trace, turn.board, turn.move))
    candidates, deeper, *_ = agreement(trees, list(map(tree_of, design)), "lines")["f1"]
    assert candidates >= 0.88 and deeper >= 0.75


@pytest.mark.parametrize(
    "text",
    [
        "1. d4 d5 2. c4! e6 3. Nc3 Nf6.",
        "1. d4 d5?! 2. c4?? e6!? 3. Nc3? Nf6 $14",
        "1. d4? d5? 2. c4? e6 3. Nc3 Nf6",
        "1. d4 {Solid. Not e4.} d5 2. c4 $1 {a gambit} 2... e6 3. Nc3 Nf6.",
        "1.d4 d5 2.c4 ; the gambit\ne6 3.Nc3 += Nf6 1-0",
        "1. d4 d5 2. c4\r\ne6 3. Nc3 Nf6",
        "d4->d5->c4->e6->Nc3->Nf6",
        r"d4 => d5 ⇒ c4 --> e6 $\to$ Nc3 ⟶ Nf6",
    ],
)
def test_annotations_and_arrows_leave_a_chess_line_as_it_is(text):
    readings = find_moves(text, CHESS.board())
    assert readings[-1].line == ("d2d4", "d7d5", "c2c4", "e7e6", "b1c3", "g8f6")
    assert [text[slice(*each.span)] for each in readings] == ["d4", "d5", "c4", "e6", "Nc3", "Nf6"]


def test_variations_hang_beside_the_move_that_they_replace():
    text = "1. d4 d5 (1... Nf6 2. c4 (2. Nf3 g6) e6) 2. c4 e6 (2... c6) ( 2... dxc4 {accepted} 3. e4 ) 3. Nc3"
    leaves = ["d5 c4 e6 Nc3", "d5 c4 c6", "d5 c4 dxc4 e4", "Nf6 c4 e6", "Nf6 Nf3 g6"]
    plain = {line for leaf in leaves for line in extract_tree(f"1. d4 {leaf}", CHESS.board()).lines()}
    assert len(plain) == 13 and set(extract_tree(text, CHESS.board()).lines()) == plain
