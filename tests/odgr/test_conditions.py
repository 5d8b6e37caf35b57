"""Goals that many places meet, nodes with names, and a trace's final state."""

import networkx as nx
import numpy as np
import pytest

import odgr

UNTRAINED = ["nearest-goal", "cost-difference", "inverse-planning"]
HOUSE = nx.Graph([("porch", "hall"), ("hall", "kitchen"), ("kitchen", "pantry"), ("hall", "12"), ("12", 7)])
CASES = {
    "map": (
        {"map": ["......."] * 3},
        {"east": {(6, 0), (6, 1), (6, 2)}, "west": (0, 1)},
        [(3, 1), (4, 1), (5, 1)],
    ),
    "plane": ({}, {"east": odgr.Region((5, -90), (90, 1)), "west": (-4, 0)}, [(0, 0), (1, 0), (2, 0)]),
    "graph": (
        {"graph": HOUSE},
        {"east": {"kitchen", "pantry"}, "west": {"12", 7}},
        [["porch"], ["hall"], ["kitchen"]],
    ),
}


@pytest.mark.parametrize("name", UNTRAINED)
@pytest.mark.parametrize("kind", CASES)
def test_a_condition_is_recognized_saved_and_drawn(kind, name, tmp_path):
    options, goals, states = CASES[kind]
    domain, trace = odgr.make_domain(kind, **options), odgr.Trace(states)
    recognizer = odgr.make_recognizer(name, domain).adapt(goals)
    belief, stream = recognizer.infer(trace), recognizer.stream()
    assert belief.leaders == ("east",)
    assert np.allclose([stream.update(state) for state in states][-1].probabilities, belief.probabilities)
    recognizer.save(tmp_path / "saved.odgr")
    assert np.array_equal(
        odgr.load_recognizer(tmp_path / "saved.odgr").infer(trace).probabilities, belief.probabilities
    )
    if name == "nearest-goal":
        assert (
            len(
                odgr.plot_trace(
                    domain, domain.route(states[0][0] if kind == "graph" else states[0], goals["east"]), goals
                ).texts
            )
            == 2
        )


def test_a_set_costs_what_its_nearest_member_does():
    rng = np.random.default_rng(0)
    graph = nx.gnp_random_graph(30, 0.08, seed=0, directed=True)
    domain, states = odgr.make_domain("graph", graph=graph), np.arange(30)[:, None]
    single = domain.costs_to(domain.goal_vectors(range(30)))(states)
    sets = [set(rng.choice(30, size).tolist()) for size in (1, 2, 5, 9)]
    vectors = domain.goal_vectors([domain.parse_goal(each) for each in sets])
    wanted = np.column_stack([single[:, list(each)].min(axis=1) for each in sets])
    assert np.array_equal(domain.costs_to(vectors)(states), wanted)
    assert np.array_equal(domain.cost(states, vectors[2:3]), wanted[:, 2])


def test_names_stay_names():
    domain = odgr.make_domain("graph", graph=HOUSE)
    assert domain.route("porch", 7).ravel().tolist() == ["porch", "hall", "12", 7]
    recognizer = odgr.make_recognizer("inverse-planning", domain).adapt(["pantry", 7])
    assert recognizer.tracker().update(["ann", "bo"], ["kitchen", "12"]).shape == (2, 2)
    assert recognizer.infer(odgr.Trace(domain.route("porch", 7))).best == 7
    with pytest.raises(odgr.InputError, match="'cellar' is not a node"):
        recognizer.infer(odgr.Trace([["hall"], ["cellar"]]))
    with pytest.raises(odgr.InputError, match="spell one number"):
        odgr.make_domain("graph", graph=nx.Graph([(7, "07")]))


@pytest.mark.parametrize(
    "kind, goal, message",
    [
        ("map", set(), "one place or more"),
        ("map", {(0, 0), (9, 0)}, "outside"),
        ("plane", odgr.Region((1, 1), (0, 2)), "is empty"),
    ],
)
def test_a_bad_condition_is_refused(kind, goal, message):
    with pytest.raises(odgr.InputError, match=message):
        odgr.make_domain(kind, **CASES[kind][0]).parse_goal(goal)


@pytest.mark.parametrize("name", UNTRAINED)
def test_the_final_state_counts_only_with_the_last_step(name, tmp_path):
    (path := tmp_path / "walk.csv").write_text("y,x,action\n0,1,1\n1,1,1\n1,2,\n")
    odgr.write_traces(tmp_path / "walk.jsonl", [odgr.read_traces(path)[0].trace])
    trace = odgr.read_traces(tmp_path / "walk.jsonl")[0].trace
    recognizer = odgr.make_recognizer(name, odgr.make_domain("map", map=["#.#", "..."])).adapt(
        [(0, 1), (2, 1)]
    )
    whole = recognizer.infer(odgr.Trace([(1, 0), (1, 1), (2, 1)]))
    assert whole.leaders == ((2, 1),) and len(trace) == 2
    assert np.allclose(recognizer.infer(trace[:2]).probabilities, whole.probabilities)
    assert np.allclose(recognizer.explain(trace)["probability"][-2:], whole.probabilities)
    assert trace[:1].final_state is None and len(recognizer.infer(trace[:1]).leaders) == 2
