"""The domains map, graph and plane: their costs, their files and their faults."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph

import odgr

ROWS = ["..T..", ".@@.G", "S...W"]
MOVING_AI = "type octile\nheight 3\nwidth 5\nmap\n" + "\n".join(ROWS) + "\n"


def all_costs(domain, places):
    vectors = domain.goal_vectors(places)
    by_pairs = domain.cost(vectors.repeat(len(places), axis=0), np.tile(vectors, (len(places), 1)))
    table = domain.costs_to(vectors)(vectors)
    assert np.array_equal(by_pairs, table.ravel())
    return table


@given(st.integers(0, 10**6), st.integers(1, 7), st.integers(1, 7), st.sampled_from([4, 8]))
def test_map_costs_are_scipys_on_a_graph_built_cell_by_cell(seed, width, height, moves):
    walls = np.random.default_rng(seed).random((height, width)) < 0.3
    walls[0, 0] = False
    cells = [(x, y) for y, x in np.argwhere(~walls).tolist()]
    weights = np.zeros((len(cells), len(cells)))
    for (i, (x, y)), (j, (u, v)) in itertools.permutations(enumerate(cells), 2):
        length = np.hypot(x - u, y - v)
        if length <= (1 if moves == 4 else 1.5) and not walls[y, u] and not walls[v, x]:
            weights[i, j] = length
    domain = odgr.make_domain("map", map=["".join(row) for row in np.where(walls, "@", ".")], moves=moves)
    expected = csgraph.floyd_warshall(weights)
    assert np.allclose(all_costs(domain, cells), expected)
    bounds = domain.least_cost(np.zeros((len(cells), 2)), np.array(cells))
    assert (bounds <= expected[0] + 1e-9).all()


@given(st.integers(0, 10**6), st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiDiGraph]))
def test_graph_costs_are_networkxs(seed, kind):
    rng, graph = np.random.default_rng(seed), kind()
    nodes = (rng.permutation(7) * 10**9 - 5).tolist()
    graph.add_nodes_from(nodes)
    for start, end in rng.choice(nodes, (12, 2)).tolist():
        graph.add_edge(start, end, weight=int(rng.integers(4)))  # loops, repeats and weights of 0 among them
    lengths = dict(nx.all_pairs_dijkstra_path_length(graph))
    expected = [[lengths[start].get(end, np.inf) for end in nodes] for start in nodes]
    assert np.array_equal(all_costs(odgr.make_domain("graph", graph=graph), nodes), expected)


def test_a_matrix_is_directed_and_a_file_is_not(tmp_path):
    matrix = sparse.coo_matrix(([1.5, 2], ([0, 1], [1, 2])), (3, 3))
    assert all_costs(odgr.make_domain("graph", graph=matrix), [0, 2]).tolist() == [[0, 3.5], [np.inf, 0]]
    for text in ("from,to,km\n0,1,1.5\n1,2,2\n", "# roads\r\n0;1;1,5\r\n1;2;2\r\n", "0 1 1.5\n\n1 2 2"):
        (path := tmp_path / "edges.csv").write_text(text)
        assert all_costs(odgr.make_domain("graph", graph=path), [0, 2]).tolist() == [[0, 3.5], [3.5, 0]]


@pytest.mark.parametrize(
    "text, message",
    [
        ("from,to,weight\n1,2,\n", "line 2: expected two whole-number nodes"),
        ("edge_id,a,b\n0,1,2", "name one column 'from' and one 'to'"),
        ("u,v,lanes\n1,2,2", "weight='lanes', or weight=False"),
        ("u,v,length,travel_time\n1,2,50,4", "weight='length' or weight='travel_time'"),
        ("u,v,oneway\n1,2,maybe", "line 2: oneway must be one of"),
        ("1,2,1\n2,1,10\n2,3,1", "two costs.*directed=True"),
        ("from\tto\tlength\n1\t2\t900\n2\t3\t1,300", "line 3: write 1,300 as 1300 or as 1.300"),
        ("u,v,w\nhall,1,3\n1,2,3", "line 2: expected two whole-number nodes"),
        ('from,to\n"1,000",2', "line 2: expected two whole-number nodes"),
        ("1,2\n3,,4", "line 2: expected two whole-number nodes"),
        ("1;2.000;5", "line 1: expected two whole-number nodes"),
        ("1 2 1\n2 3 -4", "line 2: the edge from 2 to 3 has the weight -4"),
    ],
)
def test_a_file_of_edges_is_not_guessed_at(tmp_path, text, message):
    (path := tmp_path / "edges.csv").write_text(text)
    with pytest.raises(odgr.InputError, match=message):
        odgr.make_domain("graph", graph=path)


@pytest.mark.parametrize(
    "text, options, there, back",
    [
        ("weight,from,to\n5,1,2", {}, 5, 5),
        (",source,target\n0,1,2", {}, 1, 1),
        ("target,source\n2,1", {"directed": True}, 1, np.inf),
        ("from,to,cost\n1,2,1\n2,1,10", {}, 1, 10),
        ("from,to,cost\n1,2,1\n2,1,10", {"directed": False}, 1, 1),
        ("# Directed graph\n# FromNodeId\tToNodeId\n1\t2", {}, 1, np.inf),
        ("# Undirected graph of roads from A to B\n# to from km\n1 2 3", {}, 3, 3),
        ("u,v,oneway\n1,2,0", {}, 1, 1),
        ('u,v,key,oneway,length,name\n1,2,0,True,7.5,"A; B"\n2,3,0,False,1,', {}, 7.5, np.inf),
        ("u,v,length,travel_time\n1,2,50,4", {"weight": "travel_time"}, 4, 4),
        ("u,v,lanes\n1,2,2", {"weight": False}, 1, 1),
        ("1\t2\t1,250\n2\t3\t0,5", {}, 1.25, 1.25),
    ],
)
def test_a_file_of_edges_means_what_it_says(tmp_path, text, options, there, back):
    (path := tmp_path / "edges.csv").write_text(text)
    domain = odgr.make_domain("graph", graph=path, **options)
    assert domain.cost([[1], [2]], domain.goal_vectors([2, 1])).tolist() == [there, back]


def test_the_cost_among_a_graphs_attributes():
    def cost(**options):
        return odgr.make_domain("graph", graph=streets, **options).cost([[1]], [[3]]).item()

    streets = nx.MultiDiGraph()
    streets.add_weighted_edges_from(
        [(1, 2, 50), (2, 3, 50), (1, 3, 900)], "length", oneway=True, speed_kph=30
    )
    assert (cost(), cost(weight=False)) == (100, 1)
    streets.add_edge(3, 4, travel_time=2)
    with pytest.raises(odgr.InputError, match="weight='length' or weight='travel_time'"):
        cost()
    with pytest.raises(odgr.InputError, match="from 3 to 4 has the weight None"):
        cost(weight="length")


def test_the_published_costs(data):
    """The file's other four rows state costs that no shortest way has."""
    lines = data("maps/sample.GR").read_text().splitlines()
    for row in (4, 5, 7, 8, 9, 10):
        name, cost, _, *numbers = lines[row].split(",")
        domain = odgr.make_domain("map", map=data("maps/" + name.replace("Maze", "maze")))
        start, goal = np.array(numbers[:4], float).reshape(2, 1, 2)
        assert domain.cost(start, goal) == pytest.approx(float(cost), abs=1e-3)


