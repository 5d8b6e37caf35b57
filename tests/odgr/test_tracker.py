"""A tracker answers as separate streams do, and `explain` as `infer` does."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import odgr

IDS = [0, "0", ("camera", 7), None, 2.5, frozenset("ab")]
MOVES = st.tuples(
    st.sampled_from(["step", "step", "states only", "drop"]), st.permutations(range(6)), st.integers(1, 6)
)
few = settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
MAZE = odgr.make_domain("four-rooms")


def with_memory(recognizer, traces):
    for own in traces.values():
        recognizer.remember(own[1]).remember(own[2])
    return recognizer


@pytest.mark.parametrize("remembers", [False, True])
def test_a_tracker_equals_separate_streams_under_any_interleaving(shipped, remembers):
    recognizer, traces = shipped
    recognizer = with_memory(recognizer, traces) if remembers else recognizer
    paths = [trace for own in traces.values() for trace in own[3:6]]

    @few
    @given(st.lists(MOVES, min_size=8, max_size=12))
    def check(moves):
        tracker, streams, seen = recognizer.tracker(), {}, {}
        for kind, order, count in moves:
            actors = order[:count]
            if kind == "drop":
                tracker.drop([IDS[i] for i in actors if streams.pop(i, None) and seen.pop(i)])
                continue
            steps = [paths[i][[min(seen.get(i, 0), len(paths[i]) - 1)]] for i in actors]
            states = [step.states[0] for step in steps]
            mixes_parts = recognizer.name != "graql"
            actions = None if kind == "states only" and mixes_parts else [step.actions[0] for step in steps]
            found = tracker.update([IDS[i] for i in actors], states, actions)
            for row, i in enumerate(actors):
                seen[i] = seen.get(i, 0) + 1
                belief = streams.setdefault(i, recognizer.stream()).update(
                    states[row], actions and actions[row]
                )
                assert np.allclose(found[row], belief.probabilities, rtol=0, atol=1e-6)
            assert set(tracker.ids) == {IDS[i] for i in streams}

    check()


@pytest.mark.parametrize("remembers", [False, True])
def test_an_explanation_adds_up_to_the_belief(shipped, remembers):
    recognizer, traces = shipped
    recognizer = with_memory(recognizer, traces) if remembers else recognizer
    whole = next(iter(traces.values()))[0]

    @few
    @given(st.sets(st.integers(0, len(whole) - 1), min_size=1))
    def check(steps):
        trace = whole[sorted(steps)]
        table, belief = recognizer.explain(trace), recognizer.infer(trace)
        last = table[table["step"] == len(trace) - 1]
        assert tuple(last["goal"]) == belief.goals and len(table) == len(trace) * len(last)
        assert np.allclose(last["probability"], belief.probabilities, rtol=0, atol=1e-6)
        total = table["evidence"].to_numpy().reshape(len(trace), -1).sum(axis=0)
        assert np.allclose(softmax(total + np.log(np.arange(len(last)) + 1)), last["probability"])

    check()


def test_a_bad_row_names_its_actor_and_changes_nobody(shipped, monkeypatch):
    monkeypatch.setattr("odgr.inference.tracker.PAIRS_AT_ONCE", 1)  # the good rows are stepped first
    recognizer, traces = shipped
    trace, (tracker, untouched) = next(iter(traces.values()))[0], (recognizer.tracker(), recognizer.tracker())

    def step(one, number, ids=("ann", "bo")):
        return one.update(ids, trace.states[[number] * len(ids)], trace.actions[[number] * len(ids)])

    step(tracker, 0), step(untouched, 0)
    good = trace.states[1]
    for bad in (good * np.nan, good[:-1], good + 1e12, "north"):
        with pytest.raises(odgr.InputError, match="actor 'bo'"):
            tracker.update(["ann", "cy", "bo"], [good, good, bad], trace.actions[[1, 1, 1]])
    assert tracker.ids == ("ann", "bo")
    assert (step(tracker, 2, ["cy", "ann", "bo"]) == step(untouched, 2, ["cy", "ann", "bo"])).all()


@pytest.mark.parametrize(
    ("ids", "rows", "message"),
    [
        (["a", "a"], 2, "listed twice"),
        (["a", "b"], 3, "2 ids but 3 states"),
        ("ab", 2, "must be a list"),
        ([["a"], ["b"]], 2, "hashable"),
        ([1.0, np.nan], 2, "missing"),
    ],
)
def test_wrong_ids_are_refused(ids, rows, message):
    tracker = odgr.make_recognizer("bayes", MAZE).adapt(MAZE.tasks["L1"]).tracker()
    with pytest.raises(odgr.InputError, match=message):
        tracker.update(ids, np.tile(MAZE.start, (rows, 1)))
    with pytest.raises(odgr.InputError, match="not being followed"):
        tracker.drop(["a"])
    assert len(tracker) == 0 and tracker.update([], []).shape == (0, 3)


def test_a_frame_of_a_table_is_a_step():
    tracker = odgr.make_recognizer("bayes", MAZE).adapt(MAZE.tasks["L1"]).tracker()
    frame = pd.DataFrame(MAZE.random_states(np.random.default_rng(0), 3), index=[9, 4, 7]).assign(
        who=[5, 6, 7]
    )
    assert tracker.update(frame["who"], frame[[0, 1, 2, 3]]).shape == (3, 3) and tracker.ids == (5, 6, 7)


def test_memory_stays_flat_as_actors_come_and_go():
    tracker = odgr.make_recognizer("bayes", MAZE).adapt(MAZE.tasks["L1"]).tracker()
    states, held = np.tile(MAZE.start, (50, 1)), []
    tracker.update(range(50), states)
    tracemalloc.start()
    for first in range(0, 1000, 10):
        tracker.update(range(first, first + 50), states)
        tracker.drop(range(first, first + 10))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[20] < 50_000  # the 800 actors who left in between held 2 MB


@pytest.mark.parametrize(
    "ids, states, message",
    [
        ({"a", "b"}, np.eye(2), "a set has no order"),
        (pd.DataFrame({"site": [1, 1], "tag": [1, 2]}), np.eye(2), "ids must be a list"),
        (["a", pd.NA], np.eye(2), "is missing"),
        (["a", ("b", pd.NaT)], np.eye(2), "is missing"),
        (["a", "b"], np.ma.masked_equal([[1, 1], [-99, 1]], -99), "actor 'b'.*NaN"),
        (["a", "b"], pd.Series([(1, 1), (2,)]), "actor 'b'"),
    ],
)
def test_rows_that_cannot_be_matched_to_actors_are_refused(ids, states, message):
    tracker = odgr.make_recognizer("inverse-planning", odgr.make_domain("plane")).adapt(np.eye(2)).tracker()
    with pytest.raises(odgr.InputError, match=message):
        tracker.update(ids, states)
    assert not len(tracker)
