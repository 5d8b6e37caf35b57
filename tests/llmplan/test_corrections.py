"""The file of corrections in the commands, and `llmplan score`."""

import json
from dataclasses import replace

import pytest

from llmplan import Board, Notation, Tree, Turn, read_turns, write_turns
from llmplan.cli.app import main
from llmplan.llm.standin import StandIn
from llmplan.trees.correction import Correction

BOARD = Board.from_fen("9/4W4/4B4/9")
TRACE = "If I play (1,3), they block at (1,2). The cell (3,3) matters too."
RIGHT, SHOWN = Tree.from_nested([["1,3", ["1,2"]], ["3,3"]]), Tree.from_nested(["1,3"])
TURNS = [
    Turn(BOARD, (1, 3), "model", TRACE, SHOWN, "judge", game=f"game {n}", key=f"turn {n}") for n in range(12)
]
CHECKED = [
    replace(
        turn, tree=RIGHT if n % 2 else SHOWN, checked=n < 10, correction=Correction("a test", SHOWN, "judge")
    )
    for n, turn in enumerate(TURNS[:11])
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_turns(TURNS, "turns.jsonl")
    write_turns(CHECKED, "corrections.jsonl")


def run(command):
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    return stop.value.code


def test_score_counts_checked_turns_and_resamples_games(capsys):
    assert run("score corrections.jsonl --trees turns.jsonl --json") == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    rows = {(row["trees"], row["depth"]): row for row in result["scores"]}
    assert (result["checked"], result["checked_by"]) == (10, ["a test"]) and "left out 1 of 11" in printed.err
    for name in ("judge, as shown", "turns.jsonl"):
        row = rows[name, "1"]
        assert [row[count] for count in ("found", "reference", "shared", "resampled")] == [
            10,
            15,
            10,
            "games",
        ]
        assert 2 / 3 < row["f1_low"] < row["f1"] == pytest.approx(0.8) and row["f1"] < row["f1_high"] < 1
    assert rows["offline", "2+"]["precision"] == 0.5 and rows["every move named", "2+"]["precision"] is None


def test_the_baseline_reads_the_declared_notation(capsys):
    tree, notation = Tree.from_nested(["1,3", "3,0"]), Notation("algebraic")
    write_turns(
        [Turn(BOARD, (1, 3), trace="d3 or a1?", tree=tree, checked=True, notation=notation)], "own.jsonl"
    )
    assert run("score own.jsonl --json") == 0
    rows = {(row["trees"], row["depth"]): row for row in json.loads(capsys.readouterr().out)["scores"]}
    assert rows["every move named", "1"]["f1"] == 1


def test_score_asks_a_judge_within_its_caps(capsys):
    answer = json.dumps({"trees": RIGHT.to_nested()})
    with StandIn(lambda request: answer) as server:
        command = f"score corrections.jsonl --judge stand-in --base-url {server.url} --max-tokens 500 --json"
        assert run(f"{command} --max-total-tokens 100") == 2
        assert run(f"{command} --dry-run") == 0
        estimate = json.loads(capsys.readouterr().out)["estimate"]
        assert estimate["requests"] > 0 == estimate["replayed"]
        assert run(command) == 0
    rows = [row for row in json.loads(capsys.readouterr().out)["scores"] if row["trees"] == "judge stand-in"]
    assert [(row["precision"], row["recall"]) for row in rows][:2] == [(0.75, 1), (0.5, 1)]


def test_extract_keeps_corrections_only_when_it_is_given_them(caplog, capsys):
    write_turns(TURNS[1:], "turns.jsonl")
    assert run("extract turns.jsonl --corrections corrections.jsonl --out merged.jsonl") == 0
    *kept, last = read_turns("merged.jsonl")
    assert (
        kept == CHECKED[1:]
        and last.extractor == "offline"
        and "match none here, such as 'turn 0'" in caplog.text
    )
    assert run("extract merged.jsonl --out fresh.jsonl") == 0
    assert "10 checked or corrected trees are made anew" in capsys.readouterr().err
    assert not any(turn.checked or turn.correction for turn in read_turns("fresh.jsonl"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"tree": [["1,3", ["2,4"]]]},
            "turn 'turn 0' is refused: the last move of the line '1,3 2,4' is illegal",
        ),
        ({"tree": [["centre"]]}, "turn 'turn 0' is refused: 'centre' in a tree is not a move"),
        ({"correction": {"by": " "}}, "who or what made it"),
        ({"correction": {"by": "me", "words": [{"line": ["1,3"], "spans": [[5, 500]]}]}}, "not in the trace"),
        ({"correction": {"by": "me", "words": [3]}}, "turn 'turn 0' is malformed"),
        ({"trace": "Another run."}, "no tree for any of these turns"),
    ],
)
def test_a_wrong_correction_is_refused(change, cause, tmp_path, capsys):
    (tmp_path / "bad.jsonl").write_text(json.dumps(CHECKED[0].to_record() | change))
    for command in ("fit", "view"):
        assert run(f"{command} turns.jsonl --corrections bad.jsonl") == 2
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("score turns.jsonl", "has no checked turn"),
        ("score corrections.jsonl --by nodes", "unknown unit"),
        ("view turns.jsonl --corrections both.jsonl", "two different trees for turn 'turn 1'"),
        (
            "view turns.jsonl --corrections corrections.jsonl --out corrections.jsonl --force",
            "would overwrite",
        ),
        ("view turns.jsonl --compare corrections.jsonl --out corrections.jsonl --force", "would overwrite"),
    ],
)
def test_faults_of_the_commands(command, cause, capsys):
    write_turns([CHECKED[1], TURNS[1]], "both.jsonl")
    assert run(command) == 2
    assert cause in capsys.readouterr().err and read_turns("corrections.jsonl") == CHECKED


def test_two_people_who_agree_both_keep_their_names(capsys):
    second = replace(CHECKED[1], correction=Correction("another", SHOWN, "judge"))
    write_turns([replace(CHECKED[1], checked=False), second, CHECKED[2]], "both.jsonl")
    assert run("extract turns.jsonl --corrections both.jsonl --out merged.jsonl") == 0
    merged = read_turns("merged.jsonl")[1]
    assert merged.checked and merged.correction.by == "a test; another"
    capsys.readouterr()
    assert run("score merged.jsonl --json") == 0
    assert json.loads(capsys.readouterr().out)["checked_by"] == ["a test", "another"]
