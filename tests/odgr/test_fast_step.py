"""The compiled step of bayes against its equations, written plainly."""

import numpy as np
import pytest
from scipy.special import softmax

import odgr
from odgr.agents.policy import forward
from odgr.domains.base import checked, from_unit, is_discrete, to_unit

DOMAINS = ["lava-crossing", "four-rooms", "parking", "panda-reach"]
WITH_POLICY = {"parts": ["policy", "cost", "crowd"], "batches": 250}  # it ships for the ablation


def plain_milestones(domain, states, spacing):
    """The steps that are milestones, and the state of the last one before each step."""
    marks, previous = [0], [states[0]]
    for step in range(1, len(states)):
        previous.append(states[marks[-1]])
        if domain.distance(states[step], domain.achieved(previous[-1])) >= spacing:
            marks.append(step)
    return marks, np.array(previous)


def plain_leg(length, rise, now, repeat):
    excess = length + rise
    roots = [
        2 * np.sign(excess) * np.sqrt(abs(excess) / (abs(excess) + scale))
        for scale in (length + 0.1, 8 * repeat)
    ]
    return *roots, length / (length + now + repeat)


def plain_features(recognizer, states, previous, actions, vector):
    domain, aims = recognizer.domain, np.tile(vector, (len(states), 1))
    start, first = (np.tile(state, (len(states), 1)) for state in (domain.start, states[0]))
    mean, acted, repeat = (
        recognizer._policy.distribution(states, aims)[0],
        actions is not None,
        domain.action_repeat,
    )
    after = domain.step(states, actions if acted else from_unit(domain, 0 * mean))[0]
    unit = to_unit(domain, actions) if acted else 0 * mean
    miss = np.abs(unit - mean) * acted
    now, before, then, whole, at_first = (
        domain.cost(at, aims) / domain.stride for at in (states, previous, after, start, first)
    )
    covered, seen = (domain.cost(at, domain.achieved(states)) / domain.stride for at in (start, first))
    gap, moved = (domain.distance(states, domain.achieved(at)) / domain.stride for at in (previous, after))
    legs = (gap, now - before), (moved, then - now), (covered, now - whole), (seen, now - at_first)
    return np.column_stack(
        [
            *(domain.features(states, aims), np.arcsinh(8 * (states - previous) / domain.state_scale), unit),
            *(np.log1p(gap), np.arange(len(states)) > 0, np.full(len(states), acted)),
            *(mean, miss.mean(axis=1) if is_discrete(domain) else miss) * ("policy" in recognizer._parts),
            *(np.log1p(now), np.arcsinh(before - now), np.tanh((before - now) / (gap + 0.5))),
            *(np.tanh(1 - now / (whole + 1)), np.arcsinh((covered + now - whole) / repeat)),
            *(np.tanh(now - then) * acted, domain.success(domain.achieved(after), aims) * acted),
            *(column for leg in legs for column in plain_leg(*leg, now, repeat)),
        ]
    )


def plain_score(recognizer, states, actions, vector):
    weights = recognizer._weights
    spacing, decay = weights["milestones"]
    marks, previous = plain_milestones(recognizer.domain, states, spacing)
    features = plain_features(recognizer, states, previous, actions, vector)
    inputs = np.clip((features - weights["centre"]) / weights["spread"], -8, 8)
    encoded, count = np.maximum(forward(weights, "step", inputs, "relu"), 0), min(len(marks), 400)
    mean = np.sqrt(count) / 4 * encoded[marks].mean(axis=0)
    recent = np.average(encoded[marks], axis=0, weights=decay ** np.arange(len(marks))[::-1])
    return forward(weights, "trace", np.hstack([mean, recent, encoded[-1], np.log(count) / 3]), "relu")[0]


@pytest.mark.parametrize("with_actions", [True, False])
@pytest.mark.parametrize(("env", "options"), [*((env, {}) for env in DOMAINS), ("four-rooms", WITH_POLICY)])
def test_bayes_gives_what_its_equations_give(env, options, with_actions):
    domain = odgr.make_domain(env)
    goals = domain.tasks["L5"]
    recognizer, whole = (
        odgr.make_recognizer("bayes", domain, **options).adapt(goals),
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
