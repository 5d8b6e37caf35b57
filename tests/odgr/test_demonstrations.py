"""Recognition from demonstrations, on simulated movements and on people's reaches."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import odgr
from odgr.recognizers.demonstrations.augmentation import random_summary, track_of
from odgr.recognizers.demonstrations.recognizer import from_demonstrations
from odgr.recognizers.demonstrations.summary import fit_scaler
from odgr.recordings.files import read_traces
from odgr.stats.beliefs import prefix_trials
from odgr.studies.simulated import GOALS, PLAIN, SCENARIOS, goal_point

LINE = odgr.Trace([(0, 0), (1, 1)])


def draw(movement, count, seed, goals=range(GOALS)):
    rng = np.random.default_rng(seed)
    return [(movement.draw(goal, rng), goal) for goal in goals for _ in range(count)]


def accuracy(recognizer, tests, prefix):
    return prefix_trials(recognizer, tests, [prefix])["credit"].mean()


@pytest.fixture(scope="module")
def plain():
    return from_demonstrations(draw(PLAIN, 5, 0))


@pytest.mark.parametrize(
    "name",
    [
        "mixed units, constant and noise columns",
        "starts anywhere",
        "two routes a goal",
        "same end, one demonstration",
    ],
)
def test_other_demonstrations(name):
    count, shown, hidden = SCENARIOS[name]
    assert accuracy(from_demonstrations(draw(shown, count, 2)), draw(hidden, 6, 3), 1.0) >= 0.85


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name.startswith("test")])
def test_other_recordings(plain, name):
    assert accuracy(plain, draw(SCENARIOS[name][2], 6, 3), 0.7) >= 0.9


def test_a_late_start_and_a_single_state(plain):
    for trace, goal in draw(PLAIN, 2, 4):
        assert plain.infer(trace[len(trace) // 2 :]).best == plain.infer(trace[-1:]).best == goal


def test_probabilities_follow_the_evidence(plain):
    trials = prefix_trials(plain, draw(PLAIN, 15, 5), [0.02, 0.2, 1.0]).groupby("prefix").mean()
    assert trials["confidence"][0.02] < 0.4 and trials["confidence"][1.0] > 0.95
    assert (trials["confidence"] - trials["credit"]).abs().max() < 0.2


def test_a_stream_agrees_with_infer_and_survives_a_bad_step(plain):
    ((trace, _),), stream = draw(PLAIN, 1, 6, [2]), plain.stream()
    for state in trace.states[:15]:
        belief = stream.update(state)
        with pytest.raises(odgr.InputError, match="far outside"):
            stream.update([1e300, 0])
    assert np.allclose(belief.probabilities, plain.infer(trace[:15]).probabilities)
    assert np.isclose(belief.probabilities.sum(), 1)


def test_units_and_labels_change_nothing(plain):
    names = [None, "door", (1, "a"), frozenset({2}), 2.5, int]

    def convert(trace):
        return odgr.Trace(trace.states * [1e6, 1e-6] + [5e6, 0])

    other = from_demonstrations((convert(trace), names[goal]) for trace, goal in draw(PLAIN, 5, 0))
    for trace, goal in draw(PLAIN, 1, 7):
        assert other.infer(convert(trace)).best is names[goal]
        ours, theirs = plain.infer(trace[:12]), other.infer(convert(trace[:12]))
        assert np.allclose(ours.probabilities, theirs.probabilities, atol=1e-3)


@pytest.mark.parametrize("shown, scale", [((0, 2), 1), ((0, 1, 3, 4), 100)])
def test_goals_that_nobody_demonstrated(shown, scale):
    """Two goals are enough where coordinates are the state's own; other units need more."""
    places = {goal: scale * goal_point(goal) for goal in range(GOALS)}
    recognizer = from_demonstrations(draw(PLAIN, 4, 8, shown), places)
    assert accuracy(recognizer, draw(PLAIN, 4, 9), 1.0) >= 0.9


