"""The names of columns travel with the data, and are matched or refused wherever a trace is read."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import odgr

FIXTURES = Path(__file__).parent / "fixtures"
ALONG = np.linspace(0, 1, 20)[:, None]


def walk(end, columns=("x_m", "y_m"), start=0):
    return pd.DataFrame(start + ALONG * end, columns=list(columns))


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    """Saved and loaded. Its second demonstration has the columns in another order."""
    shown = [(odgr.Trace(walk([5, 0])), "door"), (odgr.Trace(walk([0, 5])[["y_m", "x_m"]]), "desk")]
    odgr.from_demonstrations(shown).save(path := tmp_path_factory.mktemp("names") / "hall.odgr")
    return odgr.load_recognizer(path)


def answers(recognizer, frame):
    """The last probabilities, by each way in which named states can be passed."""
    found = [recognizer.infer(odgr.Trace(frame)[:]).probabilities]
    for rows in (frame.to_dict("records"), [row for _, row in frame.iterrows()]):
        stream = recognizer.stream()
        found.append([stream.update(row) for row in rows][-1].probabilities)
    tracker = recognizer.tracker()
    return [*found, [tracker.update(["ann"], frame.iloc[[i]]) for i in range(len(frame))][-1][0]]


@pytest.mark.parametrize("columns", [["y_m", "x_m"], ["Pos Y (m)", "Pos X (m)"], ["y", "x"]])
def test_demonstrations_go_by_names(hall, columns):
    expected = hall.infer(odgr.Trace(ALONG * [4, 1]))
    assert expected.best == "door"
    assert np.allclose(answers(hall, walk([1, 4], columns).assign(battery=80)), expected.probabilities)


@pytest.mark.parametrize(
    "columns, message", [(["a", "b"], "have x_m, y_m"), (["x", "z"], "have x_m"), (["y_cm", "x_cm"], "in cm")]
)
def test_other_columns_are_refused(hall, columns, message):
    frame = walk([4, 1], columns)
    for ask in (lambda: hall.infer(odgr.Trace(frame)), lambda: hall.tracker().update(["ann"], frame[:1])):
        with pytest.raises(odgr.InputError, match=message):
            ask()


@pytest.mark.parametrize("columns", [["y", "x"], ["hand_y", "hand_x"], ["obs_1", "obs_0"], ["north", "east"]])
def test_a_domain_goes_by_names(columns):
    recognizer = odgr.make_recognizer("nearest-goal", odgr.make_domain("plane")).adapt([(5, 0), (0, 5)])
    expected = recognizer.infer(odgr.Trace(ALONG * [4, 1])).probabilities
    assert np.allclose(answers(recognizer, walk([1, 4], columns)), expected)
    for others in (["row", "col"], ["lat", "lon"]):
        with pytest.raises(odgr.InputError, match="has x, y"):
            recognizer.infer(odgr.Trace(walk([1, 4], others)))


@pytest.mark.parametrize("name, turn", [("heading", 360), ("yaw", 2 * np.pi), ("Knee angle (deg)", 360)])
@pytest.mark.parametrize("sweep", [0.1, 0.45])
def test_an_angle_wraps_round(name, turn, sweep):
    def turning(share, low):
        return odgr.Trace((walk(share * turn, [name], start=turn / 2) - low) % turn + low)

    recognizer = odgr.from_demonstrations([(turning(side * sweep, -turn / 2), side) for side in (-1, 1)])
    signed, positive = (recognizer.infer(turning(0.8 * sweep, low)) for low in (-turn / 2, 0))
    assert signed.best == 1 and np.allclose(signed.probabilities, positive.probabilities)


def test_the_date_line_changes_nothing():
    def belief(longitude):
        def place(end):
            return (60 + end[0], (longitude + end[1] + 180) % 360 - 180)

        def voyage(end):
            return odgr.Trace([place(share * end) for share in ALONG], columns=["lat", "lon"])

        ends = np.array([(0.5, 1), (-0.5, 1), (0, -1), (1, 0)])
        recognizer = odgr.from_demonstrations([(voyage(end), place(end)) for end in ends[:3]])
        with pytest.raises(odgr.InputError, match="beyond the poles"):
            recognizer.infer(odgr.Trace([(longitude + 100, 60)]))
        return recognizer.adapt(list(map(place, ends))).infer(voyage(ends[0])[:8]).probabilities

    assert belief(10).argmax() == 0 and np.allclose(belief(10), belief(179.9), atol=1e-3)


def test_each_saved_format_opens():
    trace = odgr.Trace([{"lon": 179.9, "lat": 60}, {"lon": 179.89, "lat": 60.004}])
    belief = odgr.load_recognizer(FIXTURES / "voyages_v1.odgr").infer(trace)
    assert np.allclose(belief.probabilities, [0.164974, 0.835026], atol=1e-5)  # as version 0.1 answered
    assert odgr.load_recognizer(FIXTURES / "nearest-goal_v2.odgr").infer(odgr.Trace([(1, 0)])).best == "door"
