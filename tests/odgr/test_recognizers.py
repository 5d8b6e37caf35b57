"""What every recognizer must do, and the faults that are known from other implementations."""

import functools

import numpy as np
import pytest

import odgr
from odgr.domains.catalog import definitions
from odgr.recognizers.catalog import RECOGNIZERS, serving

DOMAINS = {name: odgr.make_domain(name) for name in definitions()}
CASES = [
    (env, name)
    for env in ("lava-crossing", "four-rooms", "parking", "panda-reach")
    for name in serving(DOMAINS[env])
]


@functools.cache
def learned(env, name):
    return odgr.make_recognizer(name, DOMAINS[env]).learn()


@functools.cache
def traces(env):
    """A trace for each goal of task L1."""
    return {
        goal: odgr.benchmark_traces(DOMAINS[env], goal, "planner")[0] for goal in DOMAINS[env].tasks["L1"]
    }


@pytest.mark.parametrize(("env", "name"), CASES)
def test_reordering_goals_only_reorders_probabilities(env, name):
    goals, recognizer = DOMAINS[env].tasks["L5"], learned(env, name)
    order = np.random.default_rng(0).permutation(len(goals))
    for trace in (next(iter(traces(env).values()))[:steps] for steps in (1, 5)):  # one step leaves ties
        first, second = (
            recognizer.adapt(goals).infer(trace),
            recognizer.adapt([goals[i] for i in order]).infer(trace),
        )
        assert (first.probabilities[order] == second.probabilities).all()
        assert (first.best, first.none_of_these) == (second.best, second.none_of_these)
        assert np.isclose(first.probabilities.sum(), 1) and first.goals == goals


@pytest.mark.parametrize(("env", "name"), CASES)
def test_the_answer_follows_the_trace_and_not_the_first_goal(env, name):
    recognizer = learned(env, name).adapt(list(traces(env)))
    for goal in traces(env):
        answers = [recognizer.infer(trace).best for trace in odgr.benchmark_traces(DOMAINS[env], goal)[:10]]
        assert answers.count(goal) > 5


@pytest.mark.parametrize("with_actions", [True, False])
@pytest.mark.parametrize(("env", "name"), CASES)
def test_a_stream_agrees_with_infer_on_every_prefix(env, name, with_actions):
    recognizer, trace = learned(env, name).adapt(list(traces(env))), list(traces(env).values())[1][:12]
    trace = trace if with_actions else odgr.Trace(trace.states)
    stream = recognizer.stream()
    for t in range(len(trace)):
        belief = stream.update(trace.states[t], trace.actions[t] if with_actions else None)
        assert np.allclose(belief.probabilities, recognizer.infer(trace[: t + 1]).probabilities, atol=1e-4)


@pytest.mark.parametrize("name", RECOGNIZERS)
def test_phases_recur_and_leave_no_trace(name):
    """Neither an earlier, shorter query nor another goal set changes an answer, or an open stream."""
    grid, (goals, (trace, *_)) = DOMAINS["lava-crossing"], zip(*traces("lava-crossing").items(), strict=True)
    fresh = odgr.make_recognizer(name, grid).adapt(goals).infer(trace)
    recognizer = odgr.make_recognizer(name, grid).adapt(goals)
    recognizer.infer(trace[:1])
    stream = recognizer.stream()
    assert len(recognizer.adapt(grid.tasks["L5"][2:]).infer(trace).probabilities) == 5
    for state, action in zip(trace.states, trace.actions, strict=True):
        streamed = stream.update(state, action)
    assert np.allclose(streamed.probabilities, fresh.probabilities, atol=1e-4)
    assert (recognizer.learn().adapt(goals).infer(trace).probabilities == fresh.probabilities).all()


@pytest.mark.parametrize("name", ["graql", "gc-draco", "bayes", "cost-difference"])
def test_goals_that_nobody_registered_work(name):
    grid, goals = DOMAINS["simple-crossing"], [(3, 10), (9, 2), (10, 9)]
    recognizer = odgr.make_recognizer(name, grid).adapt(goals)
    assert [
        recognizer.infer(odgr.benchmark_traces(grid, goal, "planner", noise=0)[0]).best for goal in goals
    ] == goals


def test_best_is_the_callers_own_object():
    goals = [[4, 4], np.array([7, 3]), "(3, 7)"]
    recognizer = learned("four-rooms", "bayes").adapt(goals)
    assert all(
        recognizer.infer(trace).best is goal
        for trace, goal in zip(traces("four-rooms").values(), goals, strict=True)
    )


