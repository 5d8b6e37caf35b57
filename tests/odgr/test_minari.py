"""Data sets that Minari itself writes."""

import sys

import numpy as np
import pytest
from gymnasium import spaces

import odgr

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BOX = spaces.Box(-99, 99, (2,), np.float32)
WALK = np.arange(8, dtype=np.float32).reshape(4, 2)
GOAL = np.float32([[0.1, 4]] * 4)
OBSERVATIONS = {  # a space, and its values along a walk
    "box": (BOX, lambda at: at),
    "tuple": (spaces.Tuple([spaces.Discrete(99)] * 2), lambda at: tuple(at.T.astype(int))),
    "goal": (
        spaces.Dict(observation=BOX, achieved_goal=BOX, desired_goal=BOX),
        lambda at: {"observation": at, "achieved_goal": -at, "desired_goal": GOAL},
    ),
    "nested goal": (
        spaces.Dict(observation=BOX, desired_goal=spaces.Dict(cup=BOX), achieved_goal=spaces.Dict(cup=BOX)),
        lambda at: {"observation": at, "desired_goal": {"cup": GOAL}, "achieved_goal": {"cup": -at}},
    ),
}


@pytest.fixture
def collect(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def collect(kind, storage="hdf5"):
        space, observe = OBSERVATIONS[kind]
        episode = minari.data_collector.EpisodeBuffer(
            observations=observe(WALK),
            actions=[0, 1, 2],
            rewards=[0.0] * 3,
            terminations=[False, False, True],
            truncations=[False] * 3,
            infos={"time": [3, 2, 1, 0]},
        )
        settings = {"observation_space": space, "action_space": spaces.Discrete(3), "data_format": storage}
        minari.create_dataset_from_buffers("lab/walks-v0", [episode] * 2, **settings)
        return "lab/walks-v0"

    return collect


@pytest.mark.parametrize("storage", ["hdf5", "arrow"])
@pytest.mark.parametrize("kind", OBSERVATIONS)
def test_every_observation_is_read(collect, kind, storage):
    first, second = odgr.read_traces(name := collect(kind, storage))
    assert (first.episode, second.episode, second.goal) == (0, 1, (0.1, 4) if "goal" in kind else None)
    assert second.trace.states.tolist() == WALK[:3].tolist() and second.trace.actions.tolist() == [0, 1, 2]
    assert second.final_state == (6, 7)
    assert odgr.read_traces(name, action=[])[1].trace.states.tolist() == WALK.tolist()


def test_folders_and_names(collect, tmp_path):
    name = collect("goal")
    for source in (tmp_path / name, tmp_path / name / "data"):
        assert (
            odgr.read_traces(source, state="achieved_goal")[1].trace.states.tolist() == (-WALK[:3]).tolist()
        )
    for source in ("lab/other-v0", tmp_path):
        with pytest.raises(odgr.InputError, match="readable local Minari data set"):
            odgr.read_traces(source)


def test_arrow_storage_names_its_extra(collect, monkeypatch):
    name = collect("box", "arrow")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "minari.dataset._storages.arrow_storage")
    with pytest.raises(odgr.OdgrError, match=r"pip install .*\[minari\]"):
        odgr.read_traces(name)
