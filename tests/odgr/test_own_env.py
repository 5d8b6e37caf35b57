"""A user's Gymnasium environment as a domain, and the checker."""

import logging
import os
import pickle
import subprocess
import sys
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv
from hypothesis import given
from hypothesis import strategies as st

import odgr
from odgr.domains.custom.finite import StateTable
from odgr.runtime.fingerprint import fingerprint

BOX = odgr.Region((-1, -1), (1, 1))
CORNERS = [(0.8, 0.8), (-0.8, 0.8), (0.0, -0.9)]


class Point(gymnasium.Env):
    """A point in the plane. It reports its goal only through the reward."""

    action_space = spaces.Box(-2, 2, (2,))
    observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float64)

    def __init__(self, seeded=True, speed=0.1):
        self.seeded, self.speed, self.target = seeded, speed, np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = np.array((options or {}).get("target", self.target))
        self.at = (self.np_random if self.seeded else np.random.default_rng()).uniform(-0.1, 0.1, 2)
        return np.r_[self.at, self.target], {}

    def step(self, action):
        assert action in self.action_space
        self.at = self.at + self.speed * action
        distance = np.linalg.norm(self.at - self.target)
        return np.r_[self.at, self.target], -distance, distance < 0.2, False, {}


def aim(env, goal):
    env.unwrapped.target = np.array(goal)


def plane(env=Point, **changes):
    usual = {"goals": BOX, "set_goal": aim, "state": lambda seen: seen[:2], "tolerance": 0.2, "max_steps": 30}
    return odgr.domain_from_env(env, **usual | {"check": False} | changes)


def lake(goal, success_rate=1.0):
    cells = [list(row) for row in ["SFFF", "FHFH", "FFFH", "HFFF"]]
    cells[goal[1]][goal[0]] = "G"
    return gymnasium.make("FrozenLake-v1", desc=cells, success_rate=success_rate)


def frozen(**changes):
    usual = {"goals": [(3, 0), (0, 2), (3, 3)], "state": lambda cell: (cell % 4, cell // 4), "check": False}
    return odgr.domain_from_env(lake, **usual | changes)


def aimed_point(goal):
    env = Point()
    aim(env, goal)
    return env


@pytest.mark.parametrize(
    "control",
    [
        {},
        {"set_goal": None, "reset_options": lambda goal: {"target": goal}},
        {"set_goal": None, "env": aimed_point},
    ],
)
def test_each_kind_of_goal_control_reaches_the_environment(control):
    domain = plane(**control)
    with domain.make_env() as env:
        for goal in CORNERS:
            seen, _ = env.reset(seed=0, options={"goal": goal})
            assert tuple(env.stock.unwrapped.target) == goal == tuple(seen["desired_goal"])
    report = odgr.check_domain(domain)
    assert report.ok and "unknown" not in repr(report)
    assert "gc-draco" in report.recognizers and "graql" not in report.recognizers


@pytest.mark.parametrize(
    ("changes", "topic", "words"),
    [
        (
            {
                "set_goal": lambda env, goal: setattr(env, "target", goal),
                "env": lambda: gymnasium.Wrapper(Point()),
            },
            "goal control",
            "env.unwrapped",
        ),
        ({"tolerance": 0.01}, "goal control", "raise `tolerance`"),
        ({"arguments": {"seeded": False}}, "seeding", "self.np_random"),
        ({"state": None, "achieved": [0, 1]}, "goal leak", "state[2], state[3]"),
        (
            {"state": lambda seen: [*seen[:2], np.linalg.norm(seen[:2] - seen[2:])], "achieved": slice(2)},
            "goal leak",
            "in state[2], so",
        ),
    ],
)
def test_the_checker_names_the_one_fault(changes, topic, words, caplog):
    with caplog.at_level(logging.WARNING, "odgr"):
        domain = plane(**changes, check=True)
    problems = odgr.check_domain(domain).problems
    assert list(problems) == [topic] and words in problems[topic]
    assert topic in caplog.text


def test_a_goal_that_the_environment_moves_later_is_noticed():
    class Wandering(Point):
        def reset(self, **options):
            self.age = 0
            return self.split(super().reset(**options)[0]), {}

        def step(self, action):
            self.age += 1
            self.target = self.target + (self.age == 5)
            seen, *rest = super().step(action)
            return self.split(seen), *rest

        def split(self, seen):
            return {"observation": seen[:2], "achieved_goal": seen[:2], "desired_goal": seen[2:]}

    assert "desired_goal is" in odgr.check_domain(plane(Wandering, state=None)).problems["goal control"]


def test_an_unreachable_goal_is_named():
    domain = odgr.domain_from_env("FrozenLake-v1", [1, 3], arguments={"desc": ["SFHF"], "is_slippery": False})
    assert "no way to 3" in odgr.check_domain(domain).problems["goals"]
    with pytest.raises(odgr.TrainingError, match="no way to 3"):
        odgr.make_recognizer("graql", domain).adapt([1, 3])


@pytest.mark.parametrize("name", ["lava-crossing", "four-rooms"])
def test_the_benchmarks_domains_pass(name):
    assert odgr.check_domain(odgr.make_domain(name)).ok


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"env": Point()}, "several copies"),
        ({"env": "NoSuch-v0"}, "registers it"),
        ({"env": lambda target: Point()}, "named `goal`"),
        ({"env": lambda: None}, "expected a gymnasium.Env"),
        ({"max_steps": None}, "give `max_steps`"),
        ({"tolerance": None}, "give `tolerance`"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"state": None}, "give `achieved`"),
        ({"achieved": [0, 7]}, "does not index"),
        ({"achieved": lambda state: state[0]}, "returns 1 number"),
        ({"state": lambda seen: [np.nan, 0]}, "finite numbers"),
        ({"state": lambda seen: "left"}, "not numbers"),
        ({"goals": []}, "empty"),
        ({"goals": [(0, 1), (1, 2, 3)]}, "is not 2 number"),
        ({"goals": odgr.Region((1, 1), (0, 0))}, "lower"),
        ({"set_goal": "target"}, "must be a function"),
    ],
)
def test_what_is_missing_is_named(changes, words):
    with pytest.raises(odgr.InputError, match=words):
        plane(**changes)


