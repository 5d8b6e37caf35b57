"""Each format reads to the same turns, however it was saved; what is wrong is named with its line."""

import csv
import gzip
import io
import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmplan import Board, InputError, Tree, Turn, read_turns, simulate_turns, write_turns
from odgr_llmplan.text import decode

FIXTURES = Path(__file__).parent / "fixtures"
TRACE = 'A café, "quoted";\n\nthen (1,3).'
ROWS = [["9/4W4/4B4/9", "1,3", TRACE], ["9/4W4/9/9", "2,4", "=short"]]
TURNS = [Turn(Board.from_fen(fen), move, trace=trace) for fen, move, trace in ROWS]
GOOD = '{"fen": "9/4W4/4B4/9", "move": "1,3"}'


def as_csv(header=("fen", "move", "trace"), rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="turns.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_turns(tmp_path / name, **options)

    return read


def test_format_1_opens_and_survives_being_written_again(tmp_path):
    first, second = turns = read_turns(FIXTURES / "turns_v1.jsonl")
    assert (first.move, first.outcome, first.simulated, first.tree.size, first.game) == (
        (1, 3),
        1,
        True,
        3,
        "g1",
    )
    assert (second.move, second.summary, second.board.to_move) == (None, True, "B")
    write_turns(turns, tmp_path / "turns.jsonl")
    assert read_turns(tmp_path / "turns.jsonl") == turns
    assert read_turns(tmp_path) == turns


@given(st.text(st.characters()), st.integers(0, 5))
def test_any_trace_survives_a_round_trip(tmp_path_factory, trace, seed):
    path = tmp_path_factory.getbasetemp() / "round-trip.jsonl"
    turns = [
        replace(simulate_turns("shallow", 3, seed)[-1], trace=trace),
        Turn(Board(), (9, -1), tree=Tree()),
    ]
    write_turns(turns, path)
    assert read_turns(path) == turns


RECORDS = [dict(zip(("fen", "move", "trace"), row, strict=True)) for row in ROWS]
SAVED = {
    "plain": as_csv(),
    "bom and crlf": as_csv().replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 with tabs": as_csv(delimiter="\t").encode("utf-16"),
    "windows-1252 with semicolons": as_csv(delimiter=";").encode("cp1252"),
    "title and blank rows": "sep=,\nFEN and move of my turns\n\n" + as_csv() + ",,\n\n",
    "other names": as_csv((" FEN ", "Final Move", "Reasoning")),
    "index and spare column": as_csv(("", "fen", "move", "trace", ""), [[7, *row, ""] for row in ROWS]),
    "moves taken for decimals": as_csv().replace('"1,3"', "1.3"),
    "escaped formula": as_csv().replace("=short", "'=short"),
    "row and column": as_csv(("fen", "row", "col", "trace"), [[f, *m.split(","), t] for f, m, t in ROWS]),
    "two files joined": as_csv(rows=ROWS[:1]) + as_csv(rows=ROWS[1:]),
    "lined up with spaces": as_csv(("fen ", " move ", " trace")).replace('3",', '3"  , '),
    "fenced": f"```csv\n{as_csv()}```\n",
    "fenced json": f"```json\n{json.dumps(RECORDS)}\n```",
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "json array": json.dumps(RECORDS, indent=2),
    "json object": json.dumps({"turns": RECORDS}),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(read, form):
    assert read(SAVED[form]) == TURNS


@pytest.mark.parametrize(
    "text", [". . . B W ", "·", "ÄÖÜ", "Is (1,3) free? It\u2019s \u201cW\u201d → ✓ │ ┼ ─"]
)
def test_utf8_is_read_as_utf8_whatever_it_looks_like(text):
    assert decode(text.encode()) == text


def test_a_long_trace_fits_in_a_cell(read):
    assert len(read(as_csv(rows=[["9/9/9/9", "1,4", "word " * 60_000]]))[0].trace) == 300_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'{GOOD}\n\n{{"fen": "9/4W\n{GOOD}', "line 3: the JSON is broken"),
        (f"{GOOD}\n{GOOD.replace('4B4', '4W4')}\n{GOOD}", "line 2: FEN .* is impossible"),
        (f"{GOOD}\n{GOOD.replace('4B4', '4B5')}\n{GOOD}", "line 2: row 2 of FEN"),
        (f'{GOOD}\n{{"fen": "WWWW5/BBB6/9/9", "move": "3,3"}}\n{GOOD}', "line 2: .* already over"),
        (f'{GOOD}\n{GOOD[:-1]}, "move": "0,0"}}\n{GOOD}', "line 2: .*'move' is given twice"),
        (f'{GOOD}\n{GOOD[:-1]}, "outcome": -1}}\n{GOOD}', "line 2: an outcome is"),
        (f'{GOOD}\n{{"fen": "9/9/9/9"}}\n{GOOD}', "line 2: the move is missing"),
        (f"{GOOD}\n7\n{GOOD}", "line 2: a turn is an object"),
        (as_csv() + "9/9/9/9,1,4,no quotes", "line 6: it has 4 fields"),
        (as_csv() + "9/9/9/9,1,4", "line 6: '1' is not a move"),
        (as_csv() + '9/9/9/9,m 1 4,"never closed\n9/9/9/9,m 1 4,x', "line 6: a quote is unclosed"),
    ],
)
def test_a_broken_record_is_named_with_its_line(read, caplog, content, message):
    with pytest.raises(InputError, match=rf"turns\.txt, {message}"):
        read(content)
    turns = read(content, skip_bad=True)
    assert len(turns) == 2 and turns.skipped == {"the record is broken": 1}
    assert message[:6] in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("fen,move\n", "holds no turn"),
        ("a,b\n1,2", "no header names a fen"),
        ("fen,move,Move\n9/9/9/9,m 1 4,m 0 0", "given twice"),
        (b"PK\x03\x04\x14\0\0\0 a spreadsheet", "is not text"),
        (f'{GOOD}\n{GOOD[:-1]}, "format": 3}}', "upgrade"),
    ],
)
def test_a_wrong_file_is_refused_even_when_skipping(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, skip_bad=True)


