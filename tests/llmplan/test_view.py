"""`llmplan extract` and `llmplan view` as commands. The page itself is in test_viewer_page.py."""

import json

import pytest

from llmplan.cli.app import main
from llmplan.games.mnk.board import Board
from llmplan.readers.turns import read_turns
from llmplan.trees.tree import Tree
from llmplan.trees.turn import Turn, write_turns

BOARD = Board.from_fen("9/4W4/4B4/9")
HTML = '</div></section><script>document.title = "ran"</script><img src=x onerror="document.title = 1"> &amp; <!--'
TRACE = (
    f"{HTML}\n\nIf I play (1,3), <b>they</b> block at (1,2). Then I play (2,2).\n\n"
    + "Nothing happens here.\n" * 150
    + "What about (0,4)? The cell (3,3) is empty. So I choose (1,3)."
)
TURNS = [
    Turn(BOARD, (1, 3), HTML, TRACE, key=HTML),
    Turn(
        BOARD,
        (1, 3),
        "other",
        TRACE,
        Tree.from_nested([["3,3", ["9,9"]], ["2,4"], ["2,4"]]),
        HTML,
        key="judged",
    ),
    Turn(BOARD, (0, 0), "silent", tree=Tree.from_nested([["0,0"]]), extractor="judge"),
]


@pytest.fixture
def file(tmp_path):
    write_turns(TURNS, tmp_path / "turns.jsonl")
    return tmp_path / "turns.jsonl"


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def test_extract_replaces_trees_only_where_there_is_text(file, capsys):
    assert run("extract", file, "--out", file.with_name("out.jsonl"), "--json") == 0
    printed = capsys.readouterr()
    nested = [["1,3", ["1,2", ["2,2"]]], ["0,4"]]
    assert [row["tree"] for row in json.loads(printed.out)["turns"]] == [nested, nested]
    assert "1 of 3 turns have no text" in printed.err
    first, second, silent = read_turns(file.with_name("out.jsonl"))
    assert (first.trace, second.tree.to_nested(), second.extractor, silent) == (
        TRACE,
        nested,
        "offline",
        TURNS[2],
    )


def test_extract_prints_each_players_effort(file, capsys):
    assert run("extract", file) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["other", "offline", "4.0", "3.0", "2.0", "1"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["extract", "FILE", "--out", "FILE"], "would overwrite"),
        (["view", "FILE", "--out", "FILE"], "would overwrite"),
        (["extract", "FILE", "--move", "1,3"], "goes with --fen"),
        (["extract", "FILE", "--fen", "9/9"], "2 rows"),
        (["extract", "FILE", "--judge", "some-model"], "--base-url"),
        (["extract", "absent.jsonl"], "no such file"),
        (["view", "FILE", "--turn", "4"], "from 1 to 3"),
    ],
)
def test_a_fault_is_one_line_and_loses_nothing(file, capsys, arguments, cause):
    before = file.read_bytes()
    assert run(*(file if argument == "FILE" else argument for argument in arguments)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and file.read_bytes() == before