def test_points_are_their_own_coordinates():
    places = [tuple(goal_point(goal)) for goal in range(GOALS)]
    recognizer = from_demonstrations([(trace, places[goal]) for trace, goal in draw(PLAIN, 3, 8, (0, 2, 4))])
    recognizer.adapt([list(place) for place in places])
    assert all(recognizer.infer(trace).best == list(places[goal]) for trace, goal in draw(PLAIN, 2, 9))


@pytest.fixture(scope="module")
def crowd():
    """Enough demonstrations for trees, and three times as many of goal 0."""
    shown = draw(PLAIN, 8, 0, (0, 0, 0, 2, 4))
    return from_demonstrations(shown, {goal: goal_point(goal) for goal in range(GOALS)})


def test_how_often_a_goal_was_demonstrated_is_its_prior_unless_one_is_given(crowd):
    start, goals = draw(PLAIN, 1, 1)[0][0][:2], [0, 2, 4, 1]
    usual = crowd.adapt(goals).infer(start).probabilities
    even = crowd.adapt(goals, [1, 1, 1, 1]).infer(start).probabilities
    assert np.allclose(usual / even / (usual / even)[1], np.array([25, 9, 9, 9]) / 9)


def test_trees_leave_room_for_goals_that_nobody_demonstrated(crowd):
    assert crowd._model.forests and accuracy(crowd.adapt(range(GOALS)), draw(PLAIN, 4, 9), 1.0) >= 0.9


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name.startswith("test")])
def test_trees_bear_other_recordings(crowd, name):
    assert accuracy(crowd.adapt([0, 2, 4]), draw(SCENARIOS[name][2], 8, 3, (0, 2, 4)), 0.7) >= 0.9


def test_a_saved_copy_a_tracker_and_an_explanation_agree_with_infer(crowd, tmp_path, monkeypatch):
    traces = [trace[:9] for trace, _ in draw(PLAIN, 1, 2)]
    expected = [crowd.adapt(range(GOALS)).infer(trace).probabilities for trace in traces]
    crowd.save(tmp_path / "crowd.odgr")
    monkeypatch.setitem(sys.modules, "sklearn.ensemble", None)  # nothing is fitted again
    loaded = odgr.load_recognizer(tmp_path / "crowd.odgr")
    tracker = loaded.tracker()
    *_, last = (tracker.update(range(GOALS), step) for step in np.stack([t.states for t in traces], axis=1))
    assert np.allclose(last, expected, atol=1e-6)
    assert np.allclose(loaded.explain(traces[0])["probability"][-GOALS:], expected[0], atol=1e-6)


def test_a_trace_in_other_units_is_refused_also_after_loading(tmp_path):
    metres, centimetres = (odgr.Trace(LINE.states, units=[unit] * 2) for unit in ("m", "cm"))
    from_demonstrations([(metres, "up"), (LINE[::-1], "down")]).save(tmp_path / "saved.odgr")
    with pytest.raises(odgr.InputError, match="is in cm, but the demonstrations are in m"):
        odgr.load_recognizer(tmp_path / "saved.odgr").infer(centimetres)
    with pytest.raises(odgr.InputError, match="is in cm"):
        from_demonstrations([(metres, "up"), (centimetres, "down")])


