"""A user's SB3 model, actor and recognizer class in the benchmark."""

import numpy as np
import pytest
from gymnasium import make, spaces
from gymnasium.wrappers import NormalizeObservation, RescaleAction, TransformAction, TransformObservation
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import odgr
from odgr.agents.deep import borrowed_torch
from odgr.domains.base import to_unit

GOALS = [(4, 1), (1, 4)]


@pytest.fixture(scope="module")
def room():
    return odgr.make_domain("minigrid-empty", size=6)


@pytest.fixture(scope="module")
def arm():
    return odgr.make_domain("panda-reach")


@pytest.mark.parametrize(
    ("kind", "options", "where"),
    [
        (PPO, {"n_steps": 8, "batch_size": 8, "n_epochs": 1}, "arm"),
        (SAC, {"buffer_size": 9, "learning_starts": 6}, "arm"),
        (TD3, {"buffer_size": 9}, "arm"),
        (A2C, {}, "room"),
        (DQN, {"buffer_size": 9}, "room"),
    ],
)
def test_a_policy_acts_as_its_model_does(kind, options, where, request):
    domain = request.getfixturevalue(where)
    with domain.make_env() as env, borrowed_torch(0):
        model = kind("MultiInputPolicy", env, policy_kwargs={"net_arch": [8]}, **options).learn(8)
        policy, (seen, _) = odgr.policy_from_sb3(model, domain), env.reset(seed=0)
        many = {key: np.tile(part, (2000, 1)) for key, part in seen.items()}
        sampled = to_unit(domain, model.predict(many)[0])
    states, vectors = seen["observation"][None], seen["desired_goal"][None]
    assert np.allclose(policy.act(states, vectors)[0], model.predict(seen, deterministic=True)[0], atol=1e-6)
    if kind is A2C:
        assert np.allclose(policy.distribution(states, vectors)[0], sampled.mean(axis=0), atol=0.04)


def test_trained_models_serve_as_policy_and_as_actor():
    domain = odgr.domain_from_env(corridor, [0, 4])
    with borrowed_torch(0):
        models = {
            goal: PPO(
                "MlpPolicy", corridor(goal), 0.02, 128, 128, 4, 0.7, policy_kwargs={"net_arch": []}
            ).learn(1024)
            for goal in (0, 4)
        }
    policy = odgr.policy_from_sb3(models, domain)
    settings = {"traces": 4, "n_jobs": 1, "actors": {"mine": policy}}
    right = odgr.run_benchmark(domain, "draco", options={"policy": policy}, **settings).query(
        "observability == 1"
    )
    assert right["credit"].mean() == 1 and set(right["actor"]) == {"mine"}
    swapped = odgr.policy_from_sb3({0: models[4], 4: models[0]}, domain, check=False)
    wrong = odgr.run_benchmark(domain, "draco", options={"policy": swapped}, **settings).query(
        "observability == 1"
    )
    assert wrong["credit"].mean() == 0
    with pytest.raises(odgr.InputError, match="no model for the goal 4"):
        odgr.make_recognizer("gc-draco", domain, policy=odgr.policy_from_sb3({0: models[0]}, domain)).adapt(
            [0, 4]
        )
    with pytest.raises(odgr.InputError, match="all goals would tie"):
        odgr.policy_from_sb3(models[0], domain)
    with pytest.raises(odgr.InputError, match="another domain"):
        odgr.make_recognizer("draco", odgr.make_domain("minigrid-empty"), policy=policy)
    with pytest.raises(odgr.InputError, match=r"PPO\.load"):
        odgr.policy_from_sb3("model.zip", domain)


def test_observe_puts_the_candidate_goal_into_the_models_input(room):
    def flat(state, goal):
        return np.r_[state, goal]

    env = TransformObservation(
        room.make_env(), lambda seen: flat(seen["observation"], seen["desired_goal"]), spaces.Box(0, 9, (5,))
    )
    with borrowed_torch(0):
        model = PPO("MlpPolicy", env)
    mean, _ = odgr.policy_from_sb3(model, room, flat).distribution(
        np.tile(room.start, (2, 1)), room.goal_vectors(GOALS)
    )
    assert not np.allclose(*mean, atol=1e-7)
    with pytest.raises(odgr.InputError, match="give `observe`"):
        odgr.policy_from_sb3({GOALS[0]: model}, room)


def by_distance(sign):
    class Mine(odgr.SimpleRecognizer):
        def on_adapt(self, goals):
            self.vectors = self.domain.goal_vectors(goals)

        def score(self, trace, goals):
            return sign * np.linalg.norm(self.vectors - trace.states[-1, :2], axis=1) / 3

    return Mine


def test_a_users_class_scores_like_its_twin_and_an_edit_takes_effect(room):
    def run(recognizer):
        return odgr.run_benchmark(room, recognizer, "planner", {"two": GOALS}, traces=3, n_jobs=1)

    ours, theirs, edited = run("nearest-goal"), run(by_distance(-1)), run(by_distance(1))
    assert set(theirs["recognizer"]) == {"Mine"} and np.allclose(ours["p_true"], theirs["p_true"])
    assert np.allclose(edited["p_true"], 1 - theirs["p_true"])


