"""Episodes, clocks, labels, units and shapes as labs write them: the right values, or the option that settles it."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import odgr
from odgr.cli.app import main
from odgr_llmplan.report import Report


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        """Reads rows that are parted by spaces, or a list of JSON records."""
        lines = content.split() if isinstance(content, str) else map(json.dumps, content)
        (path := tmp_path / "lab.txt").write_text("\n".join(lines))
        return odgr.read_traces(path, **options)

    return read


def paths(recordings):
    """Each episode's name, and the first column of its states."""
    return {each.episode: each.trace.states[:, 0].tolist() for each in recordings}


READ = {
    "people": ("subject,trial,x a,1,0 a,1,1 b,1,5", {("a", 1): [0, 1], ("b", 1): [5]}),
    "blocks": ("block,trial,x 1,1,0 1,2,1 2,1,2 2,2,3", {(1, 1): [0], (1, 2): [1], (2, 1): [2], (2, 2): [3]}),
    "a trial's number": ("trial_number,x 1,0 1,1 2,5", {1: [0, 1], 2: [5]}),
    "a rare overlap": ("person,x 1,0 1,1 1,2 1,3 2,8 1,4 2,9", {1: [0, 1, 2, 3, 4], 2: [8, 9]}),
    "a row's id": ("id,trial,x 1,1,0 2,1,1 3,2,5", {1: [0, 1], 2: [5]}),
    "phases": ("trial,phase,time,x 1,a,0,0 1,a,1,1 1,b,2,2 1,b,3,3", {1: [0, 1, 2, 3]}),
    "a click": ("event,time,x move,0,0 move,1,1 move,2,2 click,2,2", {0: [0, 1, 2, 2]}),
    "newest first": ("timestamp,x 2026-03-01T10:00:02,2 2026-03-01T10:00:01,1", {0: [1, 2]}),
    "summer time": ("time,x 2026-03-29T03:00+02:00,2 2026-03-29T01:59+01:00,1", {0: [1, 2]}),
    "midnight": ("time,x 23:59:59,1 00:00:01,2", {0: [1, 2]}),
    "date and time": ("date,time,x 2026-03-02,12:00:01,2 2026-03-01,12:00:02,1", {0: [1, 2]}),
    "a late row": ("trial,time,x 1,0,0 1,0.9,1 1,3.4,3 1,2.2,2 1,4.1,4 1,7,7", {1: [0, 1, 2, 3, 4, 7]}),
}


@pytest.mark.parametrize("name", READ)
def test_episodes_and_their_order(read, name):
    assert paths(read(READ[name][0])) == READ[name][1]


REFUSED = {
    "line 6: an episode's name comes a second time": "trial,time,x 1,0,0 1,1,0 2,2,0 2,3,0 1,4,0 1,5,0",
    "line 5: time goes back": "trial,time,x 1,0,0 1,1,0 1,2,0 1,0.5,9 1,1.5,9 1,2.5,9",
    "line 4: time_ms goes back": "trial,time_ms,x 1,16.2,0 1,17.3,1 1,15.1,2 1,16.9,3 1,15.5,4 1,17,5",
    "line 3: when goes back": "when,x 2026-03-01T10:00:02,2 2026-03-01T10:00:01,1",
    "line 4: frame goes back": "time,frame,x 0,0,0 1,1,0 2,0,0 3,1,0",
    "line 3: time is blank": "time,x 3,3 ,2 1,1",
    "line 2: timestamp is blank": "timestamp,x ,2 10:00:01,1",
    "the day or the month": "time,x 01/02/2026,0 02/01/2026,1",
    "done ends the episodes": "time,x,done 3,3,1 2,2,0 1,1,1 0,0,0",
    "line 4: id changes": "frame,id,x 0,1,0 1,1,1 2,2,5 3,2,6",
    "line 3: agent changes": "trial,agent,x 1,a,0 1,b,5 1,a,1 1,b,6",
    "line 3: kid changes": "time,kid,x 0,a,0 0,b,9 1,a,1 1,b,8",
    "line 4: kid changes": "trial,time,kid,x 1,0,a,0 1,1,a,1 1,900,b,9 1,901,b,8",
    "Zeit goes back": "Zeit,x 0,3 10,1 20,4 0,1 10,5 20,2",
    "may be one label or two": "trial,x,goal 1,0,1.0 2,0,1.00",
}


@pytest.mark.parametrize("message", REFUSED)
def test_no_guess_is_made(read, message):
    with pytest.raises(odgr.InputError, match=message):
        read(REFUSED[message])


def test_the_option_that_a_message_names_settles_it(read):
    text = "trial,time,kid,x 1,0,a,0 1,1,a,1 1,0,b,9 1,1,b,8"
    assert paths(read(text, episode="kid,trial")) == {("a", 1): [0, 1], ("b", 1): [9, 8]}
    assert paths(read(REFUSED["line 3: time is blank"], time=[])) == {0: [3, 2, 1]}
    assert paths(read(REFUSED["line 3: when goes back"], time="when")) == {0: [1, 2]}
    assert paths(read(REFUSED["Zeit goes back"], episode="piece")) == {0: [3, 1, 4], 1: [1, 5, 2]}
    with pytest.raises(odgr.InputError, match="--episode subject,trial"):
        read(READ["people"][0], episode="trial")


def test_walkers_without_a_header(read):
    rows = [(frame, 1) for frame in range(6)] + [(6, 2), (7, 2), (8, 2), (8, 3), (9, 2), (9, 3)]
    text = " ".join(f"{10.0 * frame},{person}.0,{frame}" for frame, person in rows)
    assert paths(read(text, episode=2, state=3)) == {1: [0, 1, 2, 3, 4, 5], 2: [6, 7, 8, 9], 3: [8, 9]}