def test_game_logs(tmp_path):
    def turn(player, move, reasoning=None):
        generation = {"reasoning": reasoning, "output": f"Reply. <next_move>{move}</next_move>"}
        return {"type": "turn", "player": player, "generation": generation} | (
            {"extracted_move": move} if move else {}
        )

    success, failure = {"type": "move_success"}, {"type": "move_failure"}
    events = [
        turn(0, "m 1 4", "Centre."),
        success,
        turn(1, "m 1 4"),
        failure,
        turn(1, "m 2 4"),
        success,
        turn(0, None),
    ]
    players = [
        {"name": "White", "model": "gpt-5", "config": {"reasoning_effort": "high"}},
        {"name": "Black", "model": "open", "config": None},
    ]
    results = [{"type": "win", "metadata": {"winner": winner}} for winner in (1, "White")] + [
        {"type": "draw"}
    ]
    for number, result in enumerate(results):
        (folder := tmp_path / "a_vs_b" / str(number)).mkdir(parents=True)
        (folder / "game_log.json").write_text(
            json.dumps({"players": players, "events": events, "result": result}, indent=1)
        )
    turns = read_turns(tmp_path)
    assert [(t.model, t.board.fen, t.move, t.trace, t.summary, t.game) for t in turns[:2]] == [
        ("gpt-5-high", "9/9/9/9", (1, 4), "Centre.\n\nReply.", True, "a_vs_b/0"),
        ("open", "9/4W4/9/9", (2, 4), "Reply.", False, "a_vs_b/0"),
    ]
    assert [turn.outcome for turn in turns] == [0, 1, 1, 0, 0.5, 0.5]
    assert turns.skipped == {"the game refused the move": 3, "no move was given": 3}
    (tmp_path / "a_vs_b/1/game_log.json").write_text('{"players": [], "events": [{}]}')
    with pytest.raises(InputError, match=r"1.game_log\.json: it is not a game log"):
        read_turns(tmp_path)
    assert len(read_turns(tmp_path, skip_bad=True)) == 4


@pytest.mark.parametrize("outcomes", [["win", "loss", "draw"], [1, -1, 0], [1, 0, 0.5]])
@pytest.mark.parametrize("models", [["a", "b", "a", "b", "b"], [["a", "b"]] * 5])
def test_the_authors_frame_needs_an_opt_in(tmp_path, outcomes, models):
    black, white = "FEN: 9/4W4/9/9\nCurrent player: Black (B)", "FEN: 9/4W4/4B4/9\nCurrent player: White (W)"
    frame = pd.DataFrame(
        {
            "game_path": "a_vs_b/0",
            "turn_idx": range(5),
            "model_names": models,
            "board_state": [None, black, white, black, black],
            "trees": [[["1,4"]], '{"trees": [["m 2 4", [[1, 3]]]]}', None, [], [["pass"]]],
            "extracted_move": ["m 1 4", "m 2 4", "m 1 3", None, "m 0 0"],
            "move_success": [True, True, True, False, True],
            "outcome_perspective": [*outcomes, None, None],
        }
    )
    frame.to_pickle(path := tmp_path / "game_trees.pkl")
    with pytest.raises(InputError, match="allow_pickle"):
        read_turns(path)
    turns = read_turns(path, allow_pickle=True)
    assert turns == read_turns(frame)
    assert [(t.model, t.board.pieces, t.outcome) for t in turns] == [("a", 0, 1), ("b", 1, 0), ("a", 2, 0.5)]
    assert turns[1].tree.to_nested() == [["2,4", ["1,3"]]]
    assert turns.skipped == {"no move was given": 1, "the judge's tree is unreadable": 1}


@pytest.mark.parametrize("unit", [b'["1,1"],', b"\n", b"words "])
def test_the_limit_counts_what_a_file_becomes(tmp_path, monkeypatch, unit):
    (path := tmp_path / "turns.jsonl.gz").write_bytes(gzip.compress(b'{"tree": [' + unit * 10**6))
    monkeypatch.setenv("LLMPLAN_MEMORY_GIB", "0.01")
    with pytest.raises(InputError, match=r"limit of 0\.01 GiB"):
        read_turns(path)


@pytest.mark.parametrize("indent, between", [(None, ""), (0, "\n"), (2, ",\n")])
def test_records_are_read_however_they_are_spaced(tmp_path, indent, between):
    records = [json.dumps({"fen": "9/9/9/9", "move": f"1,{n}"}, indent=indent) for n in range(2)]
    (path := tmp_path / "turns.json").write_text(between.join(records))
    assert [turn.move for turn in read_turns(path)] == [(1, 0), (1, 1)]


def test_a_move_saved_as_floats(tmp_path):
    (path := tmp_path / "turns.csv").write_text("fen,row,col\n9/4W4/4B4/9,1.0,3.0\n")
    assert read_turns(path)[0].move == read_turns(pd.read_csv(path))[0].move == (1, 3)
    path.write_text("fen,row,col\n9/4W4/4B4/9,1.5,3.0\n")
    with pytest.raises(InputError, match="line 2"):
        read_turns(path)
