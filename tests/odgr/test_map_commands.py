"""Maps, graphs, open space and the benchmark for recordings, from the command line."""

import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from odgr import make_domain, make_recognizer
from odgr.cli.app import main

WALKS = [
    f"{person}{goal},{person},{sign * step},{step * 0.1 * number},{goal}"
    for number, person in enumerate("abc")
    for goal, sign in [("left", -1), ("right", 1)]
    for step in range(6)
]
FILES = {
    "hall.map": "type octile\nheight 2\nwidth 5\nmap\n..@..\n.....\n",
    "cells.csv": "y,x\n0,1\n1,1\n1,2\n",
    "edges.csv": "from,to\n1,2\n2,3\n2,4\n4,2\n",
    "nodes.csv": "node\n2\n4\n",
    "points.csv": "x,y,z\n0,0,0\n0,0,1\n",
    "walks.csv": "\n".join(["episode,person,x,y,goal", *WALKS]),
    "own_recognizer.py": "import odgr\nclass Even(odgr.SimpleRecognizer):\n def score(self, trace, goals): return [0, 0]",
}


@pytest.fixture
def odgr(tmp_path, monkeypatch, capsys):
    """Runs a command among the files, and returns its exit code and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # so that the path is restored
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(call):
        with pytest.raises(SystemExit) as stop:
            main(call.split())
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "call, best",
    [
        ("cells.csv --domain map --map hall.map --moves 4 --goals back=0,0;on=4,0", "on"),
        ("nodes.csv --domain graph --map edges.csv --directed --goals 3;4", 4),
        ("points.csv --domain plane --goals 5,0,0;0,0,5", [0, 0, 5]),
    ],
)
def test_each_domain_recognizes_and_films_a_trace(odgr, call, best):
    code, out, _ = odgr(f"recognize {call} --json --plot film.gif")
    assert code == 0 and json.loads(out)[0]["best"] == best
    with Image.open("film.gif") as film:
        assert film.n_frames > 1


def test_a_shortest_way_is_drawn(odgr):
    assert odgr("render --domain map --map hall.map --start 0,0 --goal 4,0")[0] == 0
    assert Path("trace.png").read_bytes().startswith(b"\x89PNG")


def test_the_benchmark_holds_out_a_column_and_takes_the_users_own_recognizer(odgr):
    code, out, _ = odgr(
        "benchmark walks.csv --group person --recognizer own_recognizer:Even --prefix 1 --json --trials t.csv"
    )
    accuracies = {row["recognizer"]: row["accuracy"] for row in json.loads(out)}
    assert code == 0 and accuracies == {"Even": 0.5, "extra-trees": 1, "nearest-goal": 1}
    assert pd.read_csv("t.csv").groupby("fold")["group"].agg(set).tolist() == [{"a"}, {"b"}, {"c"}]


@pytest.mark.parametrize(
    "call, message",
    [
        ("recognize cells.csv --domain map --goals 0,0", "add --map FILE"),
        ("recognize cells.csv --domain map --map hall.map --goals 2,0", "(2, 0) is in a wall"),
        (
            "recognize nodes.csv --domain graph --map edges.csv --directed --goals 1",
            "cannot be reached from 2",
        ),
        ("render --domain map --map hall.map --goal 4,0", "name one with --start"),
        ("run --domain map --map hall.map --recognizer inverse-planning", "odgr benchmark"),
        ("benchmark walks.csv --group age", "--group age"),
        ("benchmark walks.csv --by-file", "none is left to learn from"),
        ("benchmark walks.csv --recognizer absent:Thing", "cannot import"),
        ("benchmark walks.csv --prefix half", "--prefix takes shares"),
        ("benchmark points.csv", "has no goal"),
    ],
)
def test_a_fault_is_one_message(odgr, call, message):
    code, _, err = odgr(call)
    assert code == 2 and message in err.splitlines()[-1]


@pytest.mark.parametrize("name", ["steps.csv", "lists.csv", "lists.jsonl"])
def test_the_group_may_be_part_of_the_episodes_name(odgr, name):
    steps = pd.read_csv("walks.csv").drop(columns="episode")
    steps = steps.assign(trial=(steps["goal"] == "left") + 1, time=steps["x"].abs())
    steps.to_csv("steps.csv", index=False)
    lists = steps.groupby(["person", "trial", "goal"]).agg(list).reset_index()
    lists.to_csv("lists.csv", index=False)
    lists.to_json("lists.jsonl", orient="records", lines=True)
    code, _, error = odgr(
        f"benchmark {name} --group person --recognizers nearest-goal --held-out b --trials t.csv"
    )
    assert code == 0, error
    assert set(pd.read_csv("t.csv")["group"]) == {"b"}


def test_rows_and_columns_are_not_taken_for_x_and_y(odgr):
    Path("cells.csv").write_text("row,col\n0,1\n1,1\n")
    call = "recognize cells.csv --domain map --map hall.map --goals 0,0;4,0"
    code, _, error = odgr(call)
    assert code == 2 and "--state col,row" in error
    assert odgr(call + " --state col,row")[0] == 0


def test_trips_are_episodes(odgr):
    Path("trips.csv").write_text("trip,node\n1,1\n1,2\n2,2\n2,4\n")
    _, printed, _ = odgr("recognize trips.csv --domain graph --map edges.csv --goals 3;4 --json")
    assert [each["steps"] for each in json.loads(printed)] == [2, 2]


def test_saved_priors_hold_among_fewer_goals(odgr):
    recognizer = make_recognizer("inverse-planning", make_domain("plane"))
    recognizer.adapt({"a": (1, 0), "b": (0, 1), "c": (1, 1)}, priors=[1, 3, 5]).save("three.odgr")
    Path("start.csv").write_text("x,y\n0,0\n")
    _, printed, _ = odgr("recognize start.csv --load three.odgr --goals a;b --json")
    assert json.loads(printed)[0]["probabilities"] == pytest.approx([0.25, 0.75])
