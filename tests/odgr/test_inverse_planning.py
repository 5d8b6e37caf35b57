"""Inverse planning and the cost difference, on maps, graphs and in open space."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import odgr

ROOMS = [".....#.....", "...........", ".....#.....", ".....#....."]
ONE_WAY = nx.DiGraph([(0, 1), (1, 0), (1, 2), (2, 3), (3, 2), (3, 4), (3, 5), (5, 3), (1, 6), (6, 1)])
CASES = {  # a domain, goals, and a start from which the first goal is sought
    "map": (odgr.make_domain("map", map=ROOMS), [(10, 3), (10, 0), (0, 0)], (2, 3)),
    "graph": (odgr.make_domain("graph", graph=ONE_WAY), [4, 5, 6], 0),
    "plane": (odgr.make_domain("plane", dimensions=3), [(4, 0, 1), (0, 4, 1), (3, 3, 0)], (0, 0, 0)),
}


def case(name, priors=None):
    domain, goals, start = CASES[name]
    recognizer = odgr.make_recognizer("inverse-planning", domain).adapt(goals, priors)
    return recognizer, odgr.Trace(domain.route(start, goals[0]))


def test_one_move_by_hand():
    """In a corridor, the move away from a goal has a regret of 2."""
    likelihood = np.mean(1 / (1 + np.exp(-2 * 2.0 ** np.arange(-3, 3))))
    odds = (1 + np.log(likelihood / (1 - likelihood)) / 3) ** 3
    recognizer = odgr.make_recognizer("inverse-planning", odgr.make_domain("map", map=["....."]))
    right, left = recognizer.adapt([(4, 0), (0, 0)], [1, 2]).infer(odgr.Trace([(2, 0), (3, 0)])).probabilities
    assert right / left == pytest.approx(odds / 2)


@settings(max_examples=15)
@given(st.integers(0, 10**6))
@pytest.mark.parametrize("name", CASES)
def test_infer_stream_tracker_and_explanation_agree_across_gaps(name, seed):
    (recognizer, whole), rng = case(name, [1, 2, 3]), np.random.default_rng(seed)
    traces = [whole[np.sort(rng.integers(len(whole), size=6))] for _ in range(3)]
    tracker, stream = recognizer.tracker(), recognizer.stream()
    waiting, last = [list(trace.states) for trace in traces], {}
    while ids := [i for i in rng.permutation(3).tolist() if waiting[i]][: rng.integers(1, 4)]:
        last |= dict(zip(ids, tracker.update(ids, [waiting[i].pop(0) for i in ids]), strict=True))
    beliefs = [recognizer.infer(trace) for trace in traces]
    assert all(np.allclose(last[i], belief.probabilities) for i, belief in enumerate(beliefs))
    *_, streamed = (stream.update(state) for state in traces[0].states)
    assert np.allclose(streamed.probabilities, beliefs[0].probabilities)
    assert streamed.none_of_these == pytest.approx(beliefs[0].none_of_these)
    assert np.allclose(recognizer.explain(traces[0])["probability"][-3:], beliefs[0].probabilities)


@pytest.mark.parametrize("name", CASES)
def test_it_finds_the_goal_and_so_does_its_saved_copy(name, tmp_path):
    recognizer, trace = case(name, [2, 2, 1])
    recognizer.save(tmp_path / "saved.odgr")
    belief, again = recognizer.infer(trace), odgr.load_recognizer(tmp_path / "saved.odgr").infer(trace)
    assert belief.leaders == (CASES[name][1][0],) and belief.none_of_these < 0.1
    assert again.goals == belief.goals and np.array_equal(again.probabilities, belief.probabilities)


def test_a_one_way_edge_rules_a_goal_out():
    recognizer, _ = case("graph")
    assert recognizer.infer(odgr.Trace([[1], [2]])).probabilities.tolist() == [0.5, 0.5, 0]
    with pytest.raises(odgr.InputError, match="goal 5 cannot be reached from 4"):
        recognizer.adapt([5, 6]).infer(odgr.Trace([[3], [4]]))


def test_units_sampling_and_pauses_change_nothing_in_open_space():
    def belief(scale, states):
        goals = scale * np.array([(10, 0), (8, 5)])
        recognizer = odgr.make_recognizer("inverse-planning", odgr.make_domain("plane")).adapt(goals)
        return recognizer.infer(odgr.Trace(scale * states)).probabilities

    walk = np.linspace((0, 0), (4, 0), 9)
    for scale, states in [(1e4, walk), (1e-4, walk), (1, walk[::4]), (1, walk.repeat(3, axis=0))]:
        assert np.allclose(belief(scale, states), belief(1, walk))


def test_a_sloppy_actor_is_recognized_with_less_confidence():
    recognizer = odgr.make_recognizer("inverse-planning", odgr.make_domain("map", map=["." * 21]))
    recognizer.adapt([(20, 0), (0, 0)])
    careful, sloppy = (
        recognizer.infer(odgr.Trace([(x, 0) for x in way])).probabilities[0]
        for way in ([10, 11, 12, 13], [10, 9, 10, 11, 10, 11, 12, 11, 12, 13])
    )
    assert careful > sloppy > 0.5


@pytest.mark.parametrize("name", ["inverse-planning", "cost-difference"])
@pytest.mark.parametrize("kind, facing", [("grid", (2,)), ("map", ())])
def test_the_goal_behind_an_actor_who_starts_elsewhere_does_not_lead(name, kind, facing):
    corridor = odgr.make_domain(kind, map=["#" * 13, "#S..........#", "#" * 13])
    back = odgr.Trace([(x, 1, *facing) for x in (10, 9, 8)])
    assert odgr.make_recognizer(name, corridor).adapt([(3, 1), (11, 1)]).infer(back).probabilities[0] > 0.7
