"""Grids and mazes from ASCII maps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from minigrid.envs import FourRoomsEnv

import odgr
from odgr.agents.rollout import run_episodes, success_rate

ROWS = ["#######", "#S.#.G#", "#..#..#", "#G....#", "#######"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_map_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "map.txt"
    path.write_bytes(("\r\n" + "".join(f"  {row.lower()} \r\n" for row in ROWS) + "\r\n").encode(encoding))
    for source in (path, str(path), "\n".join(ROWS)):
        domain = odgr.make_domain("grid", map=source)
        assert domain.recipe() == odgr.make_domain("grid", map=ROWS).recipe()
        assert domain.tasks == {"marked": ((5, 1), (1, 3))}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "'map'"),
        ({"map": "absent.txt"}, "cannot read the map"),
        ({"map": []}, "needs one start"),
        ({"map": [[1, 0]]}, "a map is a file"),
        ({"map": ["####", "#S.#", "###"]}, "row 2"),
        ({"map": ["####", "#S?#", "####"]}, r"holds '\?'"),
        ({"map": ["####", "#S..", "####"]}, "enclosed"),
        ({"map": ["#" * 65] * 65}, "limit"),
    ],
)
def test_a_bad_map_is_refused(options, words):
    with pytest.raises(odgr.InputError, match=words):
        odgr.make_domain("grid", **options)


@pytest.mark.parametrize(("kind", "recognizer"), [("grid", "graql"), ("maze", "cost-difference")])
def test_a_map_runs_through_the_benchmark_in_the_real_environment(kind, recognizer):
    domain = odgr.make_domain(kind, map=ROWS)
    trials = odgr.run_benchmark(domain, recognizer, "planner", traces=2, noise=0, trace_seed=1, n_jobs=1)
    assert trials.query("observability == 1")["p_true"].min() >= 0.5


@pytest.mark.parametrize("kind", ["grid", "maze"])
def test_a_winding_map_gets_time_enough(kind):
    bends = ["#" + "." * 11 + "#", "#" * 11 + ".#", "#" + "." * 11 + "#", "#." + "#" * 11] * 4
    rows = ["#" * 13, "#S" + bends[0][2:], *bends[1:-1], "#" * 13]
    domain = odgr.make_domain(kind, map=rows)
    episodes = run_episodes(
        domain, domain.plan, [(1, 15)], np.random.default_rng(0), max_steps=domain.horizon
    )
    assert success_rate(episodes) == 1


def test_four_rooms_has_minigrids_walls():
    stock = FourRoomsEnv()
    stock.reset(seed=3)
    walls = stock.grid.encode()[:, :, 0] == 2
    assert (odgr.make_domain("minigrid-four-rooms", seed=3).layout.walls == walls).all()
    assert len(odgr.make_domain("minigrid-empty", size=16).all_goals) == 14 * 14 - 1


@settings(max_examples=15)
@given(st.lists(st.text("...#L", min_size=4, max_size=4), min_size=1, max_size=4))
def test_on_any_map_the_planner_takes_as_many_real_steps_as_the_cost_says(inner):
    domain = odgr.make_domain("grid", map=["######", "#S...#", *(f"#{row}#" for row in inner), "######"])
    episodes = run_episodes(domain, domain.plan, domain.all_goals, np.random.default_rng(0), real=True)
    costs = domain.cost(np.tile(domain.start, (len(episodes), 1)), domain.goal_vectors(domain.all_goals))
    assert [len(episode.trace) for episode in episodes if episode.reached] == costs.tolist()
