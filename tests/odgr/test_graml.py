"""Both GRAMLs: new goals are new, examples stay whole, and the compiled LSTM is torch's."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import odgr
from odgr.actors.traces import task_goals
from odgr.agents.rollout import run_episodes, success_rate
from odgr.domains.catalog import definitions
from odgr.domains.custom.build import domain_from_env
from odgr.recognizers.graml.embedding import Encoder
from odgr.recognizers.graml.mcts import TreeSearch
from odgr.recognizers.graml.training import fit_network
from odgr.runtime.store import Artifact, load_artifact

BOTH = ["bg-graml", "gc-graml"]
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("env", definitions())
def test_base_goals_belong_to_no_task(name, env):
    domain = odgr.make_domain(env)
    base = odgr.make_recognizer(name, domain).base_goals
    assert len(base) >= 8 and not set(base) & set(task_goals(domain))


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_is_torchs_lstm(seed):
    rng, lstm = np.random.default_rng(seed), torch.nn.LSTM(3, 5)
    weights = {
        name: rng.normal(size=tuple(p.shape)).astype(np.float32) for name, p in lstm.named_parameters()
    }
    lstm.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    ih, hh, *biases = weights.values()
    arrays = {
        "lstm": np.vstack([ih.T, hh.T, sum(biases)]),
        "head.weight": np.eye(5),
        "head.bias": np.zeros(5),
    }
    arrays |= {"centre": np.zeros(3), "scale": np.ones(3)}
    encoder = Encoder(Artifact({name: a.astype(np.float32) for name, a in arrays.items()}, {"block": 1}))
    rows = (rng.normal(size=(20, 3)) * 10.0**seed).astype(np.float32)
    assert np.allclose(encoder.embed([rows])[0], lstm(torch.tensor(rows))[0][-1].detach(), atol=1e-4)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("with_actions", [True, False])
def test_a_stream_agrees_within_blocks_and_no_query_changes_the_examples(name, with_actions):
    maze = odgr.make_domain("four-rooms")
    recognizer, whole = odgr.make_recognizer(name, maze), odgr.benchmark_traces(maze, (7, 3))[0]
    trace = odgr.Trace(whole.states, whole.actions if with_actions else None)
    before = recognizer.adapt(maze.tasks["L1"]).infer(trace)
    stream = recognizer.stream()
    for step in range(11):
        belief = stream.update(trace.states[step], trace.actions[step] if with_actions else None)
        assert np.allclose(belief.probabilities, recognizer.infer(trace[: step + 1]).probabilities, atol=1e-5)
    assert before.best == (7, 3) and np.array_equal(
        before.probabilities, recognizer.infer(trace).probabilities
    )


def test_a_goals_examples_do_not_depend_on_the_other_goals():
    lot = odgr.make_domain("parking")
    trace = odgr.benchmark_traces(lot, 11)[0][:5]
    two, three = (odgr.make_recognizer("gc-graml", lot).adapt(g).infer(trace) for g in ([8, 11], [8, 11, 1]))
    assert np.isclose(*(belief.probabilities[0] / belief.probabilities[1] for belief in (two, three)))


def test_new_examples_count_from_the_next_adapt():
    grid, goals = odgr.make_domain("lava-crossing"), [(1, 3), (6, 5)]
    traces = [odgr.benchmark_traces(grid, goal)[0] for goal in goals]
    recognizer = odgr.make_recognizer("bg-graml", grid).adapt(goals)
    recognizer.add_examples(dict(zip(goals, reversed(traces), strict=True)))
    assert recognizer.infer(traces[0]).best == (1, 3)
    assert recognizer.adapt(goals).infer(traces[0]).best == (6, 5)


@pytest.mark.parametrize("env", ["simple-crossing", "obstacle-maze", "parking", "panda-reach"])
def test_tree_search_arrives(env):
    domain = odgr.make_domain(env)
    goals, rng = list(domain.tasks["L1"]) * 3, np.random.default_rng(0)
    assert success_rate(run_episodes(domain, TreeSearch(domain), goals, rng, max_steps=domain.horizon)) > 0.75


def test_pairs_and_networks_are_cached_by_their_budgets(tmp_path, monkeypatch):
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    lot = odgr.make_domain("parking")
    for batches in (3, 3, 4):
        odgr.make_recognizer("gc-graml", lot, episodes=16, batches=batches, base_goals=[2, 9, 20]).learn()
    assert [len(list((tmp_path / kind).glob("*.safetensors"))) for kind in ("pairs", "networks")] == [1, 2]


def test_format_1_opens_and_one_seed_gives_one_network():
    pairs = load_artifact(FIXTURES / "graml_pairs_v1.safetensors")
    first, again = (fit_network(pairs, 3, 2.0, np.random.default_rng(0)) for _ in range(2))
    assert first.checksum() == again.checksum()
    network = load_artifact(FIXTURES / "graml_network_v1.safetensors")
    embedding = Encoder(network).embed([pairs.arrays["rows"][:5]])
    assert np.allclose(embedding[0], network.info["example"], atol=1e-4)


def test_a_domain_without_a_simulator():
    lake = domain_from_env(
        "CliffWalking-v1", goals=[(1, 2), (0, 1)], state=lambda cell: (cell % 12, cell // 12), max_steps=10
    )
    with pytest.raises(odgr.UnsupportedError, match="two base goals that belong to no task"):
        odgr.make_recognizer("bg-graml", lake)
    training = odgr.Training(steps=2048)
    recognizer = odgr.make_recognizer("gc-graml", lake, episodes=40, batches=40, training=training)
    belief = recognizer.adapt([(1, 2), (0, 1)]).infer(odgr.Trace([(0, 3), (0, 2)], [0, 1]))
    assert belief.best == (1, 2)
    lake.tasks = {}
    with pytest.raises(odgr.UnsupportedError, match="needs a batched simulator"):
        odgr.make_recognizer("bg-graml", lake, examples="mcts")


def test_the_tasks_need_neither_torch_nor_a_real_simulator(tmp_path):
    script = """
import sys, odgr
from odgr.actors.traces import task_goals
for env in odgr.domains.catalog.definitions():
    domain = odgr.make_domain(env)
    for name in ("gc-aura", "bg-graml", "gc-graml"):
        odgr.make_recognizer(name, domain).adapt(task_goals(domain)).infer(odgr.Trace([domain.start] * 2))
assert not {"torch", "mujoco", "highway_env", "pybullet", "minigrid"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"ODGR_CACHE": str(tmp_path)})
    assert not list(tmp_path.rglob("*.safetensors"))
