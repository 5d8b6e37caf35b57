"""The memory of an actor: it helps, it is bounded, and it gives way."""

import numpy as np
import pytest

import odgr
from odgr.inference.memory import PER_GOAL

GOALS = {"left": (-1.0, 4.0), "right": (1.0, 4.0)}
PLANE = odgr.make_domain("plane", dimensions=2)


def walk(goal, swing, rng):
    """A walk that bulges by `swing` toward its goal's side, or away from it."""
    time = np.linspace(0, 1, 20)[:, None]
    path = time * GOALS[goal] + np.sin(np.pi * time) * (swing * GOALS[goal][0], 0)
    return odgr.Trace(path + rng.normal(0, 0.02, path.shape))


def watch(recognizer, swing, rounds, rng):
    for _ in range(rounds):
        for goal in GOALS:
            recognizer.remember(walk(goal, swing(), rng))
    return recognizer


def belief_in_truth(recognizer, swing, rng):
    beliefs = [(goal, recognizer.infer(walk(goal, swing(), rng)[:6])) for goal in list(GOALS) * 20]
    return np.array([belief.probabilities[belief.goals.index(goal)] for goal, belief in beliefs])


@pytest.fixture
def recognizer():
    return odgr.make_recognizer("inverse-planning", PLANE).adapt(GOALS)


def test_a_feint_is_learned_without_labels_and_unlearned_when_it_stops(recognizer):
    rng, feint, straight = np.random.default_rng(0), lambda: -0.8, lambda: 0.5
    assert belief_in_truth(recognizer, feint, rng).mean() < 0.5
    assert belief_in_truth(watch(recognizer, feint, 20, rng), feint, rng).mean() > 0.9
    assert belief_in_truth(recognizer, straight, rng).mean() < 0.5
    assert belief_in_truth(watch(recognizer, straight, 5, rng), straight, rng).mean() > 0.7
    assert len(recognizer._remembered) == 2 * PER_GOAL


def test_the_memory_of_an_erratic_actor_is_not_trusted(recognizer):
    rng = np.random.default_rng(0)
    watch(recognizer, lambda: rng.uniform(-4, 4), 20, rng)
    assert -np.log(belief_in_truth(recognizer, lambda: rng.uniform(-4, 4), rng)).mean() < np.log(2) + 0.1


def test_a_goal_without_episodes_keeps_its_probability(recognizer):
    rng, more = np.random.default_rng(0), GOALS | {"ahead": (0.0, 4.0)}
    query = walk("left", -0.8, rng)[:6]
    before = recognizer.adapt(more, [1, 2, 3]).infer(query).probabilities
    stream = recognizer.stream()
    watch(recognizer.adapt(GOALS), lambda: -0.8, 3, rng)
    after = recognizer.adapt(more, [1, 2, 3]).infer(query).probabilities
    assert after[0] > before[0] and np.isclose(after[2], before[2])
    assert np.allclose([stream.update(state) for state in query.states][-1].probabilities, before)


def test_a_label_is_believed_and_a_wrong_episode_is_not_kept(recognizer):
    rng = np.random.default_rng(0)
    for _ in range(5):
        recognizer.remember(walk("left", 0, rng), "right").remember(walk("right", 0, rng), GOALS["left"])
    assert recognizer.infer(walk("left", 0, rng)[:8]).best == "right"
    for trace, goal in [(walk("left", 0, rng), (5.0, 5.0)), (odgr.Trace([[0.0]]), "left"), ([[0, 0]], None)]:
        with pytest.raises(odgr.InputError):
            recognizer.remember(trace, goal)
    assert len(recognizer._remembered) == 10
    with pytest.raises(odgr.PhaseError):
        odgr.make_recognizer("inverse-planning", PLANE).remember(walk("left", 0, rng))
