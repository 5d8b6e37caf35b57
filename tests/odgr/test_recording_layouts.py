"""Known episodes, written in many layouts, read back the same or are refused with the cause."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import odgr
from odgr_llmplan.text import escape_formula

START = pd.Timestamp("2026-03-13 23:59:40")
CLOCKS = {  # a column's name, and its cell for a tick
    "frame": int,
    "time": lambda tick: round(tick / 30, 4),
    "time_ms": lambda tick: 10 * tick + tick % 3,
    "t (s)": lambda tick: tick / 10,
    "timestamp": lambda tick: (START + pd.Timedelta(seconds=tick)).isoformat(),
    "datetime": lambda tick: f"{START + pd.Timedelta(seconds=tick):%d.%m.%Y %H:%M:%S}",
    "clock": lambda tick: f"{START + pd.Timedelta(seconds=tick):%H:%M:%S}",
    None: int,
}
LABELS = [
    ["cup", "door", "café"],
    ["1.1", "1.10", "1.2"],
    ["07", "7", "007"],
    ["#3", "%high", "#ff0000"],
    ["=a", "a|b", "a, b"],
    ["1", "2", "3"],
]
NAMES = [
    ["trial_number"],
    ["episode"],
    ["subject", "trial"],
    ["participant", "block", "trial"],
    ["monkey", "trial"],
    ["mmsi"],
    ["video"],
]
STRANGE = {"monkey", "mmsi", "video"}  # names that the reader does not know
LEAKS = ["condition", "direction", "side", "goal_x", "stimulus_y", "state"]  # columns that code the goal
ORDERS = ["as recorded", "by clock", "by trial", "newest first", "shuffled"]
CONTAINERS = [
    "csv",
    "european csv",
    "jsonl",
    "npz",
    "frame",
    "excel",
    "parquet",
    "csv of trials",
    "jsonl of trials",
]
CAUSES = "goes back|comes a second time|changes|layout|decimal|pause|jumps|state's columns"


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


@dataclass
class Study:
    """Episodes as (goal, states), and the steps of all in a table."""

    episodes: list
    table: pd.DataFrame
    names: list
    clock: str | None


def draw_study(rng):
    names, clock, labels = pick(rng, NAMES), pick(rng, CLOCKS), pick(rng, LABELS)
    spell = pick(rng, [lambda n: n + 1, "p{}".format, "{:02}".format, "#{}".format])
    pace, one_goal = pick(rng, ["starts over", "runs on", "overlaps"]), rng.random() < 0.3
    episodes, rows, tick = [], [], 0
    for key in np.ndindex(*[2] * (len(names) - 1), 3):
        goal = labels[0] if one_goal else pick(rng, labels)
        states = np.cumsum(rng.normal(rng.normal(size=2), 0.2, (rng.integers(2, 9), 2)), axis=0).round(4)
        tick = {"starts over": 0, "runs on": tick + rng.integers(0, 50), "overlaps": max(0, tick - 2)}[pace]
        for x, y in states:
            ids = dict(zip(names, map(spell, key), strict=True))
            rows.append({**ids, "tick": int(tick), "x": x, "y": y, "target": goal})
            tick += 1
        episodes.append((goal, states.tolist()))
    table = pd.DataFrame(rows)
    if leak := pick(rng, [None, None, None, None, *LEAKS]):
        table[leak] = table["target"].map(labels.index)
    return Study(
        episodes, table.assign(**{clock: table["tick"].map(CLOCKS[clock])}) if clock else table, names, clock
    )


def arranged(study, order, rng):
    table = study.table
    if order == "by clock":
        table = table.sort_values("tick", kind="stable")
    elif order == "by trial":
        table = table.sort_values(study.names[-1], kind="stable")
    elif order != "as recorded":
        table = table[::-1] if order == "newest first" else table.sample(frac=1, random_state=rng)
    return table[rng.permutation(table.columns.drop("tick"))]


def saved(table, study, container, path):
    if container.endswith("of trials"):
        table = (
            table.groupby([*study.names, *table.columns.intersection(["target", *LEAKS])], sort=False)
            .agg(list)
            .reset_index()
        )
    if container == "npz":
        with path.open("wb") as file:
            np.savez(file, **{name: column.tolist() for name, column in table.items()})
    elif container == "excel":
        with path.open("wb") as file:
            table.map(escape_formula).to_excel(file, index=False, startrow=2)
    elif container == "parquet":
        table.to_parquet(path)
    elif "jsonl" in container:
        table.to_json(path, orient="records", lines=True)
    elif "csv" in container:
        table.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if "european" in container else {}))
    return table if container == "frame" else path


def draw_case(seed, path):
    """A source, options for reading it, its episodes, and whether its layout leaves nothing open."""
    rng = np.random.default_rng(seed)
    study, container, is_named = draw_study(rng), pick(rng, CONTAINERS), rng.random() < 0.5
    is_known = is_named or STRANGE.isdisjoint(study.names)
    # Without a clock nothing shows the order, and nothing parts two monkeys' trials that follow each other.
    order = pick(rng, ORDERS if study.clock and is_known else ["as recorded"])
    options = {"goal": "target"} | ({"state": "x,y", "episode": study.names} if is_named else {})
    is_known &= is_named or not {"direction", "state"} & set(study.table)
    source = saved(arranged(study, order, rng), study, container, path)
    return source, options, study.episodes, is_known and order in ("as recorded", "newest first")


def episodes_of(recordings):
    """A third column may only be a `direction` that is the same everywhere, and so gives nothing away."""
    assert np.ptp(np.vstack([each.trace.states for each in recordings])[:, 2:], axis=0).sum() == 0
    return sorted((str(each.goal), each.trace.states[:, :2].tolist()) for each in recordings)


@pytest.mark.parametrize("batch", range(4))
def test_read_back_or_refused(batch, tmp_path):
    for seed in range(60 * batch, 60 * (batch + 1)):
        source, options, episodes, is_plain = draw_case(seed, tmp_path / "study")
        try:
            assert episodes_of(odgr.read_traces(source, **options)) == sorted(episodes), seed
        except odgr.InputError as error:
            assert not is_plain, (seed, error)
            assert re.search(CAUSES, str(error)), (seed, error)


@pytest.mark.parametrize("container", ["frame", "csv", "jsonl", "npz", "seconds", "dates"])
def test_nanoseconds_since_the_epoch_keep_their_order(container, tmp_path):
    """As floats these times are all equal. The newest row stands first."""
    steps = np.arange(8)[::-1]
    source = frame = pd.DataFrame({"episode": 1, "time": START.value + 10 * steps, "x": steps})
    if container == "seconds":
        frame["time"] = [f"{time // 10**9}.{time % 10**9:09}" for time in frame["time"]]
    elif container == "dates":
        frame["time"] = pd.to_datetime(frame["time"], unit="ns")
    if container == "jsonl":
        frame.to_json(source := tmp_path / "walk.jsonl", orient="records", lines=True)
    elif container == "npz":
        np.savez(source := tmp_path / "walk.npz", **frame)
    elif container != "frame":
        frame.to_csv(source := tmp_path / "walk.csv", index=False)
    (recording,) = odgr.read_traces(source)
    assert recording.trace.states.ravel().tolist() == list(range(8))