def test_a_long_trace_is_scored_in_chunks_to_the_same_result():
    recognizer, trace = (
        learned("four-rooms", "gc-draco").adapt(list(traces("four-rooms"))),
        traces("four-rooms")[7, 3],
    )
    repeated = trace[np.tile(np.arange(len(trace)), 40)]
    assert np.allclose(recognizer.infer(repeated).probabilities, recognizer.infer(trace).probabilities)


@pytest.mark.parametrize("measure", ["wasserstein", "z-score"])
def test_draco_measures_by_hand(measure):
    arm, goals = DOMAINS["panda-reach"], DOMAINS["panda-reach"].tasks["L1"]
    trace = odgr.Trace([arm.start, arm.start + 0.01], [[0.5, -0.5, 0.0], [0.1, 0.2, -0.3]])
    distances = []
    for goal in goals:
        mean, std = odgr.train_agent(arm, [goal]).distribution(trace.states, np.array([goal, goal]))
        distances.append((np.abs(2 * trace.actions - mean) / (std if measure == "z-score" else 1)).mean())
    belief = odgr.make_recognizer("draco", arm, measure=measure, temperature=1).adapt(goals).infer(trace)
    assert np.allclose(
        belief.probabilities, np.exp(-np.array(distances)) / np.exp(-np.array(distances)).sum()
    )


def test_graql_reads_actions_alone_and_others_say_that_they_cannot():
    goals, trace = [(1, 3), (6, 5)], odgr.Trace(None, [2, 2, 1, 2])
    trials = odgr.run_benchmark("lava-crossing", "graql", tasks="L5", traces=3, observe="actions", n_jobs=1)
    assert trials["credit"].mean() > 2 / 7  # twice chance
    for name in set(RECOGNIZERS) - {"graql"}:
        with pytest.raises(odgr.UnsupportedError, match="needs states"):
            learned("lava-crossing", name).adapt(goals).infer(trace)


@pytest.mark.parametrize(
    ("states", "actions", "cause"),
    [
        ([], [], "empty"),
        (np.empty((0, 3)), None, "empty"),
        (None, None, "empty"),
        ([(3, 1, float("nan"))], [2], r"states\[0\] holds NaN"),
        ([(3, 1, 0)], [float("inf")], r"actions\[0\] holds NaN or infinity"),
        ([3, 1, 0], None, "shape"),
        ([(3, 1, 0), (4, 1)], None, "equally many"),
        ([("a", "b", "c")], None, "must be numbers"),
        ([(3, 1)], [2], "has 3 numbers"),
        ([(3, 1, 0)], [2, 2], "1 states but 2 actions"),
        ([(3, 1, 0)], [(2, 2)], "has 1 number"),
        ([(3, 1, 0)], [9], "actions 0 to 2"),
        ([(3, 1, 0)], [0.5], "actions 0 to 2"),
        ([(3, 1, 0), (0, 0, 0)], None, r"states\[1\].* in a wall"),
        ([(3, 1, 4)], None, "whole numbers"),
        ([(-1, 1, 0)], None, "whole numbers"),
        (np.broadcast_to(1.0, (1_000_001, 3)), None, "limit is 1,000,000"),
    ],
)
def test_a_bad_trace_is_named(states, actions, cause):
    with pytest.raises(odgr.InputError, match=cause):
        learned("lava-crossing", "gc-draco").adapt([(1, 3), (6, 5)]).infer(odgr.Trace(states, actions))


@pytest.mark.parametrize(
    ("goals", "priors", "cause"),
    [
        ([], None, "empty"),
        ([(1, 3), (1, 3)], None, "duplicate"),
        ([(1, 3), (0, 0)], None, "in a wall"),
        ((1, 3), None, "not a cell"),
        ("13", None, "must be a list"),
        ([(1, 3)] * 100_001, None, "limit is 100,000"),
        ([(1, 3), (6, 5)], [1], "2 goals"),
        ([(1, 3), (6, 5)], [1, -1], "not negative"),
        ([(1, 3), (6, 5)], [0, 0], "not all zero"),
    ],
)
def test_a_bad_goal_set_is_named_and_the_old_one_stays(goals, priors, cause):
    recognizer = learned("lava-crossing", "gc-draco").adapt([(4, 7), (1, 1)])
    with pytest.raises(odgr.InputError, match=cause):
        recognizer.adapt(goals, priors)
    assert recognizer.infer(odgr.Trace([(3, 1, 0)], [1])).goals == ((4, 7), (1, 1))


@pytest.mark.parametrize("name", RECOGNIZERS)
def test_infer_before_adapt(name):
    with pytest.raises(odgr.PhaseError, match="adapt"):
        odgr.make_recognizer(name, DOMAINS["lava-crossing"]).infer(odgr.Trace([(3, 1, 0)], [1]))
