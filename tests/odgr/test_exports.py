"""Files in the shapes that common tools export, with made-up numbers: the right values, or options that settle them."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import llmplan
import odgr

STEPS = np.arange(12)
WALK = np.column_stack([10 + STEPS / 8, 50.25 + STEPS**2 / 64, 3 - STEPS / 16])


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def pose(*levels):
    """A pose tracker's file, in which the first three columns are the walk's."""
    columns = pd.MultiIndex.from_product([["net_v2"], *levels, ["x", "y", "likelihood"]])
    names = ["scorer", *["individuals", "bodyparts"][-len(levels) :], "coords"]
    values = np.hstack([WALK + 9 * part for part in range(len(columns) // 3)])
    return pd.DataFrame(values, columns=columns.set_names(names))


TRC = [
    ["PathFileType", 4, "(X/Y/Z)", "reach.trc"],
    ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units", "OrigDataRate", "OrigStart", "OrigFrames"],
    [50, 50, 12, 2, "mm", 50, 1, 12],
    ["Frame#", "Time", "Elbow", "", "", "Wrist"],
    ["", "", "X1", "Y1", "Z1", "X2", "Y2", "Z2"],
    [],
    *([i + 1, i / 50, *(at + 9), *at, ""] for i, at in enumerate(WALK)),
]
OPTITRACK = [
    ["Format Version", 1.23, "Take Name", "take 1", "Capture Frame Rate", 120, "Length Units", "Meters"],
    [],
    ["", "Type", *["Rigid Body"] * 8, *["Marker"] * 3],
    ["", "Name", *["Wand"] * 8, *["Unlabeled 1"] * 3],
    ["", "ID", *['"8A3F00C1B2D311EE8A3F00C1B2D311EE"'] * 8, *["1:17"] * 3],
    ["", "", *["Rotation"] * 4, *["Position"] * 3, "Mean Marker Error", *["Position"] * 3],
    ["Frame", "Time (Seconds)", *"XYZW", *"XYZ", "", *"XYZ"],
    *([i, i / 120, 0, 0, 0, 1, *at, 0.0002, *(at + 9 if i > 4 else [""] * 3)] for i, at in enumerate(WALK)),
]
VICON = [
    ["Trajectories"],
    [100],
    ["", "", "Ann:RWRA", "", "", "Ann:RELB", "", "", ""],
    ["Frame", "Sub Frame", *"XYZXYZ"],
    ["", "", *["mm"] * 6],
    *([i + 1, 0, *at, *(at + 9)] for i, at in enumerate(WALK)),
]
GEOLIFE = [
    *[["Geolife trajectory"], ["WGS 84"], ["Altitude is in Feet"], ["Reserved 3"]],
    *[[0, 2, 255, "My Track", 0, 0, 2, 8421376], [0]],
    *(
        [y, x, 0, 492 - i // 3 % 2, 39744.1 + i / 17280, "2008-10-23", f"02:53:{5 * i:02}"]
        for i, (x, y, _) in enumerate(WALK)
    ),
]
KEYS_ABOVE = [["Subject", 7, "", ""], ["Rate", 100, "", ""], ["Hand", "left", "", ""], ["t", *"xyz"]]
MERGED = [["", "Hand", "", "Eye", "", ""], ["Time", *"XYXY", "Target"]]
EXPORTS = {  # the text, the state's name, and its width
    "deeplabcut": (pose(["snout", "tail"]).to_csv(), "snout", 2),
    "deeplabcut, one part": (pose(["snout"]).to_csv(), None, 2),
    "deeplabcut, two animals": (pose(["m1", "m2"], ["snout", "tail"]).to_csv(), "m1_snout_x,m1_snout_y", 2),
    "trc": (lines(TRC, "\t"), "wrist", 3),
    "optitrack": (lines(OPTITRACK), "*Wand*Position*", 3),
    "vicon": (lines(VICON), "Ann:RWRA", 3),
    "geolife": (lines(GEOLIFE), "2,1", 2),
    "keys above": (lines(KEYS_ABOVE + [[i, *at] for i, at in enumerate(WALK)]), None, 3),
    "merged cells": (
        lines(MERGED + [[i, *at[:2], 1, 2, "cup"] for i, at in enumerate(WALK)], ";"),
        "hand",
        2,
    ),
    "savetxt": ("# a walk of 12 steps\n# x y z\n" + lines(WALK, "  "), None, 3),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_headers_and_preambles(name, tmp_path):
    text, state, width = EXPORTS[name]
    (path := tmp_path / "export.txt").write_text(text)
    (recording,) = odgr.read_traces(path, state=state)
    assert recording.trace.states.tolist() == WALK[:, :width].tolist()


def pasted(source, choice=0, **options):
    """The recordings, after pasting an option from each refusal."""
    for _ in range(3):
        try:
            return odgr.read_traces(source, **options)
        except odgr.InputError as error:
            assert "The columns are" in str(error)
            advice = [part for part in re.split(r"If not,| or ", str(error)) if "(--" in part][choice]
            options |= {
                role: json.loads(names) for role, names in re.findall(r'(\w+)=("[^"]*"|\[\])', advice)
            }
    pytest.fail(f"{options} do not settle it")


ONE, OTHER = (pd.DataFrame(walk[:, :2], columns=["x", "y"]) for walk in (WALK, WALK[::-1] + 9))
BOTH, WHO = pd.concat([ONE, OTHER], ignore_index=True), np.repeat([1, 2], 12)
TIMES = pd.Timestamp("2026-03-01") + pd.to_timedelta(np.r_[2 * STEPS, 2 * STEPS + 1], "min")
VESSELS = BOTH.set_axis(["LON", "LAT"], axis=1).assign(MMSI=WHO + 10**8, BaseDateTime=TIMES, Heading=511)
TWO_WALKS = {
    "a blank line": ONE.to_csv(index=False) + "\n" + OTHER.to_csv(index=False, header=False),
    "an empty row": ONE.to_csv(index=False) + ",\n" + OTHER.to_csv(index=False, header=False),
    "a comment": ONE.to_csv(index=False) + "# next\n" + OTHER.to_csv(index=False, header=False),
    "the header again": ONE.assign(trial=1).to_csv(index=False) + OTHER.assign(trial=1).to_csv(index=False),
    "a jump": BOTH.to_csv(index=False),
    "a pause": BOTH.assign(time=np.r_[STEPS, STEPS + 900]).to_csv(index=False),
    "an index that starts again": pd.concat([ONE, OTHER]).to_csv(),
    "a file's name": BOTH.assign(video=[f"{who}.mp4" for who in WHO]).to_csv(index=False),
    "a condition": BOTH.assign(condition=WHO).to_csv(index=False),
    "stimuli of one subject": BOTH.assign(subject=3, stimulus=WHO).to_csv(index=False),
    "vessels": VESSELS.sort_values("BaseDateTime").to_csv(index=False),
}


@pytest.mark.parametrize("name", TWO_WALKS)
def test_what_could_part_episodes_is_asked_about(name, tmp_path):
    (path := tmp_path / "walks.csv").write_text(TWO_WALKS[name])
    with pytest.raises(odgr.InputError, match="--episode"):
        odgr.read_traces(path)
    assert [each.trace.states.tolist() for each in pasted(path)] == [
        ONE.values.tolist(),
        OTHER.values.tolist(),
    ]


@pytest.mark.parametrize("name", ["a blank line", "a jump", "a pause", "a condition", "a file's name"])
def test_the_other_option_reads_on(name, tmp_path):
    (path := tmp_path / "walks.csv").write_text(TWO_WALKS[name])
    assert [len(each.trace) for each in pasted(path, choice=-1)] == [24]


def test_a_column_that_codes_the_goal_is_no_part_of_the_state():
    frame = pd.concat([ONE.assign(trial=n, condition=n % 2, direction=n % 2) for n in range(4)])
    assert odgr.read_traces(frame.drop(columns="direction"))[0].trace.columns == ("x", "y")
    with pytest.raises(odgr.InputError, match="direction never changes"):
        odgr.read_traces(frame)
    with pytest.raises(odgr.InputError, match="name the state's columns"):
        odgr.read_traces(frame.rename(columns={"x": "a", "y": "b", "direction": "c"}))


def test_records_that_are_no_steps(tmp_path):
    scenes = [{"scene": {"id": 0, "p": 1, "tag": [2, []]}}]
    tracks = [{"track": {"f": 10 * i, "p": p, "x": i / 2, "y": p}} for i in range(4) for p in (1, 2)]
    (path := tmp_path / "walks.ndjson").write_text("\n".join(map(json.dumps, scenes + tracks + scenes)))
    assert [len(each.trace) for each in odgr.read_traces(path, episode="track.p", time="f")] == [4, 4]
    trials = {
        "trials.thisN": [None, 0, 1],
        "mouse.x": [None, [0, 0.1], [0]],
        "mouse.y": [None, [0, 0.2], [0.5]],
    }
    pd.DataFrame(trials).assign(participant="007", frameRate=59.9).to_csv(
        path := tmp_path / "psy.csv", index=False
    )
    first, second = odgr.read_traces(path)
    assert (first.trace.states.tolist(), second.episode) == ([[0, 0], [0.1, 0.2]], 1)


def test_a_mouse_trackers_trials_keep_their_full_names():
    lists = {
        "timestamps_get_response": "[0, 10]",
        "xpos_get_response": "[0.0, 1]",
        "ypos_get_response": "[5, 6]",
    }
    frame = pd.DataFrame({"subject_nr": [1, 1, 2, 2], "count_trial": [7, 8, 7, 8], **lists})
    assert [each.episode for each in odgr.read_traces(frame)] == [(1, 7), (1, 8), (2, 7), (2, 8)]
    for options in ({}, {"episode": "subject_nr"}):
        found = odgr.read_traces(frame.drop(columns="count_trial"), **options)
        assert [each.episode for each in found] == [(1, 0), (1, 1), (2, 0), (2, 1)]
    wide = pd.DataFrame([[0, 1, 2, 3, 5, 6, 7, 8]], columns=[f"{a}_{n}" for a in "XY" for n in range(1, 5)])
    assert pasted(wide, choice=1, state="X,Y")[0].trace.states.tolist() == [[0, 5], [1, 6], [2, 7], [3, 8]]


def test_a_workbook_with_notes_and_a_sheet_for_each_person(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        pd.DataFrame([["People", 2], ["Rate", 50]]).to_excel(
            book, sheet_name="Notes", header=False, index=False
        )
        for name, walk in {"ann": ONE, "bo": OTHER}.items():
            walk.assign(trial=1, goal="07").to_excel(
                book, sheet_name=name, index=False, startrow=2, startcol=1
            )
    ann, bo = odgr.read_traces(path)
    assert (ann.episode, bo.episode, bo.goal) == (("ann", 1), ("bo", 1), "07")
    assert bo.trace.states.tolist() == OTHER.values.tolist()


def test_parquet_with_vectors(tmp_path):
    frame = pd.DataFrame({"observation.state": list(WALK), "episode_index": STEPS // 6, "task_index": 0})
    frame.to_parquet(path := tmp_path / "robot.parquet")
    assert odgr.read_traces(path)[1].trace.states.tolist() == WALK[6:].tolist()


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_turns_too_and_a_damaged_file(suffix, tmp_path):
    turns = pd.DataFrame({"fen": ["9/9/9/9", "9/4W4/9/9"], "move": ["1,4", "2,4"], "trace": ["a,\nb", "c"]})
    (turns.to_excel if suffix == ".xlsx" else turns.to_parquet)(path := tmp_path / f"turns{suffix}")
    assert [(turn.move, turn.trace) for turn in llmplan.read_turns(path)] == [
        ((1, 4), "a,\nb"),
        ((2, 4), "c"),
    ]
    path.write_bytes(path.read_bytes()[:-40])
    for read in (llmplan.read_turns, odgr.read_traces):
        with pytest.raises(odgr.InputError, match="is not a readable"):
            read(path)


def test_a_faulty_sheet_is_not_passed_over(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        ONE.to_excel(book, sheet_name="ann")
        OTHER.rename(index={11: "Total"}).to_excel(book, sheet_name="bo")
    with pytest.raises(odgr.InputError, match="sheet bo, line 13: 'Total'"):
        odgr.read_traces(path)
