"""GC-AURA: a true subspace, and three ways to adapt."""

import numpy as np
import pytest

import odgr
from odgr.actors.traces import task_goals
from odgr.domains.catalog import definitions

GRID = odgr.make_domain("lava-crossing")


@pytest.mark.parametrize("name", definitions())
def test_the_subspace_leaves_task_goals_outside(name):
    domain = odgr.make_domain(name)
    subspace = odgr.make_recognizer("gc-aura", domain).subspace
    assert {goal in subspace for goal in task_goals(domain)} == {True, False}


def test_measured_success_decides_and_the_cost_is_reported():
    small = {"subspace": odgr.Region((3, 1), (7, 3)), "training": odgr.Training(steps=100_000)}
    aura = odgr.make_recognizer("gc-aura", GRID, strategy="auto", **small).adapt([(1, 1), (5, 2)])
    for done in aura.adaptations.values():
        assert (done.strategy == "few-shot") == (done.zero_shot_success < 0.95) == (done.steps > 0)
    tuned = {goal for goal, done in aura.adaptations.items() if done.strategy == "few-shot"}
    aura.adapt([(1, 1), (5, 2)])
    assert tuned and tuned == {goal for goal, done in aura.adaptations.items() if done.strategy == "recall"}
    assert not any(done.steps for done in aura.adaptations.values())


def test_the_user_chooses_by_goal():
    memory = {"(6, 5)": odgr.train_agent(GRID, [(6, 5)])}
    aura = odgr.make_recognizer("gc-aura", GRID, strategy={(4, 7): "zero-shot"}, memory=memory)
    done = aura.adapt([(4, 7), (6, 5)]).adaptations
    assert (done[4, 7].strategy, done[6, 5].strategy) == ("zero-shot", "recall")


def test_recalling_dracos_agents_is_draco():
    goals, trace = GRID.tasks["L1"], odgr.benchmark_traces(GRID, (6, 5))[0][:4]
    memory = {goal: odgr.train_agent(GRID, [goal]) for goal in goals}
    aura = odgr.make_recognizer("gc-aura", GRID, strategy="recall", memory=memory).adapt(goals)
    draco = odgr.make_recognizer("draco", GRID).adapt(goals)
    assert np.array_equal(aura.infer(trace).probabilities, draco.infer(trace).probabilities)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strategy": "fewshot"}, "Did you mean 'few-shot'"),
        ({"subspace": [(0, 0)]}, "in a wall"),
        ({"memory": {(1, 3): "agent.zip"}}, "dict from goals to policies"),
        ({"tuning_steps": 0}, "tuning_steps"),
        ({"training": odgr.Training(algorithm="sac")}, "ppo"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(odgr.OdgrError, match=cause):
        odgr.make_recognizer("gc-aura", GRID, **options)