def test_an_open_stream_keeps_its_goals(room):
    recognizer, trace = by_distance(-1)(room).adapt(GOALS), odgr.Trace([(1, 1, 0), (2, 1, 0)])
    whole, stream = recognizer.infer(trace), recognizer.stream()
    recognizer.adapt([(2, 2), (3, 3), (4, 4)])
    *_, last = (stream.update(state) for state in trace.states)
    assert (last.probabilities == whole.probabilities).all()


@pytest.mark.parametrize("scores", [[1.0], [np.nan, 0], [-np.inf, -np.inf], [np.inf, 0], "ab"])
def test_unusable_scores_are_refused(room, scores):
    class Broken(odgr.SimpleRecognizer):
        def score(self, trace, goals):
            return scores

    with pytest.raises(odgr.InputError, match=r"Broken\.score must return"):
        Broken(room).adapt(GOALS).infer(odgr.Trace([(1, 1, 0)]))


def test_the_benchmark_names_what_it_cannot_use(room):
    for changes, words in [
        ({"recognizers": by_distance(1)(room)}, "the class itself"),
        ({"recognizers": odgr.SimpleRecognizer}, "lacks the method score"),
        ({"recognizers": [by_distance(1), by_distance(-1)]}, "same name"),
        ({"recognizers": by_distance(1), "options": {"depth": 2}}, "depth"),
        ({"actors": lambda states, goals, rng: 2}, "an action for each row"),
        ({"actors": 7}, "an actor is one of"),
        ({"tasks": GOALS}, "name the goal sets"),
        ({"tasks": {"bad": [(0, 0), (2, 2)]}}, "in a wall"),
    ]:
        with pytest.raises(odgr.InputError, match=words):
            odgr.run_benchmark(
                room, **{"recognizers": "nearest-goal", "actors": "planner", "n_jobs": 1} | changes
            )


@pytest.mark.parametrize(
    ("kind", "options", "normalize", "refused"),
    [
        (A2C, {}, None, [False, False]),
        (A2C, {}, {}, [True, True]),
        (A2C, {}, {"norm_obs": False}, [False, True]),  # the file does not tell; raw_observations does
        (DQN, {"buffer_size": 9}, None, [False, False]),  # it keeps an "original" observation all the same
        (DQN, {"buffer_size": 9}, {"norm_obs": False}, [False, False]),
        (DQN, {"buffer_size": 9}, {}, [True, True]),
    ],
)
def test_normalized_observations_are_noticed_before_and_after_loading(
    kind, options, normalize, refused, room, tmp_path
):
    def is_refused(model):
        try:
            odgr.policy_from_sb3(model, room)
        except odgr.InputError as error:
            return "VecNormalize" in str(error)
        return False

    env = DummyVecEnv([room.make_env])
    with borrowed_torch(0):
        env = env if normalize is None else VecNormalize(env, **normalize)
        model = kind("MultiInputPolicy", env, policy_kwargs={"net_arch": [8]}, seed=0, **options).learn(10)
        model.save(tmp_path / "model.zip")
        loaded = kind.load(tmp_path / "model.zip")
    assert [is_refused(model), is_refused(loaded)] == refused
    assert odgr.policy_from_sb3(loaded, room, raw_observations=True).domain is room


def corridor(goal):
    """Five cells, with the start in the middle."""
    cells = "".join("G" if x == goal else "FS"[x == 2] for x in range(5))
    return make("FrozenLake-v1", desc=[cells], is_slippery=False, max_episode_steps=12)


def test_a_wrapper_is_noticed_by_what_the_loaded_model_does(tmp_path):
    def mirrored(goal):  # no space and no file shows it
        return TransformAction(corridor(goal), lambda action: (action + 2) % 4, None)

    domain = odgr.domain_from_env(corridor, [0, 4])
    with borrowed_torch(0):
        model = PPO("MlpPolicy", mirrored(0), 0.02, 128, 128, 4, 0.7, policy_kwargs={"net_arch": []})
        model.learn(1024).save(tmp_path / "model.zip")
        loaded = PPO.load(tmp_path / "model.zip")
    with pytest.raises(odgr.InputError, match="trained with TransformAction"):
        odgr.policy_from_sb3({0: model}, domain)
    with pytest.raises(odgr.InputError, match="finishes only"):
        odgr.policy_from_sb3({0: loaded}, domain)
    assert odgr.policy_from_sb3({0: loaded}, domain, check=False).domain is domain
    for each in (model, loaded):
        policy = odgr.policy_from_sb3({0: each}, odgr.domain_from_env(mirrored, [0, 4]))
        assert policy.act(np.array([[2.0]]), np.array([[0.0]])) == 2


@pytest.mark.parametrize(
    ("wrap", "words"),
    [
        (lambda env: RescaleAction(env, np.float32(0), np.float32(1)), "actions"),
        (NormalizeObservation, "observe"),
    ],
)
def test_other_bounds_are_noticed_after_loading(wrap, words, tmp_path):
    car = odgr.domain_from_env(
        "MountainCarContinuous-v0", [-1.0, 0.4], achieved=[0], tolerance=0.1, check=False
    )
    with borrowed_torch(0):
        A2C("MlpPolicy", wrap(make("MountainCarContinuous-v0"))).save(tmp_path / "model.zip")
        loaded = A2C.load(tmp_path / "model.zip")
    with pytest.raises(odgr.InputError, match=words):
        odgr.policy_from_sb3({0.4: loaded}, car)
