"""The real environments, and the batched simulators against them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import odgr
from odgr.agents.rollout import disturb
from odgr.domains.catalog import definitions

NAMES = list(definitions())
DOMAINS = {name: odgr.make_domain(name) for name in NAMES}


def transitions(domain, goals, noise=2.0, limit=150, actor=None):
    """States, actions, next states and verdicts of a noisy planner in the real environment."""
    rng, rows = np.random.default_rng(0), []
    with domain.make_env() as env:
        for seed, goal in enumerate(goals):
            seen, _ = env.reset(seed=seed, options={"goal": goal})
            for _ in range(limit):
                state, target = seen["observation"], seen["desired_goal"]
                action = disturb(domain, (actor or domain.plan)(state[None], target[None], rng), noise, rng)[
                    0
                ]
                seen, _, terminated, truncated, info = env.step(action)
                rows.append((state, action, seen["observation"], target, info["is_success"], info["failed"]))
                if terminated or truncated:
                    break
    return [np.array(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("name", NAMES)
def test_registered_environment_passes_check_env(name):
    with gymnasium.make(definitions()[name]["id"]) as env:
        check_env(env.unwrapped)


def test_the_pinned_mujoco_builds_fetch():
    with gymnasium.make("gymnasium_robotics:FetchReach-v4") as env:
        assert env.reset(seed=0)[0]["desired_goal"].shape == (3,)


def test_image_observations_pass_check_env():
    check_env(gymnasium.make("odgr/LavaCrossing-v0", observation="image").unwrapped, skip_render_check=True)


@pytest.mark.parametrize("name", ["simple-crossing", "lava-crossing"])
def test_grid_simulator_is_exact(name):
    grid = DOMAINS[name]
    states, actions, after, targets, success, failed = transitions(grid, grid.all_goals[::3], noise=4)
    ours, our_failed = grid.step(states, actions)
    assert (ours == after).all() and (our_failed == failed).all()
    assert (grid.success(grid.achieved(ours), targets) == success).all()
    assert failed.any() == (name == "lava-crossing")


@pytest.mark.parametrize("name", ["four-rooms", "obstacle-maze"])
def test_maze_simulator_is_exact_away_from_walls_and_close_at_them(name):
    maze = DOMAINS[name]

    def headlong(states, targets, rng):
        return np.sign(targets - states[:, :2])

    states, actions, after, targets, success, _ = transitions(maze, maze.all_goals[::9], actor=headlong)
    errors = np.abs(maze.step(states, actions)[0] - after)
    walls = maze.goal_vectors(np.argwhere(maze.layout.walls))
    clear = np.abs(states[:, None, :2] - walls).max(axis=2).min(axis=1) > 0.5 + 0.1 + 0.06
    assert min((~clear).sum(), clear.sum()) > 100
    assert errors[clear].max() < 1e-9 and errors[:, :2].max() < 0.06
    assert (maze.success(maze.achieved(after), targets) == success).all()


@pytest.mark.parametrize("start", ["fixed", "random"])
def test_parking_simulator_follows_whole_episodes(start):
    lot = odgr.make_domain("parking", start=start)
    states, actions, after, targets, success, failed = transitions(lot, [4], noise=1, limit=40)
    state = states[:1]
    for action, real in zip(actions, after, strict=True):
        state, _ = lot.step(state, action[None])
        assert np.abs(state - real).max() < 1e-6
    assert (lot.success(after, targets) == success).all() and success[-1] and not failed.any()


@pytest.mark.parametrize(("parked", "steering"), [((), 0.0), (range(14), -0.15)])
def test_parking_crashes_within_a_step_of_the_real_one(parked, steering):
    lot, action = odgr.make_domain("parking", parked=parked), np.array([1.0, steering])
    state, ours, real = lot.start[None], 0, 0
    while not (result := lot.step(state, action[None]))[1].item():
        state, ours = result[0], ours + 1
    with lot.make_env() as env:
        env.reset(seed=0, options={"goal": 27})
        while not env.step(action)[4]["failed"]:
            real += 1
    assert abs(ours - real) <= 1
    assert (lot.place(state)[0, 1] > 5) == bool(parked)  # a parked car stopped it, or else the far wall


def test_panda_simulator_error_is_under_4_mm():
    arm = DOMAINS["panda-reach"]
    states, actions, after, targets, success, _ = transitions(arm, arm.tasks["L5"] * 2, noise=1)
    errors = np.linalg.norm(arm.step(states, actions)[0][:, :3] - after[:, :3], axis=1)
    assert np.sqrt((errors**2).mean()) < 0.004
    assert (arm.success(arm.achieved(after), targets) == success).all() and success.sum() == 18


@pytest.mark.parametrize("name", NAMES)
@given(seed=st.integers(0, 2**32))
def test_a_row_of_a_batch_does_not_depend_on_the_others(name, seed):
    domain, rng = DOMAINS[name], np.random.default_rng(seed)
    domain.action_space.seed(seed)
    states, actions = domain.random_states(rng, 5), np.array([domain.action_space.sample() for _ in range(5)])
    vectors, before = domain.goal_vectors(domain.draw_goals(rng, 5)), (states.copy(), actions.copy())
    after, _ = domain.step(states, actions)
    assert np.allclose(domain.step(states[3:4], actions[3:4])[0], after[3], atol=1e-12)
    assert np.allclose(domain.features(states[3:4], vectors[3:4]), domain.features(states, vectors)[3])
    assert (domain.cost(states, vectors) >= domain.distance(states, vectors) - 0.75).all()
    assert (states == before[0]).all() and (actions == before[1]).all()
    domain.check_states(after)


@pytest.mark.parametrize("name", NAMES)
def test_one_seed_fixes_later_episodes_through_wrappers(name):
    def episodes(seed):
        options = {"start": "random"} if name == "parking" else {}
        with gymnasium.wrappers.RecordEpisodeStatistics(
            gymnasium.make(definitions()[name]["id"], **options)
        ) as env:
            seen = [env.reset(seed=seed)[0], env.reset()[0], env.reset()[0]]
        return np.concatenate([np.r_[each["observation"], each["desired_goal"]] for each in seen])

    assert (episodes(1) == episodes(1)).all() and (episodes(1) != episodes(2)).any()


@pytest.mark.parametrize("name", NAMES)
def test_goal_control_reaches_the_library(name):
    """Any valid goal, and not only the tasks': the library's own test of success must fire there."""
    domain = DOMAINS[name]
    (goal,) = (g for g in [(4, 2), 17, (0.07, 0.12, 0.25)] if np.size(g) == np.size(domain.tasks["L1"][0]))
    goal = (6, 1) if name == "obstacle-maze" else goal
    _, _, after, targets, success, _ = transitions(domain, [goal], noise=0)
    assert success[-1] and (targets == targets[0]).all()  # and desired_goal never goes stale
    assert np.abs(targets[0] - domain.goal_vectors([goal])).max() <= 0.25
    assert domain.success(domain.achieved(after[-1]), targets[-1])


def test_goal_sets_and_regions_are_settable():
    env = gymnasium.make("odgr/FourRooms-v0", goals=[(7, 3), (3, 7)], reward="sparse")
    assert {env.reset(seed=seed)[1]["goal"] for seed in range(12)} == {(7, 3), (3, 7)}
    assert env.step(np.zeros(2, np.float32))[1] == 0
    room = odgr.Region((6, 6), (9, 9))
    assert env.reset(options={"goals": room})[1]["goal"] in room and env.reset()[1]["goal"] in room


def test_a_seed_does_not_move_minigrid_walls():
    env = DOMAINS["simple-crossing"].make_env()
    layouts = set()
    for seed in range(3):
        env.reset(seed=seed, options={"goal": (11, 1)})
        layouts.add(env.stock.grid.encode().tobytes())
    assert len(layouts) == 1


def test_mazes_build_side_by_side_and_leave_no_file():
    with ThreadPoolExecutor(4) as pool:
        envs = list(pool.map(lambda name: DOMAINS[name].make_env(), ["four-rooms", "obstacle-maze"] * 2))
    walls = [int(DOMAINS[name].layout.walls.sum()) for name in ["four-rooms", "obstacle-maze"] * 2]
    assert [env.stock.model.ngeom - 2 for env in envs] == walls  # all but the floor and the ball
    assert not any(Path(env.stock.tmp_xml_file_path).exists() for env in envs)


@pytest.mark.parametrize(
    ("name", "goal", "cause"),
    [
        ("simple-crossing", (7, 1), "in a wall"),
        ("lava-crossing", (2, 1), "in lava"),
        ("four-rooms", (11, 3), "outside"),
        ("four-rooms", (-1, 3), "outside"),
        ("four-rooms", (2.5, 3), "whole numbers"),
        ("four-rooms", (1, 1), "the start"),
        ("four-rooms", None, "not a cell"),
        ("parking", 28, "no parking spot"),
        ("parking", (1, 2), "index of a parking spot"),
        ("parking", True, "index of a parking spot"),
        ("panda-reach", (0.0, float("nan"), 0.1), "not a point"),
        ("panda-reach", (2.0, 0.0, 0.1), "outside the goal space"),
    ],
)
def test_invalid_goals_are_named(name, goal, cause):
    with pytest.raises(odgr.InputError, match=cause):
        DOMAINS[name].parse_goal(goal)


@pytest.mark.parametrize(("name", "suffix"), list(zip(NAMES, [".png", ".gif", ".mp4"] * 2, strict=True)))
def test_rendering_needs_no_gl(name, suffix, tmp_path):
    domain, path = DOMAINS[name], tmp_path / f"trace{suffix}"
    odgr.render_trace(
        domain, odgr.benchmark_traces(domain, domain.tasks["L1"][0])[0][:3], path, domain.tasks["L1"]
    )
    assert {".png": b"PNG", ".gif": b"GIF", ".mp4": b"ftyp"}[suffix] in path.read_bytes()[:12]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_import_is_light_and_silent():
    heavy = "torch stable_baselines3 mujoco gymnasium_robotics highway_env panda_gym pybullet minigrid pandas numba"
    result = python(f"import sys, odgr; sys.exit(' '.join(set({heavy!r}.split()) & set(sys.modules)) or 0)")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("name", ["panda-reach", "four-rooms"])
def test_building_the_noisy_libraries_prints_nothing(name):
    DOMAINS[name].make_env().close()  # here first, so that a missing pybullet is a skip
    result = python(f"import odgr; odgr.make_domain({name!r}).make_env().close()")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def lake(**options):
    return odgr.domain_from_env(
        "FrozenLake-v1", [3, 15], arguments={"is_slippery": False}, check=False, **options
    )


EVERY_KIND = {
    **{name: lambda name=name: DOMAINS[name] for name in NAMES},
    "map": lambda: odgr.make_domain("map", map=["...", "..."]),
    "graph": lambda: odgr.make_domain("graph", graph=sparse.csr_array(np.ones((3, 3)))),
    "plane": lambda: odgr.make_domain("plane"),
    "finite": lake,
    "own cost": lambda: lake(cost=lambda state, goal: abs(state - goal).sum()),
}


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_cost_pairs_rows_or_says_why_not(kind):
    domain = EVERY_KIND[kind]()
    goals = [(1, 2), (3, 4)] if kind == "plane" else domain.draw_goals(np.random.default_rng(0), 2)
    vectors = domain.goal_vectors(goals)
    states = np.tile(vectors[0] if domain.start is None else domain.start, (3, 1))
    table = domain.costs_to(vectors)(states)
    assert domain.cost(states, vectors[:1]).tolist() == table[:, 0].tolist()
    assert domain.cost(states[:1].tolist(), vectors.tolist()).tolist() == table[0].tolist()
    for measure in (domain.cost, domain.distance):
        with pytest.raises(odgr.InputError, match="do not pair up"):
            measure(states, vectors)
        with pytest.raises(odgr.InputError, match=r"a state of .* has \d number"):
            measure(np.tile(states, 2), vectors[:1])
        if kind in ("map", "graph", "plane"):  # here a goal may have several places
            assert measure(states, np.tile(vectors[:1], 2)).tolist() == measure(states, vectors[:1]).tolist()
        if kind != "graph":  # whose places have one number each
            with pytest.raises(odgr.InputError, match=r"a goal vector .* has \d number"):
                measure(states, np.append(vectors[:1], [[0]], axis=1))
