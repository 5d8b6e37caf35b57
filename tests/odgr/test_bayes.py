"""What `bayes` promises beyond the other recognizers."""

import numpy as np
import pytest

import odgr
from odgr.actors import traces
from odgr.benchmark.online import fickle_trace, follow
from odgr.runtime.store import ledger

MAZE, ARM = odgr.make_domain("four-rooms"), odgr.make_domain("panda-reach")


def test_new_goals_need_no_training_and_a_goals_score_ignores_the_others():
    recognizer, trace = (
        odgr.make_recognizer("bayes", ARM).learn(),
        odgr.benchmark_traces(ARM, (0.2, 0.2, 0.1))[0][:3],
    )
    goals = ARM.draw_goals(np.random.default_rng(0), 5000)
    with ledger() as loaded:
        many, few = (recognizer.adapt(chosen).infer(trace).probabilities for chosen in (goals, goals[:5]))
    assert not any(name.startswith(("agents", "networks")) for name in loaded)
    assert np.allclose(many[:5] / many[:5].sum(), few, atol=1e-4)


def test_priors_multiply_the_evidence():
    goals, trace = MAZE.tasks["L1"], odgr.benchmark_traces(MAZE, (7, 3))[0][:8]
    recognizer = odgr.make_recognizer("bayes", MAZE)
    even, weighted = (
        recognizer.adapt(goals, priors).infer(trace).probabilities for priors in (None, [3, 0, 1])
    )
    assert np.allclose(weighted, even * [3, 0, 1] / (even @ [3, 0, 1]))


def test_the_prior_of_an_unlisted_goal_scales_its_odds():
    trace = odgr.benchmark_traces(MAZE, (7, 3))[0][:20]
    low, high = (
        odgr.make_recognizer("bayes", MAZE, unlisted=prior).adapt(MAZE.tasks["L1"]).infer(trace).none_of_these
        for prior in (0.1, 0.5)
    )
    assert high / (1 - high) == pytest.approx(9 * low / (1 - low))


def test_it_follows_a_change_of_goal():
    goals = [(9, 1), (1, 9), (8, 8)]
    trace, turn = fickle_trace(MAZE, MAZE.plan, (9, 1), (1, 9), np.random.default_rng(0))
    history = follow(odgr.make_recognizer("bayes", MAZE).adapt(goals), trace)
    assert history[turn - 1, 1] < 0.2 and history[-len(trace) // 4 :, 1].min() > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_dwelling_on_states_changes_no_answer(seed):
    rng, goals = np.random.default_rng(seed), MAZE.tasks["L5"]
    trace = odgr.benchmark_traces(MAZE, goals[seed])[0][: rng.integers(5, 60)]
    # The last step stays single: a pause after a milestone is seen, as standing still.
    repeats = np.append(rng.integers(1, 200, len(trace) - 1), 1)
    recognizer = odgr.make_recognizer("bayes", MAZE).adapt(goals)
    brisk, slow = (recognizer.infer(each) for each in (trace, trace[np.arange(len(trace)).repeat(repeats)]))
    assert np.allclose(brisk.probabilities, slow.probabilities, rtol=0, atol=1e-9)


def test_a_slow_driver_is_read_from_states_alone():
    def dawdle(states, vectors, rng):
        """Brakes above 1.2 m/s, and else steers as the planner would from rest."""
        fast = np.hypot(*states[:, 2:].T)[:, None] > 1.2
        return np.clip(
            np.where(fast, 0, MAZE.plan(states * (1, 1, 0, 0), vectors, rng)) - 0.5 * states[:, 2:], -1, 1
        )

    goals = MAZE.tasks["L3"]
    drawn, _ = traces.draw_traces(MAZE, dawdle, goals, 4, 1.0, np.random.default_rng(0), real=False)
    assert min(map(len, drawn)) > 200  # the planner needs about 100 steps to the nearest goal
    recognizer = odgr.make_recognizer("bayes", MAZE).adapt(goals)
    beliefs = [recognizer.infer(odgr.Trace(trace.states[: len(trace) // 2])) for trace in drawn]
    log_loss = -np.mean([np.log(belief.probabilities[i // 4]) for i, belief in enumerate(beliefs)])
    assert log_loss < np.log(len(goals)) / 2
    assert np.mean([belief.none_of_these for belief in beliefs]) < 0.12


def test_training_uses_no_actor_of_the_panel(monkeypatch, tmp_path):
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    for script in ("plan", "plan_slowly"):
        monkeypatch.setattr(type(ARM), script, lambda *_: pytest.fail("a script of the panel was used"))
    with ledger() as loaded:
        odgr.make_recognizer("bayes", ARM, batches=60).learn()  # enough for a batch of slow actors
    seeds = [info["recipe"]["training"]["seed"] for info in loaded.values() if "training" in info["recipe"]]
    assert seeds and not {traces.POLICIES[name].seed for name in ("independent", "second")} & set(seeds)


@pytest.mark.parametrize(
    "options", [{"unlisted": 0.0}, {"unlisted": 1.5}, {"parts": ["plan"]}, {"batches": 0}]
)
def test_bad_options_are_named(options):
    with pytest.raises(odgr.InputError, match=next(iter(options)).removesuffix("s")):
        odgr.make_recognizer("bayes", MAZE, **options)
