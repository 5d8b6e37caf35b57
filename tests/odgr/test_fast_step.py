"""The compiled step of bayes against its equations, written plainly."""

import numpy as np
import pytest
from scipy.special import softmax

import odgr
from odgr.agents.policy import forward
from odgr.domains.base import checked, is_discrete, to_unit

DOMAINS = ["lava-crossing", "four-rooms", "parking", "panda-reach"]


def plain_features(policy, states, actions, vector):
    domain, aims = policy.domain, np.tile(vector, (len(states), 1))
    previous, start = np.vstack([states[:1], states[:-1]]), np.tile(domain.start, (len(states), 1))
    acted, after = actions is not None, states if actions is None else domain.step(states, actions)[0]
    mean = policy.distribution(states, aims)[0]
    unit = to_unit(domain, actions) if acted else 0 * mean
    miss = np.abs(unit - mean) * acted
    now, before, then, whole = (
        domain.cost(at, aims) / domain.stride for at in (states, previous, after, start)
    )
    covered = domain.cost(start, domain.achieved(states)) / domain.stride
    gap = domain.distance(states, domain.achieved(previous)) / domain.stride
    return np.column_stack(
        [
            *(domain.features(states, aims), np.arcsinh(8 * (states - previous) / domain.state_scale), unit),
            *(np.log1p(gap), np.arange(len(states)) > 0, np.full(len(states), acted)),
            *(mean, miss.mean(axis=1) if is_discrete(domain) else miss),
            *(np.log1p(now), np.arcsinh(before - now), np.tanh((before - now) / (gap + 0.5))),
            *(np.tanh(1 - now / (whole + 1)), np.arcsinh((covered + now - whole) / domain.action_repeat)),
            *(np.tanh(now - then), domain.success(domain.achieved(after), aims) * acted),
        ]
    )


def plain_score(recognizer, states, actions, vector):
    weights, count = recognizer._weights, min(len(states), 400)
    features = (plain_features(recognizer._policy, states, actions, vector) - weights["centre"]) / weights[
        "spread"
    ]
    encoded = np.maximum(forward(weights, "step", np.clip(features, -8, 8), "relu"), 0)
    fading = (1 - 0.25 / recognizer.domain.action_repeat) ** np.arange(len(states))[::-1]
    means = np.sqrt(count) / 4 * encoded.mean(axis=0), np.average(encoded, axis=0, weights=fading)
    return forward(weights, "trace", np.hstack([*means, encoded[-1], np.log(count) / 3]), "relu")[0]


@pytest.mark.parametrize("with_actions", [True, False])
@pytest.mark.parametrize("env", DOMAINS)
def test_bayes_gives_what_its_equations_give(env, with_actions):
    domain = odgr.make_domain(env)
    goals = domain.tasks["L5"]
    recognizer, whole = (
        odgr.make_recognizer("bayes", domain).adapt(goals),
        odgr.benchmark_traces(domain, goals[1])[0],
    )
    for steps in (
        [0],
        np.arange(len(whole) // 3),
        np.arange(0, len(whole), 3),
        np.arange(450) * len(whole) // 900,
    ):
        trace = whole[steps] if with_actions else odgr.Trace(whole.states[steps])
        scores = [plain_score(recognizer, *checked(domain, trace), v) for v in domain.goal_vectors(goals)]
        belief = recognizer.infer(trace)
        assert np.allclose(belief.probabilities, softmax(scores), rtol=0, atol=2e-6)
        assert np.isclose(belief.none_of_these, 0.1 / (0.1 + 0.9 * np.exp(scores).mean()), rtol=0, atol=2e-6)


@pytest.mark.parametrize("env", DOMAINS)
def test_one_goal_or_one_state_serves_every_row(env):
    domain, rng = odgr.make_domain(env), np.random.default_rng(0)
    states, vectors = domain.random_states(rng, 5), domain.goal_vectors(domain.draw_goals(rng, 5))
    assert (domain.cost(states, vectors[:1]) == domain.cost(states, vectors[[0] * 5])).all()
    assert (domain.cost(states[:1], vectors) == domain.cost(states[[0] * 5], vectors)).all()
    with pytest.raises((ValueError, IndexError)):
        domain.cost(states, vectors[:2])