def test_the_smallest_demonstrations():
    assert from_demonstrations([(LINE, "only")]).infer(LINE).probabilities.tolist() == [1]
    points = from_demonstrations([(odgr.Trace([[0]]), "low"), (odgr.Trace([[5]]), "high")])
    assert [points.infer(odgr.Trace([[x]])).best for x in (0.5, 4)] == ["low", "high"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (([],), "no demonstrations"),
        (([LINE],), "must be a pair"),
        (([("door", LINE)],), "must be an odgr.Trace"),
        (([(LINE, [1, 2])],), "not hashable"),
        (([(LINE, float("nan"))],), "NaN"),
        (([(LINE, 1), (odgr.Trace([[1]]), 2)],), "demonstration 1 has 1 numbers"),
        (([(odgr.Trace(None, [1]), 1)],), "has no states"),
        (([(LINE[:1], 1), (LINE[:1], 2)],), "every state of the demonstrations is the same"),
        (([(LINE, 1)], {2: (0, 0)}), "goal 1 has no coordinates"),
        (([(LINE, 1)], {1: (0, 0), 2: (0,)}), "must be 2 finite numbers"),
    ],
)
def test_bad_demonstrations(arguments, message):
    with pytest.raises(odgr.InputError, match=message):
        from_demonstrations(*arguments)


def test_it_needs_no_torch():
    code = (
        "import sys, odgr; a, b = odgr.Trace([[0], [1]]), odgr.Trace([[0], [-1]]);"
        "print(odgr.from_demonstrations([(a, 'up'), (b, 'down')]).infer(b).best, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["down", "False"]


def test_human_reaching(data):
    columns = {
        "episode": "interval_label",
        "goal": "interval_label",
        "state": "h_Wrist_x,h_Wrist_y,h_Wrist_z",
    }
    files = [data(f"reaching/p0{i}_h_complete_data.csv") for i in range(1, 6)]
    people = [[(each.trace, each.goal) for each in read_traces(file, **columns)] for file in files]
    scores = []
    for tests in people:
        recognizer = from_demonstrations([pair for own in people if own is not tests for pair in own])
        scores.append([accuracy(recognizer, tests, prefix) for prefix in (0.3, 0.5, 0.7, 1.0)])
    assert (np.mean(scores, axis=0) >= [0.15, 0.45, 0.80, 0.95]).all()


def test_a_late_start_in_cross_validation_lies_within_the_trace():
    walk, rng = np.linspace((0, 0), (1, 2), 50), np.random.default_rng(0)
    scaler = fit_scaler([walk], 50)
    take = track_of(walk, scaler)
    places = np.array([random_summary(take, scaler, rng)[:2] for _ in range(10_000)])
    assert np.abs(places).max() < 10


@pytest.mark.parametrize("count", [6, 60])
def test_a_prefix_that_says_nothing_gets_the_prior(count):
    def fork(goal):
        """A stem that each walk bends in its own way, and then a turn to the goal."""
        time = np.linspace(0, 1, rng.integers(30, 60))
        side = (2 * goal - 1) * np.clip(2 * time - 1, 0, 1) + rng.normal(0, 0.1) * np.sin(np.pi * time)
        return odgr.Trace(np.c_[side, time] + rng.normal(0, 0.01, (len(time), 2)).cumsum(axis=0)), goal

    rng = np.random.default_rng(count)
    recognizer = from_demonstrations([fork(i % 2) for i in range(count)])
    trials = prefix_trials(recognizer, [fork(i % 2) for i in range(60)], [0.1, 0.2, 0.3, 0.4, 0.5, 0.9])
    assert trials.query("prefix <= 0.5")["log_loss"].mean() == pytest.approx(np.log(2), abs=0.01)
    assert trials.query("prefix == 0.9")["log_loss"].mean() < 0.1


def test_trees_and_templates_of_format_1_give_their_old_answers(tmp_path):
    fixtures = Path(__file__).parent / "fixtures"
    odgr.load_recognizer(fixtures / "demonstrations_trees_v1.odgr").save(tmp_path / "again.odgr")
    for file in (fixtures / "demonstrations_trees_v1.odgr", tmp_path / "again.odgr"):
        recognizer = odgr.load_recognizer(file)
        for case in json.loads((fixtures / "demonstrations_trees_v1.json").read_text()):
            belief = recognizer.infer(odgr.Trace(case["states"]))
            assert np.allclose(belief.probabilities, case["probabilities"], rtol=0, atol=1e-5)