@pytest.mark.parametrize(
    "clock", ["time_ms", "FrameNumber", "elapsed", "t_rel", "sample", "tick", "unix_time"]
)
def test_a_clock_is_no_part_of_the_state(read, clock):
    assert read(f"trial,{clock},x,y 1,0,0,0 1,10,1,1")[0].columns == ("x", "y")


def test_labels_stay_text(read):
    goals = ["1.10", 1.1, "07", 7, "#3", "%high", "#ff0000"]
    text = "target,trial,x " + " ".join(f"{goal},{trial},0" for trial, goal in enumerate(goals))
    assert [each.goal for each in read(text)] == goals


def test_a_list_for_each_joint(read):
    joints = {"shoulder": [0, 1, 2, 3], "elbow": [5, 6, 7, 8]}
    steps = [[0, 5], [1, 6], [2, 7], [3, 8]]
    named = read([{"episode": n, "age": 30, **joints} for n in range(2)], state="shoulder,elbow")
    assert [each.trace.states.tolist() for each in named] == [steps, steps]
    with pytest.raises(odgr.InputError, match="layout"):
        read([joints, joints], state="shoulder,elbow")
    assert read([joints, joints], state="shoulder,elbow", layout="episodes")[1].trace.states.tolist() == steps
    assert read([joints, joints], state="shoulder,elbow", layout="steps")[0].trace.states.shape == (2, 8)


def test_a_row_for_each_trial(read):
    text = 'trial,response,xs,ys 1,left,"[0,-1,-2]","[0,1,2]" 2,right,"[0,1,2,3]","[0,1,2,3]"'
    recordings = read(text, state="xs,ys", goal="response")
    assert paths(recordings) == {1: [0, -1, -2], 2: [0, 1, 2, 3]} and recordings[1].goal == "right"
    with pytest.raises(odgr.InputError, match="not a number"):
        read('trial,xs 1,"[0,5;1,5]"', state="xs")


def test_a_dataframe_with_an_index_of_names_and_dates():
    times = pd.to_datetime(["2026-03-02", "2026-03-01", "2026-03-03"], utc=True)
    frame = pd.DataFrame({"trial": [1, 1, 2], "time": times, "x": [1, 0, 5], "target": ["07", "07", "7.50"]})
    frame = frame.astype({"x": "Int64", "target": "category"}).set_index(["trial", "time"])
    recordings = odgr.read_traces(frame)
    assert paths(recordings) == {1: [0, 1], 2: [5]} and [each.goal for each in recordings] == ["07", "7.50"]
    with pytest.raises(odgr.InputError, match="row 1: x is blank"):
        odgr.read_traces(frame.assign(x=pd.array([1, None, 5])))


def test_other_units_are_refused_and_the_command_says_how_it_read(tmp_path, capsys):
    walks = [(goal, side * step / 9, step / 9) for goal, side in (("a", 1), ("b", -1)) for step in range(9)]
    shown = pd.DataFrame(walks, columns=["target", "x (m)", "y (m)"]).assign(trial=lambda t: t["target"])
    shown.to_csv(demos := tmp_path / "demos.csv", index=False)
    (query := tmp_path / "query.csv").write_text("t,x,y\ns,cm,cm\n1,11,11\n0,0,0\n")
    with pytest.raises(SystemExit, match="2"):
        main(["recognize", str(query), "--demonstrations", str(demos)])
    said = capsys.readouterr().err
    assert "2 episodes by trial; state x (m), y (m); time none (rows in order); goal target" in said
    assert "time t (rows sorted by it)" in said and "in cm, but the demonstrations are in m" in said
    odgr.write_traces(saved := tmp_path / "query.jsonl", odgr.read_traces(query))
    odgr.from_demonstrations((each.trace, each.goal) for each in odgr.read_traces(demos)).save(tmp_path / "r")
    with pytest.raises(odgr.InputError, match="in cm, but the demonstrations are in m"):
        odgr.load_recognizer(tmp_path / "r").infer(odgr.read_traces(saved)[0].trace[:1])


def test_the_limit_counts_what_a_file_becomes(tmp_path, monkeypatch):
    np.savez_compressed(archive := tmp_path / "zeros.npz", states=np.zeros((100, 50, 200), "i1"))
    (lines := tmp_path / "long.jsonl.gz").write_bytes(
        gzip.compress(b'{"states": [' + b"[0,0]," * 10**5 + b"[0,0]]}")
    )
    monkeypatch.setenv("ODGR_MEMORY_GIB", "0.01")
    for path in (archive, lines):
        with pytest.raises(odgr.InputError, match=r"past the limit of 0\.01 GiB"):
            odgr.read_traces(path)
    monkeypatch.delenv("ODGR_MEMORY_GIB")
    assert len(odgr.read_traces(archive)) == 100


def test_a_report_keeps_labels_as_text(tmp_path):
    goals = ["=1+1", "a|b", "@home", "-x", "'=quoted", "two\nlines", "<b>"]
    table = pd.DataFrame({"trial": range(len(goals)), "x": -0.5, "goal": goals})
    Report("odgr", tmp_path, "labels").table("labels", table, "Labels.")
    written = next(tmp_path.rglob("labels.csv"))
    assert not any(cell.startswith(("=", "@", "-")) for cell in pd.read_csv(written)["goal"])
    assert [each.goal for each in odgr.read_traces(written)] == goals
    rows = written.with_suffix(".md").read_text().splitlines()[2:]
    assert [row.replace("\\|", "").count("|") for row in rows] == [4] * (len(goals) + 2)
