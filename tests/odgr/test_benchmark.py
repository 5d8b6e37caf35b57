"""The protocol, the frozen traces and the engine."""

import dataclasses
import itertools
import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import odgr
from odgr.actors.traces import ACTORS, POLICIES, draw_traces, get_actor, get_traces, observed_steps
from odgr.agents.rollout import run_episodes
from odgr.benchmark import trials as jobs
from odgr.cli.app import main
from odgr.domains.catalog import definitions
from odgr.recognizers.catalog import RECOGNIZERS, recognizer_class
from odgr.runtime.store import package_data

TIMES = ["learn_s", "adapt_s", "infer_s"]


@pytest.mark.parametrize("actor", ACTORS)
@pytest.mark.parametrize("name", definitions())
def test_frozen_traces_ship_and_run_all_the_way_to_their_goal(name, actor, tmp_path, monkeypatch):
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    domain = odgr.make_domain(name)
    for goal, traces in get_traces(domain, actor).by_goal.items():
        assert len(traces) == {"second": 10, "hesitant": 10, "waypoint": 7, "keyboard": 7}.get(actor, 30)
        last = np.array([trace.states[-1] for trace in traces])
        after, _ = domain.step(
            last, np.array([trace.actions[-1] for trace in traces]).astype(domain.action_space.dtype)
        )
        gaps = domain.distance(after, domain.goal_vectors([goal] * len(traces)))
        # The radius of success, plus the target's jitter and the recording noise.
        assert gaps.max() <= {"parking": 5.5, "panda-reach": 0.07}.get(name, 0 if "crossing" in name else 1.0)
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize("name", ["four-rooms", "obstacle-maze", "parking", "panda-reach"])
def test_the_hesitant_actor_is_slower_than_the_planner_and_stops_on_its_way(name):
    domain = odgr.make_domain(name)
    hesitant, planner = (
        [trace for traces in get_traces(domain, actor).by_goal.values() for trace in traces]
        for actor in ("hesitant", "planner")
    )
    assert np.mean([len(trace) for trace in hesitant]) > 2 * np.mean([len(trace) for trace in planner])

    def standing(traces):
        """The share of the later steps in which it hardly moves."""
        states = np.vstack([trace.states[len(trace) // 4 :] for trace in traces])
        actions = np.vstack([trace.actions[len(trace) // 4 :] for trace in traces])
        moved = domain.distance(domain.step(states, actions)[0], domain.achieved(states))
        return np.mean(moved < 0.15 * domain.stride)

    assert standing(hesitant) > 0.02 + standing(planner)


def test_the_waypoint_actor_slows_again_and_again_and_the_keyboard_is_full_on_or_off():
    maze = odgr.make_domain("obstacle-maze")
    for trace in odgr.benchmark_traces(maze, (8, 8), "waypoint"):
        slow = np.hypot(*trace.states[::10, 2:].T) < 1.5  # m/s
        assert np.count_nonzero(slow[1:] & ~slow[:-1]) >= 4
    (episode,) = run_episodes(maze, get_actor(maze, "keyboard"), [(8, 8)], np.random.default_rng(0))
    assert episode.reached and set(np.unique(episode.trace.actions)) == {-1, 0, 1}


def test_the_hesitant_actor_takes_both_ways_around_the_obstacle():
    traces = odgr.benchmark_traces(odgr.make_domain("obstacle-maze"), (8, 8), "hesitant")
    assert {bool(trace.states[len(trace) // 3, :2].sum() > 0) for trace in traces} == {True, False}


def test_the_advertised_noise_is_applied():
    arm, goal = odgr.make_domain("panda-reach"), (-0.5, -0.5, 0.1)

    def steady(states, vectors, rng):
        return 0.5 * arm.plan(states, vectors, rng)

    near = (-0.1, -0.1, 0.1)
    traces, _ = draw_traces(arm, steady, [near], 400, 1.0, np.random.default_rng(0), real=False)
    assert np.allclose(np.std([trace.actions[0] for trace in traces], axis=0), 0.2 * 0.5, rtol=0.15)
    spread = np.concatenate([trace.states for trace in traces]).std(axis=0)
    assert np.allclose(np.std([trace.states[0] for trace in traces], axis=0), 0.02 * spread, rtol=0.15)
    frozen = odgr.benchmark_traces(arm, goal)
    assert np.std([trace.states[0] for trace in frozen], axis=0).min() > 0
    assert len({trace.actions[:3].tobytes() for trace in frozen}) == 30


def test_failed_episodes_are_drawn_again_and_counted():
    grid = odgr.make_domain("lava-crossing")
    traces, failures = draw_traces(grid, grid.plan, [(1, 1)], 20, 4.0, np.random.default_rng(0), real=False)
    assert len(traces) == 20 and failures > 0


@pytest.mark.parametrize("pair", list(itertools.combinations(POLICIES, 2)))
def test_the_learned_actors_differ_in_seed_shape_and_shaping(pair):
    ours, theirs = (dataclasses.asdict(POLICIES[name]) for name in pair)
    assert POLICIES["matched"] == odgr.Training()
    assert all(ours[key] != theirs[key] for key in ("seed", "hidden", "progress", "bonus"))


def test_a_trace_cannot_hold_the_goal():
    trace = odgr.Trace([(1, 1, 0)], [2])
    fields = [field.name for field in dataclasses.fields(trace)]
    assert fields == ["states", "actions", "units", "columns", "final_state"]
    with pytest.raises((AttributeError, TypeError)):
        trace.goal = (1, 11)


@pytest.mark.parametrize("length", [1, 2, 3, 10, 90, 97])
def test_observed_steps_follow_the_protocol(length):
    for trace_type, share, steps in observed_steps(length, np.random.default_rng(length)):
        assert len(steps) == max(1, round(10 * share) * length // 10) and (np.diff(steps) > 0).all()
        assert trace_type == "non_consecutive" or steps[-1] == len(steps) - 1


def test_spot_1_is_no_answer_for_11_14_or_18():
    belief = odgr.Belief((1, 11, 14, 18), np.array([0.7, 0.1, 0.1, 0.1]))
    assert [jobs.score_belief(belief, truth)["credit"] for truth in range(4)] == [1, 0, 0, 0]


def test_inference_time_is_that_of_one_query(monkeypatch, tmp_path):
    """On a clock that only queries advance, by one second each."""
    clock, infer = [0.0], odgr.Recognizer.infer

    def slow(self, trace):
        clock[0] += 1
        return infer(self, trace)

    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    monkeypatch.setattr(odgr.Recognizer, "infer", slow)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    trials = odgr.run_benchmark("parking", "nearest-goal", tasks="L1", traces=2, n_jobs=1)
    assert odgr.metrics_table(trials)["infer_s"].item() == pytest.approx(1)


def test_a_stopped_run_resumes_and_parallel_rows_equal_serial_ones(monkeypatch, tmp_path):
    names, actors = ["gc-draco", "nearest-goal"], ["planner", "second"]
    settings = {"domains": "parking", "recognizers": names, "actors": actors, "traces": 3}
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path / "serial"))
    started, trials = [], jobs._trials

    def dying(job, actor, *rest):
        started.append((job.recognizer, actor))
        if len(started) == 2:
            raise KeyboardInterrupt
        return trials(job, actor, *rest)

    monkeypatch.setattr(jobs, "_trials", dying)
    with pytest.raises(KeyboardInterrupt):
        odgr.run_benchmark(**settings, n_jobs=1)
    serial = odgr.run_benchmark(**settings, n_jobs=1)
    cases = list(itertools.product(names, actors))
    assert started == cases[:2] + cases[1:]

    monkeypatch.setenv("ODGR_CACHE", str(tmp_path / "parallel"))
    code = f"import odgr; odgr.run_benchmark(**{settings}, n_jobs=2).to_csv({str(tmp_path / 'rows.csv')!r}, index=False)"
    subprocess.run([sys.executable, "-c", code], check=True)
    parallel = pd.read_csv(tmp_path / "rows.csv", dtype={"goal": str, "answer": str})
    pd.testing.assert_frame_equal(serial.drop(columns=TIMES), parallel.drop(columns=TIMES), check_dtype=False)


SEPARABLE = [name for name in RECOGNIZERS if recognizer_class(name)._separable]


def assert_tasks_answer_as_they_do_alone(recognizer, tasks, **settings):
    settings |= {"actors": "planner", "traces": 2, "n_jobs": 1}
    together = odgr.run_benchmark("lava-crossing", recognizer, tasks=tasks, **settings)
    alone = [odgr.run_benchmark("lava-crossing", recognizer, tasks=task, **settings) for task in tasks]
    alone = pd.concat(alone, ignore_index=True)
    pd.testing.assert_frame_equal(together.drop(columns=TIMES), alone.drop(columns=TIMES), rtol=1e-3)


@pytest.mark.parametrize("recognizer", SEPARABLE)
def test_a_task_within_another_has_the_rows_that_it_has_alone(recognizer):
    assert_tasks_answer_as_they_do_alone(recognizer, ["L1", "L3"])


def test_a_task_whose_goals_all_underflow_is_asked_by_itself():
    assert_tasks_answer_as_they_do_alone("nearest-goal", ["L5", "L1"], options={"temperature": 1e-3})


def test_a_users_subclass_is_asked_about_each_task():
    class Crowded(recognizer_class("nearest-goal")):
        def adapt(self, goals, priors=None):
            return super().adapt(goals, [len(goals)] + [1] * (len(goals) - 1))

    assert_tasks_answer_as_they_do_alone(Crowded, ["L1", "L3"])


def test_the_interval_resamples_traces_and_not_trials():
    """Using every trace in five tasks must not narrow the interval."""
    one = pd.DataFrame({"trace": range(40), "credit": [0.0, 1.0] * 20}).assign(
        env="e", recognizer="r", actor="a", trace_type="consecutive", observability=1.0, goal="g", task="L1"
    )
    five = pd.concat([one.assign(task=task) for task in "ABCDE"], ignore_index=True)
    few, many = (odgr.accuracy_table(trials).iloc[0] for trials in (one, five))
    assert (few.ci_low, few.ci_high) == pytest.approx((many.ci_low, many.ci_high))
    assert few.ci_high - few.ci_low == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(40), abs=0.04)


def test_package_data_is_within_20_mb():
    assert sum(path.stat().st_size for path in package_data().rglob("*.*")) <= 20e6


def test_train_and_render_commands(capsys, tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(["train", "--domain", "four-rooms", "--goal", "7,3", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["success"] >= 0.95
    with pytest.raises(SystemExit, match="2"):
        main(["render", "--domain", "four-rooms", "--goal", "5,5", "--out", str(tmp_path / "a.png")])
    assert capsys.readouterr().err == "odgr: the goal (5, 5) is in a wall\n"


def test_the_arms_independent_actor_reaches_every_goal_without_noise():
    assert get_traces(odgr.make_domain("panda-reach"), count=1, noise=0.0, seed=2).failure_rate == 0
