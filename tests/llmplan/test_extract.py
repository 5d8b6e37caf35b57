"""The offline extractor and the paragraph labels. All text here is self-written or simulated."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmplan.extraction.agreement import agreement
from llmplan.extraction.extract import extract_tree, find_moves, plain_scan
from llmplan.extraction.paragraphs import label_paragraphs
from llmplan.extraction.prose import split_paragraphs
from llmplan.games.mnk.board import Board
from llmplan.players.simulated import SimulatedPlayer
from llmplan.readers.turns import read_trees, read_turns
from odgr_llmplan.errors import InputError

BOARD = Board.from_fen("9/4W4/4B4/9")
PAIRS = Board.from_fen("9/3WW4/3BB4/9")
DRAWING = "```\n. . . . . . . . .\n. . . W W W . . .\n. . . B B . . . .\n. . . . . . . . .\n```\n"


def short(nodes):
    """`13(12 15) 04` for candidates (1,3), with two replies, and (0,4)."""
    return " ".join(
        f"{n.cell[0]}{n.cell[1]}" + (f"({short(n.children)})" if n.children else "") for n in nodes
    )


@pytest.mark.parametrize(
    "notation",
    ["({},{})", "({}, {})", "m {} {}", "row {}, column {}", "row{} col{}", "col{1} row{0}", "row{},{}", "(R{},C{})",
     "{},{}", "**({},{})**", "`m {} {}`", "[{}, {}]", "Row {}, Col {}", "column {1} in row {0}", "r{}c{}"],
)  # fmt: skip
def test_notations(notation):
    a, b, c = (notation.format(*cell) for cell in [(1, 3), (1, 2), (2, 2)])
    assert (
        short(extract_tree(f"If I play {a}, they block at {b}, then I play {c}.", BOARD).candidates)
        == "13(12(22))"
    )


CASES = [
    ("", ""),
    ("I could play (1,3). I could also play (1,5), or maybe (0,4).", "13 15 04"),
    ("Row 2 is open, so I could play column 2 or 5.", "22 25"),
    ("I can place at row 0, column 3 or 5.", "03 05"),
    ("Candidates: (1,3), (2,5) and (0,4).", "13 25 04"),
    ("My candidate moves are (1,3), (1,5), (0,3).", "13 15 03"),
    ("Possible moves:\n- (1,3): a pair\n- (0,3) starts a diagonal\n\nThe cells (3,0) and (3,1) are empty.", "13 03"),
    ("Option 1: (1,3). Black replies (1,2).\nOption 2: (1,5). Black replies (1,6).", "13(12) 15(16)"),
    ("The diagonal (0,3), (1,4), (2,5), (3,6) is open. (0,0) is empty. I have a piece at (1,4).", ""),
    ("From (1,4) the line could go to (2,5) and (3,6).", ""),
    ("I could play (2,4), but it is taken. I could play (7,7).", ""),
    ("I cannot play (0,0) usefully. I play (1,3).", "13"),
    ("The format says that m 0 0 is the top left corner. So m 1 3.", "13"),
    ("<next_move>m 1 3</next_move>", "13"),
    ("(1,3) is free. If I play there, Black blocks at (1,2).", "13(12)"),
    ("If Black plays (2,3), they have a pair. So I should play (2,3).", "23"),
    ("If I play (1,3), I can later extend to (1,2), and then play (1,1).", "13"),
    ("If I play (1,3) and Black doesn't block, I play (1,2).", "13"),
    ("If I play (1,3), they block at (1,2). If I play (1,5), they block at (1,6).", "13(12) 15(16)"),
    ("If I play (1,3), they block at (1,2); if I play (1,5), they block at (1,6).", "13(12) 15(16)"),
    ("If I play (1,3), they block at (1,2), then I play (2,2). Alternatively, I could play (0,4).", "13(12(22)) 04"),
    ("If I play (1,3), they block at (1,2), then I play (2,2). I could also play (0,4).", "13(12(22)) 04"),
    ("If I play (1,3), they block at (1,2). I could also play (0,4).", "13(12) 04"),
    ("If I play (1,3), they block at (1,2). Or I could play (0,4).", "13(12) 04"),
    ("If I play (1,3), they block at (1,2). So I will play (1,5).", "13(12) 15"),
    ("If I play (1,3), they block at (1,2). I'll play (1,5).", "13(12) 15"),
    ("If I play (1,3), they block at (1,2). I then play (2,2) or (0,3).", "13(12(22 03))"),
    ("If I play (1,3), Black plays (1,2), I play (1,5), Black plays (1,6), and I play (0,4).", "13(12(15(16(04))))"),
    ("I play (1,3). If Black takes (1,2), I take (1,5). If Black takes (1,5), I take (1,2).", "13(12(15) 15(12))"),
    ("After (1,3), my opponent might respond with (1,2). Then my best move is (1,5).", "13(12(15))"),
    ("Suppose White plays (1,3). Then they have a pair. Black would answer at (1,5).", "13(15)"),
    ("Playing (1,3) forces Black to block at (1,2), after which we continue with (2,2).", "13(12(22))"),
    ("Try (1,3).\nBlack's possible replies:\n- (1,2)\n- (1,5)", "13(12 15)"),
    ("1. Me (W): `m 1 3`\n2. Opponent (B): `m 1 2`\n3. Me (W): `m 1 5`\n\n1. Me (W): `m 0 4`", "13(12(15)) 04"),
    ("1. m 1 3 (my move)\n2. m 1 2 (Black's reply)\n3. m 1 5 (my move)", "13(12(15))"),
    ("1. I could play (1,3). Black blocks at (1,2).\n2. I could play (1,5). Black blocks at (1,6).", "13(12) 15(16)"),
    ("I play (1,3), they block at (1,2). Then I have nothing.\n\nWhat if I play (0,4)?", "13(12) 04"),
    ("I play (1,3), they block at (1,2). The next move is (0,4).", "13(12) 04"),
    ("If Black plays (2,3), then I must block at (2,2). I could play (0,4).", "04"),
    ("Diagonals:\n- (0,1): no pieces\n- (0,2): one of Black's", ""),
    ("(0,3): starts a diagonal.\n(0,5) looks good too.", "03 05"),
    ("I play (1,3).\nCase 1: Black plays (1,2). Then I play (1,5).\nCase 2: Black plays (1,5).", "13(12(15) 15)"),
    ("Black wants a pair, so (2,3) is best.", "23"),
    ("After W (1,3), B (1,2), W (1,5) I stand well.", "13(12(15))"),
    ("I play (1,3), they play (1,2), I play (2,2), they play (3,1).", "13(12(22(31)))"),
    ("Let me consider (1,3). The opponent could reply (1,5), and I would answer (1,2).", "13(15(12))"),
    ("I could play (1,3), and they would block at (1,2). Now let me consider (0,4). Next, consider (0,3).", "13(12) 04 03"),
    ("I could play (1,3). Next, I could try (0,4). Finally there is the move (2,5).", "13 04 25"),
    ("If I play (1,3), Black could block at (1,2). Black could also block at (1,5).", "13(12 15)"),
    ("If I play (1,3), Black blocks at (1,2), then I play (0,4). If Black instead blocks at (1,5), I play (1,2).",
     "13(12(04) 15(12))"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_plain_prose(text, expected):
    assert short(extract_tree(text, BOARD).candidates) == expected
    assert short(extract_tree(text.replace("\n", "\r\n"), BOARD).candidates) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I play (1,5). That threatens (1,6), which Black must block.", "15(16)"),
        ("I play (1,5), forcing a block at (1,6).", "15(16)"),
        ("I play (1,5). I threaten to win by playing (1,6).", "15"),
        (
            f"If I play (1,5):\n\n{DRAWING * 12}\nBlack must block at (1,6).\n\nNow I can play (1,2).",
            "15(16(12))",
        ),
        ("If I play (0,0), Black plays (2,5).\n\nThat is three.\n\nI must block at (2,6).", "00(25(26))"),
        ("If I play (0,0), it doesn't stop anything and Black plays (2,5).", "00(25)"),
        ("I could play (0,0). " + "The rules are simple enough. " * 40 + "Black could play (2,5).", "00"),
    ],
    ids=range(7),
)
def test_the_board_settles_what_words_leave_open(text, expected):
    assert short(extract_tree(text, PAIRS).candidates) == expected


ASIDE = "The centre usually matters more than the rim, since more lines run through it. It pays to keep pieces together. "
KINDS = {
    "line across an aside": [
        (f"What if I play (1,3)?\n\n{DRAWING}{ASIDE * 9}\n\nBlack would block at (1,2).\n\n{DRAWING}{ASIDE * 9}\n\nThen "
         "I play (1,5).", "13(12(15))"),
        (f"Try (1,3). {ASIDE * 12}\n\nThe opponent's best reply is (1,5). {ASIDE * 4}\n\nAfter "
         "that I can play (1,2).", "13(15(12))"),
        (f"I place at (1,3).\n{DRAWING}{ASIDE * 3}\n{DRAWING}{ASIDE * 3}\n{DRAWING}{ASIDE * 3}\nNow "
         f"Black plays (1,2).\n{DRAWING}{ASIDE * 3}\nNow I play (2,2).", "13(12(22))"),
        (f"If I play (1,3), they block at (1,2). {ASIDE * 10}\n\nContinuing that line, I play (0,4).", "13(12(04))"),
        (f"If I play (1,3), they block at (1,2). {ASIDE * 10}\n\nLet me look at another "
         "idea. Then I would play (0,4).", "13(12) 04"),
    ],
    "line across a redrawn board": [
        (f"Suppose I play (1,5).\n{DRAWING}{ASIDE * 4}\nIf Black plays (1,6):\n{DRAWING}{ASIDE * 4}\nI can play (1,3).",
         "15(16(13))"),
    ],
    "listed threats": [
        ("I play (1,5), they block at (1,6).\n\nI have a double threat:\n* Play (1,3) to win.\n* Play (0,4) to win.",
         "15(16(13 04))"),
        ("I play (1,3), and they block at (1,2). Now I have two threats:\n- win by playing "
         "(1,5)\n- win by playing (0,4)\nIf they block (0,4), I play (1,5).", "13(12(15 04))"),
        ("After (1,3) Black answers (1,5). It is my move again, and my options are:\n1. "
         "Play (1,2), making three.\n2. Play (0,4), making two.\n3. Play (2,2).", "13(15(12 04 22))"),
        ("Suppose I take (1,3) and Black takes (1,2).\n\nMy threats:\n1) playing (1,5) "
         "to win\n2) playing (2,3) to win\n\nBlack cannot stop both.", "13(12(15 23))"),
        ("If I play (1,3), Black replies (1,2). I now threaten:\na) to play (1,5)\nb) to play (2,2)", "13(12(15 22))"),
    ],
    "answer to a supposed move": [
        ("If Black gets (2,3), that makes two. We would need to play (2,5).\nSo I take (1,3).", "13"),
        ("Suppose Black takes (2,3). That is a pair. I'd need to block at (2,2) or (2,5).\n\nI choose (0,4).", "04"),
        ("What if the opponent plays (2,5)? They get two. I must respond at (2,6). They "
         "continue at (2,3). I block at (2,2).\n\nMy move is (1,3).", "13"),
        ("Black could play (2,3) next. In that case I would play (2,5).\n\nFor now I play (1,3).", "13"),
        ("If they play (2,3), they have a pair. So I must block at (2,5) now.", "25"),
        ("If Black goes to (3,4), that is a column. My reply would be (0,4). I will play (1,5).", "15"),
    ],
    "fragment of the opponent's options": [
        ("I play (1,3). Black might answer at (4,2), but that is outside the grid. Or (2,2). Or maybe (0,0).", "13(22 00)"),
        ("If I play (1,3), they could take a corner. Or (2,2).", "13(22)"),
        ("I play (1,3). Now it is Black's turn. Maybe (1,2). Or (1,5).", "13(12 15)"),
        ("Try (1,3). They could play (2,4), but it is taken. Or at (1,2). Then I play (1,5).", "13(12(15))"),
    ],
    "column alone": [
        ("Consider row 2. It has one black piece. Playing column 3 blocks it.\n\nPlaying column 5 blocks it too.", "23 25"),
        ("Row 0 is empty. What about column 4? That makes two.", "04"),
        ("Row 1: one piece of mine. If I put one in col 5, they block at col 6.", "15(16)"),
        ("Row 3 is empty, and column 4 has two pieces. I play (1,3).", "13"),
    ],
    "arithmetic or description": [
        ("Sums:\n(2,3): 2+3 = 5\n(3,2): 3+2 = 5\nI play (1,3).", "13"),
        ("(0,3): row minus column is -3, as for my piece.\n(2,5) - same difference.\n\nI choose (1,5).", "15"),
        ("Neighbours:\n(0,4): above my piece\n(1,3): left of it\n\nI choose (1,5).", "15"),
        ("(3,1): index 28.\n(0,0): the top left corner.\nMy move: (1,3)", "13"),
    ],
    "status list": [
        ("I play (1,3). After my move: (1,3) W, (1,2) empty, (1,5) empty.", "13"),
        ("Take (0,4). After placing, (0,3) is empty, (0,5) is empty.", "04"),
        ("If I play (1,5), the row has (1,4)=W, (1,5)=W after this move, (1,6)=empty.", "15"),
        ("With (1,3): (1,3) mine after the move, (2,2) free, (3,1) free. I play (1,3).", "13"),
    ],
    "telegraphic": [
        ("Vertical: (0,4) -> two in a column.\nHorizontal: (1,5) → a pair too.\nGo with (1,3).", "04 15 13"),
        ("Diagonal? (2,5) forms a pair. Other diagonal? (2,3) works as well.", "25 23"),
        ("Likewise (0,5) — two on the diagonal.", "05"),
        ("For the row, (1,3) => W W, a good start.", "13"),
    ],
    "arrows": [
        *((f"(1,3) {arrow} (1,2) {arrow} (2,2)", "13(12(22))")
          for arrow in ["->", "-->", "=>", "→", "⇒", "⟶", "➔", "➡\ufe0f", r"$\to$", r"\rightarrow"]),
        ("Line 1: (1,3)→(1,2)→(2,2)\nLine 2: (1,3)→(1,5)\nLine 3: (1,5)→(1,3)", "13(12(22) 15) 15(13)"),
        ("W (1,3) → B (1,2) → W (2,2)", "13(12(22))"),
        ("**(1,3)** (makes two) -> opponent: **(1,2)** or (1,5)", "13(12 15)"),
        ("Try (1,3). They block at (1,2) -> (2,2).", "13(12(22))"),
        ("I play (1,3), they block at (1,2). Then (2,2) -> (3,1).", "13(12(22(31)))"),
        ("Diagonals:\n- (0,3) → (1,2) → (2,1)", ""),
        ("Vertical: (0,3) -> (1,3) empty", ""),
    ],
    "other names of the opponent": [
        *((f"If I play (1,3), {they} blocks at (1,2).", "13(12)")
          for they in ["the rival", "my adversary", "the other player"]),
        ("I play (1,3). Reply: (1,2).", "13(12)"),
        ("If I play (1,3), they block at (1,2). Then on the other side I play (1,5).", "13(12(15))"),
    ],
    "another reply": [
        ("If I play (1,3), Black takes (1,2). Alternatively, if Black takes (1,0), I play (1,2).", "13(12 10(12))"),
        ("What about (1,3)? Black may go anywhere. Alternatively, if they take (1,0), I play (1,2).", "13(10(12))"),
        ("I play (1,3), they block at (1,2). Alternatively, if I take (1,0), they play (1,2).", "13(12) 10(12)"),
    ],
    "a cell that names a line": [
        ("The diagonal through (0,0) looks promising.", ""),
        ("The row that starts with (0,0) is free.", ""),
        ("The line going through (0,0) creates a threat, so I play (1,3).", "13"),
    ],
    "one reply to two candidates": [
        ("If I play (1,3) or (1,5), Black answers at (2,3).", "13(23) 15(23)"),
        ("I could try (0,3), (0,4) or (0,5). In each case they reply at (1,3).", "03(13) 04(13) 05(13)"),
        ("Playing (0,0) or (3,8) is too slow, since Black simply takes (2,5).", "00(25) 38(25)"),
        ("I could play (1,3) or (1,5). If I play (1,5), they block at (1,6).", "13 15(16)"),
        ("I could play (1,3) or (1,5). If (1,3), they block at (1,2).", "13(12) 15"),
    ],
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_misreading_in_several_wordings(kind):
    read = [(text, short(extract_tree(text, BOARD).candidates)) for text, _ in KINDS[kind]]
    assert read == KINDS[kind]


def test_colours_follow_the_side_to_move():
    text = "If Black plays (1,3), White blocks at (1,5)."
    assert short(extract_tree(text, Board.from_fen("9/4W4/9/9")).candidates) == "13(15)"
    assert short(extract_tree("If Black plays (1,3), that is a pair.", BOARD).candidates) == ""


def test_the_played_move_is_a_candidate():
    assert short(extract_tree("I could play (1,3).", BOARD, played="m 0 0").candidates) == "13 00"
    assert short(extract_tree("I could play (0,0) or (1,3).", BOARD, played=(0, 0)).candidates) == "00 13"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((None, BOARD), "is text"), (("", "9/9/9/9"), "not a Board"), (("", BOARD, "left"), "not a move"),
     (("x" * 2_000_001, BOARD), "limit is 2,000,000")],
)  # fmt: skip
def test_bad_input(arguments, cause):
    with pytest.raises(InputError, match=cause):
        extract_tree(*arguments)


@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 3, 2), (3, 6, 3), (8, 2, 1)])
def test_simulated_players_are_read_exactly(shape):
    player, rng, board = SimulatedPlayer("test", *shape), np.random.default_rng(0), Board()
    for _ in range(40):
        thought = player.think(board, rng)
        assert short(extract_tree(thought.text, board, thought.move).candidates) == short(
            thought.tree.candidates
        )
        labelled = label_paragraphs(thought.text, board, thought.move)
        assert [p.label for p in labelled] == [p.label for p in thought.paragraphs]
        for ours, truth in zip(labelled, thought.paragraphs, strict=True):
            assert set(ours.mentions) == {(line[-1], len(line)) for line in truth.lines}
            assert ours.candidate == (truth.candidate if ours.label.startswith("BRANCH") else None)
        board = Board() if board.play(thought.move).is_over else board.play(thought.move)


def test_saying_it_all_again_adds_no_node():
    rest = "\n\n" + "Nothing happens in this sentence. " * 30 + "\n\n"
    text = rest.join(text for text, _ in CASES)
    assert extract_tree(rest.join([text] * 5), BOARD) == extract_tree(text, BOARD)


WORDS = "If I play|they block at|then|or|Black|White:|what about|there|row 1|column 3|or 5|m|\n|\n\n|.|:|(|-|İ|٣|\r|OR"
PIECES = st.sampled_from(WORDS.split("|")) | st.builds("({},{})".format, st.integers(0, 4), st.integers(0, 9))


@given(st.lists(PIECES | st.text(max_size=3), max_size=80).map(" ".join))
def test_any_text_gives_a_legal_tree_and_a_label_for_each_paragraph(text):
    tree = extract_tree(text, BOARD, played=(1, 3))
    assert (1, 3) in [node.cell for node in tree.candidates] and "illegal" not in tree.marks(BOARD)
    assert all(m.sentence[0] <= m.span[0] < m.span[1] <= m.sentence[1] for m in find_moves(text, BOARD))
    assert [(p.start, p.end) for p in label_paragraphs(text, BOARD)] == split_paragraphs(text)


def test_agreement_with_the_human_trees(data):
    turns = [turn for turn in read_turns(data("fiar/traces.jsonl")) if turn.trace]
    human = read_trees(data("fiar/human_trees.json"))

    def f1(extract):
        trees = [extract(turn.trace, turn.board, turn.move) for turn in turns]
        return agreement(trees, [human[turn.key] for turn in turns])["f1"]

    candidates, deeper, *_ = f1(extract_tree)
    assert candidates >= 0.85 and deeper >= 0.5
    if len(turns) == 50:  # the traces that were read in design
        assert candidates >= 0.964 and deeper >= 0.893
    assert f1(plain_scan)[0] < 0.7


def test_paragraphs_are_split_as_the_authors_split_them(data):
    record = json.loads(data("fiar/labelled_trace.json").read_text())
    labelled = label_paragraphs(record["original_reasoning"], Board(), record["original_move"])
    assert [(p.start, p.end) for p in labelled] == [(p["start"], p["end"]) for p in record["paragraphs"]]
    final = {label["para"] for label in record["labels"] if label["type"] == "FINAL_DECISION"}
    assert final <= {n for n, p in enumerate(labelled) if p.label == "FINAL_DECISION"}


@pytest.mark.parametrize(
    "swap", [{" ": "\xa0"}, {" ": "\u202f"}, {"(": "\uff08", ")": "\uff09", ",": "\uff0c"}]
)
def test_typography_does_not_change_the_tree(swap):
    text = "If I play (1, 3), they block at row 1, column 2. I could also play (1,5)."
    tree = extract_tree(text.translate(str.maketrans(swap)), BOARD)
    assert tree.to_nested() == [["1,3", ["1,2"]], ["1,5"]]


@pytest.mark.parametrize(
    ("ending", "decided"),
    [
        ("So placing W at (0,0) doesn't create a threat.", False),
        ("But **(0,0)** still loses.", False),
        ("Should it be (0,0)?", False),
        ("If I play (0,0), that is a corner. Black might want (0,0) too.", False),
        ("The top row has (0,0), (0,1) and (0,2).", False),
        ("Now (0,0). If I play there, Black must block.", False),
        ("So (0,0).", True),
        ("So (0,0) is best, as Black cannot stop it.", True),
        ("(0,0) doesn't win, but I choose (0,0).", True),
    ],
)
def test_a_move_that_is_doubted_at_the_end_is_no_decision(ending, decided):
    labels = [p.label for p in label_paragraphs(f"Try (0,0).\n\n{ending}", BOARD, (0, 0))]
    assert labels[0] == "BRANCH_START" and (labels[1] == "FINAL_DECISION") == decided