def test_graql_and_the_planner_need_no_simulator():
    domain = frozen()
    assert domain.cost(domain.start[None], domain.goal_vectors([(3, 3)])).item() == 6
    trials = odgr.run_benchmark(domain, "graql", "planner", traces=5, noise=0, n_jobs=1)
    assert trials.query("observability == 1")["credit"].mean() == 1
    with pytest.raises(odgr.InputError, match="not a state"):
        odgr.make_recognizer("graql", domain).adapt([(3, 0), (0, 2)]).infer(odgr.Trace([(9, 9)]))


def test_explored_values_match_the_true_transitions_on_slippery_ice():
    domain = frozen(arguments={"success_rate": 0.8})
    true, table = np.zeros((16, 4)), lake((3, 3), 0.8).unwrapped.P
    for _ in range(100):
        best = true.max(axis=1)
        true = np.array(
            [
                [sum(p * (r if end else 0.9 * best[s]) for p, s, r, end in table[c][a]) for a in range(4)]
                for c in range(16)
            ]
        )
    rows = domain.state_index(np.array([(c % 4, c // 4) for c in range(16)], dtype=float))
    learned = domain.experience.q_values(np.array([3.0, 3.0]), 0.9)[rows]
    assert np.abs(learned - true)[:15].mean() < 0.04 and true.mean() > 0.2


def test_a_region_of_a_finite_environment_is_its_cells():
    assert frozen(goals=odgr.Region((2, 0), (3, 0))).all_goals == ((2, 0), (3, 0))
    with pytest.raises(odgr.InputError, match="no state"):
        odgr.domain_from_env("FrozenLake-v1", [3, 16])


@pytest.mark.parametrize(
    "training",
    [
        odgr.Training(steps=3000),
        odgr.Training(algorithm="sac", steps=1500, hidden=(32,), learning_rate=0.01),
        odgr.Training(algorithm="td3", her=True, steps=1500, hidden=(32,), learning_rate=0.01),
    ],
    ids=["ppo", "sac", "td3-her"],
)
def test_deep_agents_learn_in_the_environment_itself(training):
    domain = plane()
    recognizer = odgr.make_recognizer("gc-draco", domain, training=training).adapt(CORNERS)
    assert odgr.train_agent(domain, training=training).info["success"] >= 0.95
    for goal in CORNERS:
        trace = odgr.benchmark_traces(domain, goal, lambda states, goals, rng: 3 * (goals - states))[0]
        assert recognizer.infer(trace).best == goal


def test_the_cache_key_covers_what_defines_the_domain():
    def scaled(factor):
        return lambda seen: seen[:2] * factor

    class Quiet(Point):
        metadata: ClassVar = {"render_modes": ["ansi"]}

    variants = [
        {},
        {"arguments": {"speed": 0.1000001}},
        {"env": Quiet},
        {"state": scaled(1.0)},
        {"state": scaled(1.0000001)},
        {"set_goal": lambda env, goal: aim(env, goal)},
        {"goals": CORNERS},
        {"tolerance": 0.21},
        {"max_steps": 31},
        {"achieved": lambda state: state},
        {"cost": lambda state, goal: np.abs(state - goal).sum()},
    ]
    identities = [
        (recipe["identity"], recipe["max_steps"]) for recipe in (plane(**each).recipe() for each in variants)
    ]
    assert len(set(identities)) == len(variants)
    assert plane().recipe() == plane(name="renamed").recipe()


def test_a_fingerprint_follows_globals_and_is_the_same_in_another_process():
    program = (
        "import numpy as np\nROWS = {'ab', 'cd', %r}\nclass Helper:\n"
        "    @staticmethod\n    def size(): return np.ones(len(ROWS))\ndef state(seen): return Helper.size()\n"
    )

    def of(row):
        space = {"__name__": "__main__"}
        exec(program % row, space)
        return fingerprint(space["state"])

    script = program % "ef" + "from odgr.runtime.fingerprint import fingerprint\nprint(fingerprint(state))"
    other = subprocess.check_output(
        [sys.executable, "-c", script], text=True, env=os.environ | {"PYTHONHASHSEED": "5"}
    )
    assert other.strip() == of("ef") != of("gh")


def test_an_id_travels_without_its_registration():
    gymnasium.register("Point-v0", Point, max_episode_steps=20)
    try:
        domain = plane("Point-v0", max_steps=None, state=None, achieved=[0, 1], arguments={"speed": 0.3})
    finally:
        del gymnasium.registry["Point-v0"]
    with pickle.loads(pickle.dumps(domain)).make_env() as env:
        env.reset(seed=0)
        assert env.stock.unwrapped.speed == 0.3 and domain.max_steps == 20


@given(st.lists(st.tuples(st.floats(-99, 99, width=32), st.integers(-3, 3)), min_size=1, max_size=30))
def test_a_state_table_finds_every_state(rows):
    states = np.array(rows, dtype=float)
    table = StateTable(states)
    assert (table.states[table.index(states)] == states).all() and len(table.states) == len(set(rows))


def test_goals_with_names_are_set_recognized_and_reported_by_name():
    places = dict(zip(["kitchen", "R&D_lab", "50% off"], CORNERS, strict=True))
    domain = plane(goals=places)

    def straight(states, vectors, rng):
        return np.clip(3 * (vectors - states), -2, 2)

    trials = odgr.run_benchmark(domain, "nearest-goal", straight, traces=1, n_jobs=1)
    whole = trials[trials["observability"] == 1]
    assert set(whole["goal"]) == set(places) and (whole["goal"] == whole["answer"]).all()
    assert domain.parse_goal(CORNERS[0]) == "kitchen"
    with pytest.raises(odgr.InputError, match="kitchen"):
        domain.parse_goal("kitchn")


class Pusher(Point):
    """What it observes is its speed; where it is shows only in `achieved_goal`."""

    observation_space = spaces.Dict(
        {key: spaces.Box(-np.inf, np.inf, (2,)) for key in ("observation", "achieved_goal", "desired_goal")}
    )

    def seen(self, speed):
        return {"observation": np.array(speed), "achieved_goal": self.at, "desired_goal": self.target}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed, options=options)
        return self.seen([0.0, 0.0]), {}

    def step(self, action):
        _, *rest = super().step(action)
        return self.seen(action), *rest


def test_an_achieved_goal_outside_the_observation_joins_the_state():
    domain = plane(Pusher, state=None)
    with domain.make_env() as env:
        env.reset(seed=0, options={"goal": (0.8, 0.8)})
        seen = env.step(np.array([1, -1], np.float32))[0]
        assert np.allclose(seen["observation"], [1, -1, *env.stock.at], atol=1e-6)
        assert np.allclose(seen["achieved_goal"], env.stock.at, atol=1e-6)


def test_a_reset_without_options_works_and_gyms_old_interface_is_explained():
    class NoOptions(Point):
        def reset(self, seed=None):
            return super().reset(seed=seed)

    class OldReset(Point):
        def reset(self, seed=None, options=None):
            return super().reset(seed=seed)[0]

    class OldStep(Point):
        def step(self, action):
            return *super().step(action)[:3], {}

    assert plane(NoOptions).recipe()["measured"] == plane().recipe()["measured"]
    with pytest.raises(odgr.InputError, match="options=None"):
        plane(NoOptions, set_goal=None, reset_options=lambda goal: {"target": goal})
    for old, method in [(OldReset, "reset"), (OldStep, "step")]:
        with pytest.raises(odgr.InputError, match=f"{method} must return"):
            plane(old)


def test_a_time_limit_and_named_goals_without_registration():
    def limited():
        return gymnasium.wrappers.TimeLimit(FrozenLakeEnv(is_slippery=False), 17)

    lake = odgr.domain_from_env(limited, {"hut": 2, "pier": 8}, check=False)
    assert lake.max_steps == 17
    assert lake.goal_vectors([8, "hut"]).tolist() == [[8], [2]]
    with pytest.raises(odgr.InputError, match="not among the domain's goals"):
        lake.goal_vectors([3])


def test_no_trace_starts_at_its_goal():
    def lake(row):
        options = {"desc": [row], "is_slippery": False}
        return odgr.domain_from_env("FrozenLake-v1", [0, 3], arguments=options, check=False)

    assert {trace.states[0, 0] for trace in odgr.benchmark_traces(lake("SFSF"), 0, "planner")} == {2}
    with pytest.raises(odgr.InputError, match="start at the goal 0"):
        odgr.benchmark_traces(lake("SFFF"), 0, "planner")
