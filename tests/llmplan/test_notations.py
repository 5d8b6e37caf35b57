"""Declared notations, and the signs of text that was not read."""

import json
import re
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmplan import (
    Board,
    InputError,
    Notation,
    Turn,
    compare_models,
    extract_tree,
    make_game,
    read_turns,
    simulate_turns,
    write_turns,
)
from llmplan.cli.app import main
from llmplan.extraction.complete import with_trees
from llmplan.extraction.diagnostics import unread
from llmplan.extraction.extract import find_moves
from llmplan.extraction.synthetic import synthetic_turn
from llmplan.games.notation import Rewritten
from llmplan.llm.prompts import chat_of

SPELLINGS = {
    "zero-based": lambda row, column: f"({row},{column})",
    "one-based": lambda row, column: f"row {row + 1}, column {column + 1}",
    "from-bottom": lambda row, column: f"column {column}, row {3 - row}",
    "column-first": lambda row, column: f"({column},{row})",
    "one-based-column-first-from-bottom": lambda row, column: f"[{column + 1}, {4 - row}]",
    "algebraic": lambda row, column: f"{'abcdefghi'[column]}{4 - row}",
    "algebraic-top": lambda row, column: f"{'ABCDEFGHI'[column]}{row + 1}",
}


@pytest.fixture(scope="module")
def turns():
    return simulate_turns("deep", 14)


def respelled(turns, spell):
    def cell(match):
        return spell(int(match[1]), int(match[2]))

    return [
        replace(turn.with_tree(None, None), trace=re.sub(r"\((\d),(\d)\)", cell, turn.trace))
        for turn in turns
    ]


def advice(turns):
    return " ".join(unread(with_trees(turns)).values())


@pytest.mark.parametrize("cells", SPELLINGS)
def test_a_declared_notation_gives_the_same_trees_and_points_at_the_original_words(turns, cells):
    declared = with_trees(
        replace(turn, notation=Notation(cells)) for turn in respelled(turns, SPELLINGS[cells])
    )
    assert [set(turn.tree.lines()) for turn in declared] == [set(turn.tree.lines()) for turn in turns]
    assert unread(declared) == {}
    turn = declared[-1]
    for each in find_moves(turn.trace, turn.board, turn.move, turn.notation):
        assert turn.trace[slice(*each.span)] == SPELLINGS[cells](*each.line[-1])


@pytest.mark.parametrize("cells", list(SPELLINGS)[1:])
def test_an_undeclared_notation_is_named(turns, cells):
    assert advice(respelled(turns, SPELLINGS[cells])).endswith(f"--notation {cells}")


def test_a_notation_is_noticed_though_the_answer_is_in_ours(turns):
    flipped = respelled(turns, SPELLINGS["from-bottom"])
    answered = [replace(turn, trace=f"{turn.trace}\nm {turn.move[0]} {turn.move[1]}") for turn in flipped]
    assert advice(answered).endswith("--notation from-bottom")


def test_recorded_moves_that_count_from_one_too_are_noticed(turns):
    shifted = respelled(turns, SPELLINGS["one-based"])
    shifted = [replace(turn, move=(turn.move[0] + 1, turn.move[1] + 1)) for turn in shifted]
    assert "--notation one-based" in advice(shifted)
    declared = [replace(turn, notation=Notation("one-based")) for turn in shifted]
    assert "Recorded moves must count from 0" in advice(declared)


@pytest.mark.parametrize("players", ["X,O", "Red,Yellow", "Player 1,Player 2", "Black,White"])
def test_other_names_for_the_players(players):
    first, second = players.split(",")
    text = f"If {first} plays (1,3), {second} blocks at (1,2). Then {first} plays (2,2)."
    tree = extract_tree(text, Board.from_fen("9/4W4/4B4/9"), notation=Notation(players=players))
    assert tree.to_nested() == [["1,3", ["1,2", ["2,2"]]]]


def test_unknown_players_and_unread_text_are_warned_of(turns):
    named = [replace(turn.with_tree(None, None), trace=turn.trace + " O blocks at (0,0).") for turn in turns]
    assert "call a player 'O'" in advice(named)
    chinese = respelled(turns, lambda row, column: f"第{row}行第{column}列")
    assert "14 of 14 sampled traces never weigh the played move" in advice(chinese)


LAYOUTS = {
    "chinese": lambda moves: "如果我下" + "。然后".join(moves),
    "german": lambda moves: "Zuerst " + ", dann ".join(moves),
    "unknown subject": lambda moves: "If I play " + ", the machine goes for ".join(moves[:2]),
    "table": lambda moves: f"| {' | '.join(moves)} |",
    "bullets": lambda moves: "\n".join(f"{'  ' * ply}- {move}" for ply, move in enumerate(moves)),
}


