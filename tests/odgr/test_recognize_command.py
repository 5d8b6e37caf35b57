"""`odgr recognize`, as it is typed."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import odgr
from odgr.cli.app import main
from odgr.studies.simulated import PLAIN


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)

    def table(goals):
        parts = [pd.DataFrame(PLAIN.draw(goal, rng).states, columns=["east", "north"]) for goal in goals]
        return pd.concat(part.assign(take=i, aim=f"g{goals[i]}") for i, part in enumerate(parts))

    table([0, 2, 4] * 3).to_csv("shown.csv", index=False)
    table([2, 0, 1])[["north", "take", "east"]].to_csv("new.csv", index=False, sep=";", decimal=",")

    def run(arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main(["recognize", *shlex.split(arguments)])
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return err if code else out

    return run


def test_demonstrations_with_columns_in_another_order(run):
    goals = "g0=1,0; g2=-0.5,0.87; g4=-0.5,-0.87; g1=0.5,0.87"
    out = run(
        f"new.csv --demonstrations shown.csv --episode take --goal aim --goals '{goals}' --json --plot b.png"
    )
    results = json.loads(out)
    assert [result["best"] for result in results] == ["g2", "g0", "g1"]
    assert results[0]["goals"] == ["g0", "g2", "g4", "g1"] and np.isclose(sum(results[0]["probabilities"]), 1)
    assert Path("b.png").read_bytes().startswith(b"\x89PNG")


def test_a_domain_gives_what_the_library_gives(run):
    domain, goals = odgr.make_domain("four-rooms"), [(4, 4), (7, 3)]
    traces = [odgr.benchmark_traces(domain, goal)[0] for goal in goals]
    odgr.write_traces("walks.jsonl", zip(traces, goals, strict=True))
    belief = odgr.make_recognizer("gc-draco", domain).adapt(goals).infer(traces[1][: len(traces[1]) // 2])
    command = "walks.jsonl --domain four-rooms --recognizer gc-draco --prefix 0.5"
    assert json.loads(run(f"{command} --json"))[1]["probabilities"] == belief.probabilities.tolist()
    assert f"(7, 3): {belief.probabilities[1]:.3f}" in run(f"{command} --goals '4,4; 7,3'").splitlines()[1]
    assert len(json.loads(run(f"{command} --goals L1 --json"))[0]["goals"]) == len(domain.tasks["L1"])


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("new.csv", "either --demonstrations"),
        ("absent.csv --domain four-rooms --recognizer gc-draco", "there is no file absent.csv"),
        ("new.csv --demonstrations new.csv --episode take", "has no goal"),
        (
            "new.csv --episode take --domain four-rooms --recognizer nearest-goal --goals L1",
            "but a state of four-rooms has x, y, vx, vy",
        ),
        ("new.csv --demonstrations shown.csv --plot b.bmp", "unknown picture format"),
        ("new.csv --demonstrations shown.csv --prefix nan", "--prefix must be"),
    ],
)
def test_faults(run, arguments, message):
    assert message in run(arguments, code=2)


def test_a_saved_recognizer_answers_alike_and_knows_its_columns(run):
    direct = run("new.csv --demonstrations shown.csv --episode take --goal aim --json")
    run("--demonstrations shown.csv --episode take --goal aim --save hall.odgr")
    Path("shown.csv").unlink()
    assert (
        run("new.csv --load hall.odgr --episode take --json") == direct
    )  # whose columns are in another order
    assert json.loads(run("new.csv --load hall.odgr --episode take --goals 'g4; g0' --json"))[0]["goals"] == [
        "g4",
        "g0",
    ]
    assert "name the FILE" in run("--load hall.odgr", code=2)
    assert "not a readable odgr file" in run("new.csv --load new.csv", code=2)


def test_named_goals_are_explained_remembered_and_saved(run):
    rows = ["a,1,1,0,east", "a,2,1,0,east", "a,3,1,0,east", "b,1,1,1,south", "b,1,2,1,south"]
    Path("walk.csv").write_text("\n".join(["episode,x,y,direction,goal", *rows]))
    made = "--domain simple-crossing --recognizer nearest-goal --goals 'east=6,1; south=1,6'"
    first, _ = json.loads(run(f"walk.csv {made} --explain --json --plot why.png"))
    assert first["goals"] == ["east", "south"] and np.sign(first["evidence"]).tolist() == [
        [0, 0],
        [1, -1],
        [1, -1],
    ]
    assert "east: +0.40 nats; for: step 2" in run(f"walk.csv {made} --explain") and Path("why.png").exists()
    run(f"{made} --remember walk.csv --save grid.odgr")
    habitual, _ = json.loads(run("walk.csv --load grid.odgr --goals 'south; east' --json"))
    assert habitual["probabilities"][1] > first["probabilities"][0] + 0.1


def test_listed_columns_with_other_names(run):
    run("--demonstrations shown.csv --episode take --goal aim --save hall.odgr")
    call = "new.csv --load hall.odgr --episode take --json"
    expected, text = run(call), Path("new.csv").read_text()
    for y, x, listed in (("hand_y", "hand_x", "hand_y,hand_x"), ("b", "a", "a,b")):
        Path("new.csv").write_text(text.replace("north", y).replace("east", x))
        assert "--state" in run(call, code=2) and run(f"{call} --state {listed}") == expected
