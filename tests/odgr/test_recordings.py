"""Trace files as people save them: the right values, or one message with the cause."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import odgr
from odgr import Recording, read_traces, write_traces
from odgr.recordings import files

CLEAN = "episode,step,x,y,action,goal\n1,0,0.5,-1.25,2,café\n1,1,1200.5,3,1,café\n2,0,4,5.5,0,door\n"
EXPECTED = [(1, "café", [[0.5, -1.25], [1200.5, 3]], [2, 1]), (2, "door", [[4, 5.5]], [0])]
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
STEPS = pd.DataFrame(
    [(name, goal, *step) for name, goal, *parts in EXPECTED for step in zip(*parts, strict=True)],
    columns=["episode", "goal", "state", "action"],
)


def values(recordings):
    parts = [(each.trace.states, each.trace.actions) for each in recordings]
    return [
        (each.episode, each.goal, *(None if part is None else part.tolist() for part in both))
        for each, both in zip(recordings, parts, strict=True)
    ]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "walks.txt"

    def read(content, **options):
        if isinstance(content, dict):
            with path.open("wb") as file:
                np.savez(file, **content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return values(read_traces(path, **options))

    return read


SAME = {
    "clean": CLEAN,
    "excel": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": "sep=;\n" + EUROPEAN,
    "thousands": EUROPEAN.replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "spaces": CLEAN.replace(",", "   "),
    "typeset": CLEAN.replace("-", "\u2212").replace("door", " door\xa0"),
    "title": "Walks, 2 people\nRate,100,,,,\n\n" + CLEAN + "\nExported by the tracker\n",
    "units": "\n".join(["Episode,Step,X (mm),Y [mm],ACTION,Goal", ",,mm,mm,,", *ROWS]),
    "no units": "\n".join([HEADER, "-,-,-,-,-,", *ROWS]),
    "descriptions": "\n".join([HEADER, "number,count,sideways,forward,key,place", *ROWS]),
    "notes with marks": "\n".join([HEADER + ",note", *(f"{row},see; 2" for row in ROWS)]),
    "comments": "\n".join(["# a note", "# " + HEADER, ROWS[0], "# 2 more", ",,,,,", *ROWS[1:]]),
    "joined files": "\n".join([HEADER, *ROWS[:2], HEADER, ROWS[2]]),
    "sorted rows": "\n".join([HEADER, ROWS[1], ROWS[2], ROWS[0]]),
    "merged cells": CLEAN.replace("1,1,1200.5,3,1,café", ",1,1200.5,3,1,"),
    "last state": CLEAN + "2,1,9,9,,door\n",
    "index and order": "\n".join(
        [",y,x,episode,action,goal", "0,-1.25,0.5,1.0,2,café", "1,3,1200.5,1.0,1,café", "2,5.5,4,2.0,0,door"]
    ),
    "vectors in cells": STEPS.to_csv(),
    "arrays in cells": STEPS.assign(state=STEPS["state"].map(np.array)).to_csv(index=False),
    "json lines": STEPS.to_json(orient="records", lines=True),
    "json on one line": STEPS.to_json(orient="records", lines=True).replace("\n", ""),
    "json not indented": "\n".join(json.dumps(row, indent=0) for row in STEPS.to_dict("records")),
    "json list": STEPS.to_json(orient="records", indent=2),
    "json episodes": json.dumps(
        {"episodes": [dict(zip(["episode", "goal", "states", "actions"], e, strict=True)) for e in EXPECTED]}
    ),
    "npz steps": {name: np.array(STEPS[name].tolist()) for name in STEPS},
    "npz lengths": {
        "observations": STEPS["state"].tolist(),
        "actions": [[2], [1], [0]],
        "episode_ends": [2, 3],
        "episodes": [1, 2],
        "goals": np.array(["café".encode(), b"door"]),
        "notes": np.array([{}], dtype=object),
    },
    "npz padded": {
        "states": [EXPECTED[0][2], [[4, 5.5], [np.nan, np.nan]]],
        "actions": [[2, 1], [0, -1]],
        "episode": [1, 2],
        "goal": ["café", "door"],
    },
}


@pytest.mark.parametrize("name", SAME)
def test_saved_in_many_ways(read, name):
    assert read(SAME[name]) == EXPECTED


REFUSED = {
    "line 3: x is blank": CLEAN.replace("1200.5", ""),
    "line 3: x is 'far', which is not a number": CLEAN.replace("1200.5", "far"),
    "line 3: x is '1_200'": CLEAN.replace("1200.5", "1_200"),
    "line 2: action is blank": CLEAN.replace(",2,café", ",,café"),
    "line 2: y is .1.25., which may be negative": CLEAN.replace("-1.25", "(1.25)"),
    "line 3: 7 cells": CLEAN.replace("1200.5", "1200,5"),
    "line 2: 3 cells, but the table has 2": '"x" "y"\n"1" 0.5 2\n"2" 1.5 3\n',
    "differ only in case or by a #": CLEAN.replace("1,1,1200", "#1,1,1200"),
    "line 4: 3 cells": CLEAN[:-12],
    "line 3: the goal changes": CLEAN.replace("1,café", "1,desk"),
    "line 5: step goes back": CLEAN + ROWS[0],
    "line 8: an episode's name comes a second time": "episode,x\n" + "1,0\n" * 3 + "2,0\n" * 3 + "1,0\n" * 3,
    "in '1.234' the mark may be": "x;y\n1.234;5\n",
    "line 2: x is '1,234', in which the mark": "x\ty\n1,234\t5\n",
    "y is '2.5', in which the mark": "x;y\n1,5;2.5\n",
    "a quote is never closed": CLEAN.replace("2,café", '2,"café'),
    "two columns named 'x'": CLEAN.replace("x,y", "x,x"),
    "name the state's columns": "1,0.5,2\n1,0.7,3\n",
    "has no rows of numbers": HEADER,
    "is not text": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "line 5: 'Total' looks like a row of totals": CLEAN + "Total,1,1205,7.25,3,\n",
    "line 4: episode is #REF!": CLEAN.replace("2,0,4", "#REF!,0,4"),
    "as Windows-1252 it has the word": CLEAN.replace("café", "дверь").encode("cp1251"),
    "line 2: the JSON is broken": '{"state": [1]}\n{"state": [1',
    "line 1: .*'x' is given twice": '{"x": 1, "x": 2}',
    "line 2: y is blank": '{"x": 1, "y": 2}\n{"x": 2}',
    "the trace is empty": '{"states": [[1], [2]]}\n{"states": []}',
    "3 states but 1 actions": '{"states": [[1], [2], [3]], "actions": [0]}',
    "states is pickled": {"states": np.array([[1], [1, 2]], dtype=object)},
    "complex128 values": {"states": np.ones((4, 2), complex)},
    "add up to 3, but there are 4": {"states": np.ones((4, 2)), "lengths": [1, 2]},
    "goal has shape": {"states": np.ones((4, 2)), "episode": [1, 1, 2, 2], "goal": [7, 8, 9]},
    "name the arrays of the state": {"states_0": np.ones((4, 2)), "states_1": np.ones((4, 2))},
    "1,000,002 steps; the limit": {"states": np.ones((1_000_002, 1), "i1")},
    "not a readable NPZ": b"PK\x03\x04 cut off",
    "upgrade odgr": '{"format": "odgr-traces", "version": 2}',
    "has 0 episodes, but its first line says 2": '{"format": "odgr-traces", "version": 1, "episodes": 2}',
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused_with_the_cause(read, message):
    with pytest.raises(odgr.InputError, match=rf"walks\.txt.*{message}"):
        read(REFUSED[message])


def test_one_column_under_a_title(read):
    assert read("My study, day 2\n\nx\n1.5\n2.5\n") == [(0, None, [[1.5], [2.5]], None)]


def test_a_named_encoding(read):
    assert read(CLEAN.replace("café", "дверь").encode("cp1251"), encoding="cp1251")[0][1] == "дверь"


def test_named_columns(read):
    text = "who,trial,hand_y,hand_x,aim_x,aim_y\nann,1,2,1,7,3\nbo,1,4,3,4,4\n"
    assert read(text, episode="who,trial", state="hand", goal="aim_*") == [
        (("ann", 1), (7, 3), [[1, 2]], None),
        (("bo", 1), (4, 4), [[3, 4]], None),
    ]
    assert read("7,0.5,2\n7,1,3\n", episode="1", state=["3", "2"]) == [(7, None, [[2, 0.5], [3, 1]], None)]
    assert read("x;y\n1,234;5\n", decimal=",")[0][2] == [[1.234, 5]]
    assert read(CLEAN, action=[], goal=[])[1] == (2, None, [[4, 5.5]], None)
    assert read(CLEAN, state=[])[1] == (2, "door", None, [0])
    with pytest.raises(odgr.InputError, match="gives the goal away"):
        read(text, state="*_x", goal="aim")


def test_episodes_without_names(read):
    assert [each[2] for each in read("x,done\n1,False\n2,True\n3,False\n")] == [[[1], [2]], [[3]]]
    assert [each[2] for each in read("ep,x\na,1\nb,5\na,2\nb,6\n")] == [[[1], [2]], [[5], [6]]]
    one = {"states": np.eye(3)[:, :2], "actions": [0, 1], "goal": [7, 3]}
    assert read(one) == [(0, (7, 3), [[1, 0], [0, 1]], [0, 1])]


def test_too_many_rows_are_refused_before_parsing(read, monkeypatch):
    monkeypatch.setattr(files, "read_delimited", None)
    with pytest.raises(odgr.InputError, match="limit of 5,000,000 rows"):
        read(b"x\n" + b"1\n" * 5_001_000)


numbers = st.floats(allow_nan=False, allow_infinity=False)
tables = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(numbers, min_size=width, max_size=width), min_size=1, max_size=5)
)
labels = st.recursive(
    st.text() | st.integers() | numbers, lambda inner: st.tuples(inner, inner), max_leaves=3
)


@given(tables, st.sampled_from([",.", ";,", ";.", "\t.", "\t,"]))
def test_any_numbers_survive_a_csv_file(read, rows, marks):
    frame = pd.DataFrame(rows).add_prefix("state_").assign(episode="a")
    text = frame.to_csv(sep=marks[0], decimal=marks[1], index=False)
    assert read(text, decimal=marks[1]) == [("a", None, rows, None)]


@given(
    st.sampled_from(sorted(SAME)),
    st.integers(0, 400),
    st.integers(0, 9),
    st.text('\n",;.-1e[]{}: #', max_size=3),
)
def test_damage_gives_values_or_a_message(read, name, at, cut, added):
    text = SAME[name] if isinstance(SAME[name], str) else CLEAN
    at %= len(text)
    try:
        assert read(text[:at] + added + text[at + cut :])
    except odgr.InputError as error:
        assert "walks.txt" in str(error)


@given(tables, labels, labels)
def test_our_own_file_keeps_everything(tmp_path_factory, states, episode, goal):
    path = tmp_path_factory.getbasetemp() / "own.jsonl"
    write_traces(path, [Recording(episode, odgr.Trace(states), goal), (odgr.Trace(None, states), "007")])
    assert values(read_traces(path)) == [(episode, goal, states, None), (1, "007", None, states)]


def test_version_1_still_opens():
    recordings = read_traces(Path(__file__).parent / "fixtures" / "traces-v1.jsonl")
    assert values(recordings) == EXPECTED and recordings[0].columns == ("x", "y")


def test_a_failed_save_keeps_the_old_file(tmp_path):
    write_traces(path := tmp_path / "own.jsonl", [odgr.Trace([[1]])])
    with pytest.raises(odgr.InputError, match="cannot be saved"):
        write_traces(path, [(odgr.Trace([[2]]), object())])
    assert values(read_traces(path)) == [(0, None, [[1]], None)]