@pytest.mark.parametrize(
    "content",
    [
        MOVING_AI.replace("\n", "\r\n").encode(),
        MOVING_AI.replace("\n", "\r").encode(),
        MOVING_AI.replace("\n", " \t\n\n").encode("utf-8-sig"),
        MOVING_AI.strip().encode("utf-16"),
        MOVING_AI.replace("height 3\nwidth 5", "Width  5\nHeight\t3").encode(),
        "\n".join(ROWS).replace("@", "#").encode(),
    ],
)
def test_a_map_as_people_save_it(tmp_path, content):
    (path := tmp_path / "a.map").write_bytes(content)
    walls = odgr.make_domain("map", map=str(path)).scene().walls
    assert np.argwhere(walls).tolist() == [[0, 2], [1, 1], [1, 2], [2, 4]] and walls.shape == (3, 5)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("width 5", "width 6", "line 5: row 0 has 5 cells, but the header's width is 6"),
        ("height 3", "height 4", "there are 3 rows, but the header's height is 4"),
        ("height 3", "height 2", "line 7: there are 3 rows"),
        ("height 3", "height three", "line 2"),
        ("height 3\n", "", "has no height"),
        (".@@", ".@?", r"line 6: unknown terrain '\?' at \(2, 1\)"),
        ("height 3\nwidth 5", "height 5000\nwidth 5000", "the limit is 4,096 x 4,096"),
        (MOVING_AI, "\n", "is empty"),
    ],
)
def test_a_bad_map_is_named_with_its_place(tmp_path, old, new, message):
    (path := tmp_path / "bad.map").write_text(MOVING_AI.replace(old, new))
    with pytest.raises(odgr.InputError, match=f"bad.map.*{message}"):
        odgr.make_domain("map", map=path)


