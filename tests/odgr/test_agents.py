"""Training, acceptance and the cache."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import odgr
from odgr.agents.policy import NetworkPolicy
from odgr.runtime import store
from odgr.runtime.store import Artifact, load_artifact, package_data, stored

QUICK = {"extensions": 0, "min_success": 0.0}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    return tmp_path


def test_one_seed_trains_one_agent_and_the_global_generators_are_untouched(cache, monkeypatch):
    pytest.importorskip("stable_baselines3")  # its import draws a random number
    grid, weights = odgr.make_domain("lava-crossing"), []
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
    for folder, seed in [("a", 1), ("b", 1), ("b", 2)]:
        monkeypatch.setenv("ODGR_CACHE", str(cache / folder))
        weights.append(
            odgr.train_agent(grid, [(4, 2)], odgr.Training(steps=9000, seed=seed, **QUICK)).arrays[
                "actor.0.weight"
            ]
        )
    assert (weights[0] == weights[1]).all() and (weights[0] != weights[2]).any()
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())  # noqa: NPY002


def test_a_learner_that_diverges_says_so(cache):
    with pytest.raises(odgr.TrainingError, match="diverged"):
        odgr.train_agent(odgr.make_domain("panda-reach"), training=odgr.Training(steps=1, step_cost=1e30))


def test_the_cache_tells_budgets_apart_and_holds_no_pickle(cache):
    grid = odgr.make_domain("lava-crossing")
    steps = [
        odgr.train_agent(grid, [(4, 2)], odgr.Training(steps=n, **QUICK)).info["steps"]
        for n in (8192, 16384, 8192)
    ]
    assert steps == [8192, 16384, 8192]
    assert (
        sorted(path.suffix for path in cache.rglob("*.*") if path.suffix != ".lock") == [".safetensors"] * 2
    )


def test_a_new_goal_is_trained_on_demand_and_accepted(cache):
    agent = odgr.train_agent(odgr.make_domain("panda-reach"), [(0.1, 0.1, 0.25)], odgr.Training(steps=50_000))
    assert agent.info["success"] >= 0.95


def test_a_refused_agent_is_not_cached(cache):
    with pytest.raises(odgr.TrainingError, match="needs 95%"):
        odgr.train_agent(odgr.make_domain("lava-crossing"), [(1, 1)], odgr.Training(steps=1, extensions=0))
    assert not list(cache.rglob("*.safetensors"))


def test_a_learner_that_stays_refused_is_replaced_by_a_new_one(cache, monkeypatch):
    rates = iter([0.0, 0.9, 1.0, 0.96])  # the gate and the real test of one learner, then of the next
    monkeypatch.setattr("odgr.agents.library.measure_success", lambda *_, **__: next(rates))
    training = odgr.Training(steps=1, extensions=1)
    info = odgr.train_agent(odgr.make_domain("lava-crossing"), [(1, 1)], training).info
    assert (info["success"], info["steps"]) == (0.96, 512 * 16)


@pytest.mark.parametrize("steps", [1, 3 * 8192, 3 * 8192 + 1])
def test_the_learning_rate_falls_through_each_budget_and_stays_positive(steps):
    from odgr.agents import deep

    grid, rates = odgr.make_domain("lava-crossing"), []
    with deep.borrowed_torch(0):
        model = deep.make_learner(grid, [(4, 2)], odgr.Training(), np.random.default_rng(0))
        model.train = lambda: rates.append(model.lr_schedule(0))
        for _ in range(2):  # the second is an extension
            deep.learn(model, grid, steps, "")
    first, again = np.split(np.array(rates), 2)
    assert first[0] == pytest.approx(4e-3) and first[-1] > 0 and (np.diff(first) < 0).all()
    assert np.allclose(first, again)


def test_too_few_q_learning_episodes_are_refused():
    with pytest.raises(odgr.TrainingError, match="raise `episodes`"):
        odgr.make_recognizer("graql", odgr.make_domain("simple-crossing"), episodes=1).adapt([(11, 1)])


def test_shipped_goal_agents_were_accepted():
    infos = [load_artifact(path).info for path in (package_data() / "agents").glob("*.safetensors")]
    assert len(infos) >= 55 and min(info["success"] for info in infos) >= 0.95


def test_a_saturated_squashed_policy_keeps_a_finite_spread():
    arm = odgr.make_domain("panda-reach")
    arrays = {"actor.0.weight": np.zeros((6, 9)), "actor.0.bias": np.array([50.0, -50, 50, -30, -30, -30])}
    mean, std = NetworkPolicy(arm, Artifact(arrays, {"head": "squashed", "activation": "relu"})).distribution(
        arm.start[None], np.zeros((1, 3))
    )
    assert np.abs((0.0 - mean) / std).max() == 20


def test_workers_that_share_a_cache_build_once(cache):
    builds = []

    def build():
        builds.append(1)
        return Artifact({"x": np.arange(100_000)})

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: stored("things", "x", {}, build).checksum(), range(4)))
    assert len(builds) == len(set(found)) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-9], lambda b: b[:-1] + b"\x01", lambda b: b"", lambda b: b.replace(b"info", b"xxxx")],
)
def test_a_damaged_entry_is_rebuilt_with_a_notice(cache, caplog, damage):
    first = stored("things", "x", {}, lambda: Artifact({"x": np.arange(9)}))
    (path,) = cache.rglob("*.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    assert stored("things", "x", {}, lambda: Artifact({"x": np.arange(9)})).checksum() == first.checksum()
    assert "building it again" in caplog.text


def test_a_file_from_a_later_release_is_left_alone(cache, monkeypatch):
    def build():
        return Artifact({"x": np.arange(9)})

    with monkeypatch.context() as later:
        later.setattr(store, "FORMAT", store.FORMAT + 1)
        stored("things", "x", {}, build)
    with pytest.raises(odgr.InputError, match="upgrade"):
        stored("things", "x", {}, build)


def test_format_1_opens():
    artifact = load_artifact(Path(__file__).parent / "fixtures" / "artifact_v1.safetensors")
    assert artifact.arrays["actor.0.bias"].tolist() == [0.5, -0.5] and artifact.info["head"] == "gaussian"


def test_the_base_install_serves_shipped_policies_and_names_what_is_missing(cache):
    code = """
from importlib.machinery import PathFinder
absent = "torch stable_baselines3 mujoco gymnasium_robotics highway_env panda_gym pybullet".split()
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name in absent else find(name, *more)
import odgr
from odgr.actors.traces import task_goals
from odgr.domains.catalog import definitions
from odgr.recognizers.catalog import serving
for domain in map(odgr.make_domain, definitions()):
    goals = task_goals(domain)
    for name in serving(domain):
        odgr.make_recognizer(name, domain).adapt(goals).infer(odgr.benchmark_traces(domain, goals[0])[0])
for call in (domain.make_env, lambda: odgr.train_agent(domain, [(0, 0, 0.1)])):
    try:
        call()
    except odgr.MissingExtraError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert '".[panda]"' in result.stdout and '".[train]"' in result.stdout, result.stderr