def written_as(layout, game):
    turns, rng = [], np.random.default_rng(0)
    for turn in (synthetic_turn(make_game(game), rng) for _ in range(20)):
        rows = ["My options:"]
        for line in (line for line in turn.tree.lines() if len(line) > 1):
            boards = accumulate(line, lambda board, move: board.play(move), initial=turn.board)
            rows.append(layout(list(map(turn.rules.label, boards, line))))
        text = "\n".join([*rows, f"I will play {turn.rules.label(turn.board, turn.move)}."])
        turns.append(replace(turn.with_tree(None, None), trace=text))
    return turns


@pytest.mark.parametrize("game", ["four-in-a-row", "chess"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_lookahead_that_is_not_read_is_noticed(layout, game):
    assert "--judge" in advice(written_as(LAYOUTS[layout], game))


def test_unread_lines_are_noticed_where_cells_are_named_by_row_and_column(turns):
    spelled = respelled(turns, lambda row, column: f"row {row}, column {column}")
    assert advice(spelled) == ""
    assert "--judge" in advice(replace(t, trace=t.trace.replace(", they ", ", er ")) for t in spelled)


def test_only_the_model_that_is_unread_is_named_and_only_for_unchecked_offline_trees(turns):
    tables = with_trees(
        replace(turn, model="tables") for turn in written_as(LAYOUTS["table"], "four-in-a-row")
    )
    assert list(unread([*with_trees(turns, again=True), *tables])) == ["tables"]
    for change in ({"extractor": "judge"}, {"extractor": "corrected"}, {"checked": True}):
        assert unread(replace(turn, **change) for turn in tables) == {}


@pytest.mark.parametrize("text", ["I play {0}.", "I could play {1}. Or {2}. So {0}.", "I like the centre."])
def test_a_writer_without_lookahead_is_not_called_unread(turns, text):
    def short(turn):
        moves = [turn.move, *(node.move for node in turn.tree.candidates * 2)]
        return replace(turn.with_tree(None, None), trace=text.format(*moves))

    assert advice(map(short, turns)) == ""


def test_real_traces_raise_no_doubt(data):
    turns = with_trees(read_turns(data("fiar/traces.jsonl")), again=True)
    assert unread(turns) == {}
    for model in {turn.model for turn in turns}:
        assert unread(turn for turn in turns if turn.model == model) == {}


def test_the_warning_comes_with_the_verdict(turns, caplog):
    comparison = compare_models(respelled(turns, SPELLINGS["one-based"]), starts=1, draws=1, n_jobs=1)
    assert "--notation one-based" in caplog.text
    assert "if their cells are one-based" in comparison.notes[0]


def test_the_command_keeps_the_notation_with_the_turns(turns, tmp_path, capsys):
    write_turns(respelled(turns, SPELLINGS["algebraic"]), source := tmp_path / "turns.jsonl")
    with pytest.raises(SystemExit) as stop:
        main(
            [
                "extract",
                str(source),
                "--notation",
                "algebraic",
                "--out",
                str(tmp_path / "trees.jsonl"),
                "--json",
            ]
        )
    assert stop.value.code == 0
    assert [row["size"] for row in json.loads(capsys.readouterr().out)["turns"]] == [
        t.tree.size for t in turns
    ]
    assert {turn.notation for turn in read_turns(tmp_path / "trees.jsonl")} == {Notation("algebraic")}


def test_a_notation_that_cannot_hold_is_refused():
    with pytest.raises(InputError, match="Did you mean 'one-based'"):
        Notation("onebased")
    with pytest.raises(InputError, match="two players"):
        Notation(players="X,x")
    with pytest.raises(InputError, match="not for chess"):
        extract_tree("e4", make_game("chess").board(), notation=Notation("one-based"))


@given(
    st.lists(
        st.tuples(st.text("ab", max_size=3), st.text("x", min_size=1, max_size=3), st.text("Y", min_size=1))
    )
)
def test_every_edit_maps_back_to_its_place(pieces):
    text = "".join(kept + old for kept, old, _ in pieces)
    edits, spans, old_end, new_end = [], [], 0, 0
    for kept, old, new in pieces:
        old_end, new_end = old_end + len(kept + old), new_end + len(kept + new)
        edits.append((old_end - len(old), old_end, new))
        spans.append((new_end - len(new), new_end))
    rewritten = Rewritten(text, edits)
    assert rewritten.text == "".join(kept + new for kept, _, new in pieces)
    assert [rewritten.original(span) for span in spans] == [edit[:2] for edit in edits]


def test_an_answer_to_another_prompt_is_not_read_in_our_notation():
    turn = Turn(Board(), (1, 3), trace="I play (2,4).", notation=Notation("one-based"))
    ours = tuple((message["role"], message["content"]) for message in chat_of(turn))
    assert chat_of(replace(turn, messages=ours)) == chat_of(turn)
    with pytest.raises(InputError, match="Remove their `messages`"):
        chat_of(replace(turn, messages=(("user", "Count rows and columns from 1."),)))