@pytest.mark.parametrize(
    "graph, message",
    [
        (nx.DiGraph([(3, 4, {"weight": -1})]), "from 3 to 4 has the weight -1"),
        (nx.Graph([(3, 4, {"weight": "far"})]), "from 3 to 4 has the weight 'far'"),
        (sparse.csr_array([[0, 1], [np.nan, 0]]), "from 1 to 0 has the weight nan"),
        (sparse.csr_array([[0, 1]]), "must be square"),
        (nx.Graph([(1.5, 2)]), "1.5 is neither text nor a whole number"),
        (nx.Graph(), "no nodes"),
    ],
)
def test_a_bad_graph_is_named_with_its_place(graph, message):
    with pytest.raises(odgr.InputError, match=message):
        odgr.make_domain("graph", graph=graph)


@pytest.mark.parametrize("name", ["inverse-planning", "cost-difference"])
@pytest.mark.parametrize(
    "goals, states, message",
    [
        ([(0, 0), (2, 0)], [(0, 0)], r"goal \(2, 0\) is in a wall"),
        ([(0, 0), (1, 0)], [(1, 0), (2, 0)], r"states\[1\] = \(2, 0\) is in a wall"),
        ([(0, 0), (1, 0)], [(-1, 0)], "outside the 4 x 1 map"),
        ([(0, 0), (1, 0)], [(0.5, 0)], "whole numbers"),
        ([(0, 0), (3, 0)], [(1, 0)], r"goal \(3, 0\) cannot be reached from \(1, 0\)"),
    ],
)
def test_a_bad_place_is_named(name, goals, states, message):
    with pytest.raises(odgr.InputError, match=message):
        odgr.make_recognizer(name, odgr.make_domain("map", map=["..#."])).adapt(goals).infer(
            odgr.Trace(states)
        )


def test_recognizers_that_train_point_to_one_that_does_not():
    for name in ("bayes", "graql", "gc-draco", "bg-graml"):
        with pytest.raises(odgr.UnsupportedError, match="inverse-planning"):
            odgr.make_recognizer(name, odgr.make_domain("map", map=["..."]))


@pytest.mark.parametrize(
    "text",
    ["from node,to node,travel time\n0,1,1.5\n", '0,\t1,\t"1.5"\n', "Roads\nsourceId;targetId;km\n0;1;1,5"],
)
def test_headers_of_several_words(tmp_path, text):
    (path := tmp_path / "edges.csv").write_text(text)
    domain = odgr.make_domain("graph", graph=path, directed=True)
    assert all_costs(domain, [0, 1]).tolist() == [[0, 1.5], [np.inf, 0]]


def test_an_undirected_graph_has_both_ways_and_any_attributes():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, "1.0,2.0!", "pos")
    domain = odgr.make_domain("graph", graph=graph, directed=True)
    assert all_costs(domain, [0, 2]).tolist() == [[0, 2], [2, 0]]


def test_a_name_that_spells_a_node_is_still_a_name(tmp_path):
    recognizer = odgr.make_recognizer("inverse-planning", odgr.make_domain("graph", graph=nx.path_graph(20)))
    trace = odgr.Trace([[9], [10], [11]])
    assert recognizer.adapt({"18": 1, "3": 19}).infer(trace).best == "3"
    with pytest.raises(odgr.InputError, match="name must be text"):
        recognizer.adapt({18: 1, 3: 19})
    with pytest.raises(odgr.InputError, match="'hall' is not among the goals"):
        recognizer.remember(trace, "hall")
    odgr.animate_belief(recognizer.adapt({"$a_$": 1, "b": 19}), trace, tmp_path / "text.png")
    assert (tmp_path / "text.png").exists()


def test_a_node_is_a_state_for_streams_and_trackers():
    domain = odgr.make_domain("graph", graph=nx.path_graph(20))
    recognizer = odgr.make_recognizer("inverse-planning", domain).adapt([1, 19])
    stream, tracker = recognizer.stream(), recognizer.tracker()
    for node in (9, 10):
        streamed, tracked = stream.update(node), tracker.update(["a", "b"], np.array([node, 5]))
    expected = recognizer.infer(odgr.Trace([[9], [10]])).probabilities
    assert np.allclose([streamed.probabilities, tracked[0]], expected)
