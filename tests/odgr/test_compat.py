"""Coming from gr-libs: the paper's two listings, the ids, the flags and the result files."""

import ast
import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import odgr
from odgr import compat
from odgr.cli.app import main
from odgr.compat.names import resolve_env
from odgr.compat.results import read_cell

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == code, printed.err
        return printed

    return call


def test_listing_1():
    """The calls of Listing 1 of Shamir et al., with `odgr.compat` for `gr_libs` in the imports."""
    from odgr.compat import Graql
    from odgr.compat.environment._utils.utils import domain_to_env_property
    from odgr.compat.environment.environment import MINIGRID, QLEARNING
    from odgr.compat.metrics.metrics import stochastic_amplified_selection
    from odgr.compat.ml.tabular.tabular_q_learner import TabularQLearner
    from odgr.compat.ml.utils.format import random_subset_with_order

    recognizer = Graql(domain_name="minigrid", env_name="MiniGrid-SimpleCrossingS13N4")
    recognizer.goals_adaptation_phase(
        dynamic_goals=[(11, 1), (11, 11), (1, 11)], dynamic_train_configs=[(QLEARNING, 100000)] * 3
    )
    actor = TabularQLearner(
        domain_name="minigrid",
        problem_name="MiniGrid-SimpleCrossingS13N4-DynamicGoal-11x1-v0",
        env_prop=domain_to_env_property(MINIGRID)("MiniGrid-SimpleCrossingS13N4"),
        algorithm=QLEARNING,
        num_timesteps=100000,
    )
    actor.learn()
    answers = []
    for _ in range(20):
        steps = actor.generate_observation(
            action_selection_method=stochastic_amplified_selection, random_optimalism=True
        )
        seen = random_subset_with_order(steps, int(0.5 * len(steps)), is_consecutive=False)
        answers.append(recognizer.inference_phase(seen, (11, 1), 0.5))
    assert answers.count("(11, 1)") >= 18


def test_listing_2(command):
    printed = command(
        "run --domain parking --env_name Parking-S-14-PC--v0 --recognizer GCGraml --task L1 --experiment_num 0 --collect_stats"
    )
    folder = Path("outputs/GCGraml/parking/Parking-S-14-PC--v0/L1/experiment_results")
    results = ast.literal_eval((folder / "res_0.txt").read_text())
    assert results == json.loads((folder / "res_0.json").read_text())
    assert list(results) == ["0.3", "0.5", "0.7", "1", "total"]
    assert list(results["0.3"]["non_consecutive"]) == [
        "correct",
        "num_of_tasks",
        "accuracy",
        "average_inference_time",
    ]
    total = results["total"]
    assert total["total_tasks"] == 720 and total["total_accuracy"] >= 0.9
    assert min(total["goals_adaptation_time"], total["domain_learning_time"]) > 0
    wrong, scores = (pd.read_csv(folder / f"stats_0/{name}.csv") for name in ("wrong", "scores"))
    assert len(wrong) == 720 - total["total_correct"] and f"{len(wrong)} wrong trials" in printed.err
    assert len(scores) == 3 * 720 and np.isclose(scores["probability"].sum(), 720)
    assert all((folder / "stats_0" / name).exists() for name in ["goal-3.png", *wrong["picture"].dropna()])


@pytest.mark.parametrize(
    ("env_id", "goal"),
    [
        ("MiniGrid-LavaCrossingS9N2-DynamicGoal-6x5-v0", (6, 5)),
        ("PointMaze-ObstaclesEnv-11x11-Goal-7x4", (7, 4)),
        ("Parking-S-14-PC--GI-11-v0", 11),
        ("PandaMyReachDenseXM0y5X0y2X0y1-v3", (-0.5, 0.2, 0.1)),
    ],
)
def test_an_id_makes_its_environment(env_id, goal):
    with gymnasium.make(env_id) as env:
        assert env.reset(seed=0)[1]["goal"] == goal


