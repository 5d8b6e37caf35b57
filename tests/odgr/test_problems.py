"""TOML problems: read as people save them, refused with a line, and run as the engine runs a task."""

import contextlib
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import odgr
from odgr.benchmark.problem_file import MAX_BYTES, read_problem
from odgr.benchmark.problems import play, run_problem
from odgr.cli.app import main

FILE = Path(__file__).parent / "fixtures" / "problem_v1.toml"
TEXT = FILE.read_text("utf-8")


def content(path):
    problem = read_problem(path)
    sets = [
        (each.name, each.domain.name, each.goals, each.priors, each.batches) for each in problem.goal_sets
    ]
    return sets, problem.recognizers, problem.options


def test_format_1_runs_with_its_priors_and_a_new_cycle_for_a_new_domain():
    trials = run_problem(FILE)
    assert trials.groupby(["env", "task"], sort=False).size().to_dict() == {
        ("parking", "früh"): 24,
        ("lava-crossing", "late"): 3,
    }
    assert set(trials.loc[trials["task"] == "late", "answer"]) == {"(6, 5)"}
    assert [phase.name for phase in play(read_problem(FILE), "nearest-goal")] == [
        "learn",
        "adapt",
        "infer",
    ] * 2


def test_a_tasks_goals_give_the_engines_rows(tmp_path):
    (path := tmp_path / "one.toml").write_text(
        'domain = "parking"\n[goal_set]\nname = "L1"\ngoals = [1, 11, 21]\nqueries.traces = 3'
    )
    theirs = odgr.run_benchmark("parking", "gc-draco", tasks="L1", traces=3)
    theirs = theirs.drop(columns=["learn_s", "adapt_s", "infer_s"])
    pd.testing.assert_frame_equal(run_problem(path, "gc-draco")[theirs.columns], theirs, check_dtype=False)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace('"parking"', "\u201cParking\u201d").replace(" = 2", "\u00a0= 2").encode(),
        TEXT.replace("goal_set", "Goal-Set")
        .replace("goals =", "GOALS =")
        .replace("planner", "Planner")
        .encode(),
        TEXT.replace("[1, 11, 21]", '["1", "11", 21.0]').replace("[6, 5]", '"(6, 5)"').encode(),
    ],
    ids=["bom", "utf-16", "cp1252", "crlf", "cr", "word-processor", "case", "goals-as-text"],
)
def test_as_people_save_it(saved, tmp_path):
    (path := tmp_path / "saved.toml").write_bytes(saved)
    assert content(path) == content(FILE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "line 1: this odgr reads format = 1"),
        ('"parking"', '"parkin"', "line 2: .*Did you mean 'parking'"),
        ("temperature", "temp", "line 5: .*no option temp"),
        ("2.5", "2,5", "line 6.*decimal point"),
        ("[1, 11, 21]", "[1, 11, 1]", "line 10: duplicate goal"),
        ("goals = [1, 11, 21]", "", "line 8: goals is missing"),
        ("traces = 2", "trace = 2", "line 13: .*Did you mean 'traces'"),
        ("traces = 2", "traces = true", "line 13: traces"),
        ("[0.4, 1.0]", "[40, 100]", "line 14: observability.*less than or equal to 1"),
        ("[0.4, 1.0]", "[0,4]", "line 14: observability.*greater than 0"),
        ('"late"', '"früh"', "line 17: two goal sets"),
        ("[0, 1]", "[1]", "line 20: priors must be 2 weights"),
        ("[0, 1]", "[nan, 1]", "line 20: priors"),
        ("goals = [[1, 3]]", "goals = [[4, 7]]", "line 24: .*not in the goal set"),
        ('"planner"', '"planer"', "line 23: .*Did you mean 'planner'"),
    ],
)
def test_a_fault_names_file_line_and_cause(old, new, message, tmp_path):
    (path := tmp_path / "bad.toml").write_text(TEXT.replace(old, new), "utf-8")
    with pytest.raises(odgr.InputError, match=f"bad.toml.*{message}"):
        read_problem(path)


VALUES = [
    "[]",
    "{}",
    "-1",
    "1e400",
    "true",
    '""',
    "[[[]]]",
    "2020-01-01",
    "{a = 1}",
    '["x"]',
    "[{}]",
    "[" * 2000,
]


@given(st.sampled_from([line for line in TEXT.splitlines() if "=" in line]), st.sampled_from(VALUES))
def test_any_value_is_read_or_refused(tmp_path_factory, line, value):
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_text(TEXT.replace(line, f"{line.split('=')[0]}= {value}"), "utf-8")
    with contextlib.suppress(odgr.InputError):
        assert all(each.goals for each in read_problem(path).goal_sets)


def test_a_huge_file_is_refused(tmp_path):
    (path := tmp_path / "huge.toml").write_bytes(b"#" * (MAX_BYTES + 1))
    with pytest.raises(odgr.InputError, match="past the limit"):
        read_problem(path)


def test_the_command(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["run", "--problem", str(FILE), "--json"])
    assert stop.value.code == 0
    assert [(row["task"], row["n"]) for row in json.loads(capsys.readouterr().out)] == [
        ("früh", 24),
        ("late", 3),
    ]
    with pytest.raises(SystemExit) as stop:
        main(["run", "--problem", str(FILE), "--task", "L1"])
    assert stop.value.code == 2 and "--task does not go with --problem" in capsys.readouterr().err


def test_a_stopped_problem_resumes_without_asking_again(tmp_path, monkeypatch):
    sets = "".join(f"[[goal_set]]\ngoals = [1, {spot}]\nqueries.traces = 1\n" for spot in (11, 21, 8))
    (path := tmp_path / "three.toml").write_text(f'domain = "parking"\n{sets}')
    infer, asked, last = odgr.Recognizer.infer, [], [20]

    def counted(self, trace):
        if len(asked) == last[0]:
            raise KeyboardInterrupt
        asked.append(trace)
        return infer(self, trace)

    monkeypatch.setattr(odgr.Recognizer, "infer", counted)
    with pytest.raises(KeyboardInterrupt):  # in the second set of 14 distinct queries
        run_problem(path, "nearest-goal")
    last[0] = None
    resumed = run_problem(path, "nearest-goal")
    assert len(asked) == 20 + 28 and run_problem(path, "nearest-goal").equals(resumed) and len(asked) == 48
    whole = pd.concat(phase.trials for phase in play(read_problem(path), "nearest-goal"))
    assert (
        resumed[["task", "answer", "p_true"]].to_numpy().tolist()
        == whole[["task", "answer", "p_true"]].to_numpy().tolist()
    )
    path.write_text(path.read_text().replace("[1, 8]", "[1, 14]"))
    assert set(run_problem(path, "nearest-goal")["goal"]) == {"1", "11", "21", "14"}