def test_every_registered_id_resolves_and_others_are_refused():
    ids = [key for key, spec in gymnasium.registry.items() if "odgr.compat" in str(spec.entry_point)]
    assert len({resolve_env(env_id).domain.name for env_id in ids}) == 6
    assert "MiniGrid-LavaCrossingS9N2-v0" not in ids  # MiniGrid's own
    assert resolve_env("Parking-S-14-PC-3Y5-GI-8-v0").domain.parked == [3, 5]
    for env_id, cause in [
        ("Parking-S-7-PC--v0", "unknown env"),
        ("PointMaze-FourRoomsEnv-11x11-Goal-5x1", "wall"),
    ]:
        with pytest.raises(odgr.InputError, match=cause):
            compat.make(env_id)


@pytest.mark.parametrize(
    "kind", ["Draco", "GCDraco", "GCAura", "ExpertBasedGraml", "MCTSBasedGraml", "GCGraml"]
)
def test_each_class_takes_the_peers_goals_and_steps(kind):
    arm, recognizer = odgr.make_domain("panda-reach"), getattr(compat, kind)("panda", "PandaMyReachDense")
    goals, trace = (
        [np.array([goal]) for goal in arm.tasks["L1"]],
        odgr.benchmark_traces(arm, (0.2, 0.2, 0.1))[0],
    )
    pairs = zip(trace.states, trace.actions, strict=True)
    steps = [
        ({"observation": state[None], "desired_goal": goals[0]}, action[None]) for state, action in pairs
    ]
    recognizer.domain_learning_phase()
    with pytest.raises(odgr.PhaseError, match="goals_adaptation_phase"):
        recognizer.inference_phase(steps, goals[2], 1)
    recognizer.goals_adaptation_phase(goals)
    assert recognizer.inference_phase(steps, goals[0], 1) == str(goals[2])
    with pytest.raises(odgr.InputError, match="empty"):
        recognizer.inference_phase([], goals[0], 1)


def test_a_train_config_is_followed():
    recognizer = compat.Graql("minigrid", "MiniGrid-SimpleCrossingS13N4")
    with pytest.raises(odgr.TrainingError, match="in 2 episodes"):
        recognizer.goals_adaptation_phase([(11, 1), (1, 11)], [(compat.QLEARNING, 2)] * 2)


def test_compare_then_plot(command):
    which = (
        "--domains minigrid --envs MiniGrid-LavaCrossingS9N2 --tasks L1 L2 --recognizers Graql nearest-goal"
    )
    rows = json.loads(command(f"compare {which} --n 2 --traces 2 --jobs 1 --json").out)
    assert [(row["recognizer"], row["n"]) for row in rows] == [("Graql", 224), ("nearest-goal", 224)]
    assert len(list(Path("outputs").rglob("res_*.txt"))) == 8
    line = "plot --domain lava-crossing --recognizers graql --percentage 1 --cons_type consecutive --json"
    assert [(bar["task"], bar["n"]) for bar in json.loads(command(line).out)] == [("L1", 12), ("L2", 16)]
    assert Path("accuracy.png").read_bytes().startswith(b"\x89PNG")
    assert "no percentage 0.4" in command("plot --percentage 0.4", 2).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run --domain parking --recognizer GCGrml", "Did you mean 'GCGraml'"),
        (
            "run --domain panda --env_name Parking-S-14-PC- --recognizer Draco",
            "belongs to the domain parking",
        ),
        ("run --domain parking --recognizer Graql", "cannot serve"),
        ("run --domain parking", "say what to run"),
        ("compare --recognizers Draco GCGrml", "unknown"),
        ("plot", "holds no such results"),
    ],
)
def test_bad_commands(command, line, cause):
    assert cause in command(line, 2).err and not Path("outputs").exists()


def test_format_1_of_the_results_opens(tmp_path):
    folder = shutil.copytree(FIXTURES / "results_v1", tmp_path / "results")
    assert read_cell(folder / "res_0.txt", 1.0, "consecutive") == {
        "correct": 6,
        "n": 6,
        "actor": "independent",
    }
    (folder / "res_0.txt").write_text("__import__('sys').exit(1)")
    with pytest.raises(odgr.InputError, match="not a readable result file"):
        read_cell(folder / "res_0.txt", 1.0, "consecutive")
