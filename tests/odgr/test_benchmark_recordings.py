"""The benchmark for labelled recordings: who is held out, who can take part, and what is refused."""

import numpy as np
import pandas as pd
import pytest

import odgr

DOORS = {"north": (0, 4), "east": (4, 0), "west": (-4, 0)}
RNG = np.random.default_rng(0)
WALKS = [
    (odgr.Trace(np.linspace((0, 0), end, 10) + RNG.normal(0, 0.05, (10, 2))), door)
    for _ in range(4)
    for door, end in DOORS.items()
]
PEOPLE = np.repeat(["p1", "p2", "p3", "p4"], 3)


class Spy:
    """Knows each demonstration by its first state, and answers evenly."""

    def __init__(self, demonstrations):
        self.known = {trace.states[0, 0] for trace, _ in demonstrations}

    def infer(self, trace):
        assert trace.states[0, 0] not in self.known
        return odgr.Belief(tuple(DOORS), np.full(3, 1 / 3), none_of_these=len(self.known))


class Farthest(odgr.SimpleRecognizer):
    def score(self, trace, goals):
        return np.linalg.norm(np.array(goals) - trace.states[-1], axis=1)


def test_the_rows_are_the_benchmarks_and_the_baselines_are_there():
    trials = odgr.benchmark_recordings(WALKS, groups=PEOPLE, folds=2)
    theirs = odgr.run_benchmark("lava-crossing", "nearest-goal", tasks="L1", traces=1, n_jobs=1)
    assert set(trials) - set(theirs) == {"episode", "group", "fold"} and set(theirs) <= set(trials)
    table = odgr.metrics_table(trials, "recognizer")
    assert list(table["recognizer"]) == ["demonstrations", "extra-trees", "nearest-goal"]
    assert (table["accuracy"] > 0.9).all() and (table["n"] == 12 * 4).all()
    assert list(trials["steps"][:4]) == [3, 5, 7, 10]
    assert (trials.groupby("group")["fold"].nunique() == 1).all()


@pytest.mark.parametrize(
    "options, tested, shown",
    [
        ({"folds": 4}, range(12), 9),
        ({"groups": PEOPLE}, range(12), 9),
        ({"groups": pd.Series(PEOPLE), "folds": 2}, range(12), 6),
        ({"groups": dict(enumerate(PEOPLE)), "held_out": "p2"}, [3, 4, 5], 9),
        ({"groups": PEOPLE, "held_out": ["p1", "p2", "p3"]}, range(9), 3),
    ],
)
def test_each_recording_is_tested_once_by_a_recognizer_that_never_saw_it(options, tested, shown):
    trials = odgr.benchmark_recordings(WALKS, Spy, prefixes=0.5, baselines=False, **options)
    assert sorted(trials["trace"]) == list(tested) and (trials["none_of_these"] == shown).all()
    assert np.allclose(trials["credit"], 1 / 3) and (trials.groupby("fold")["goal"].nunique() == 3).all()


def test_every_kind_of_recognizer_takes_part():
    ready = odgr.make_recognizer("cost-difference", odgr.make_domain("plane")).adapt(DOORS)
    kinds = {"own class": Farthest, "by name": "inverse-planning", "ready": ready}
    trials = odgr.benchmark_recordings(WALKS, kinds, prefixes=1, baselines=False)
    assert trials.groupby("recognizer")["credit"].mean().to_dict() == {
        "own class": 0,
        "by name": 1,
        "ready": 1,
    }


def test_on_a_map_the_labels_are_its_goals():
    domain = odgr.make_domain("map", map=["..#..", "....."])
    walks = [(odgr.Trace(domain.route((0, 0), goal)), goal) for goal in ("4,0", (0, 1), [4, 0], (0, 1))]
    trials = odgr.benchmark_recordings(walks, "inverse-planning", domain=domain, prefixes=1, baselines=False)
    assert set(trials["answer"]) == {"(4, 0)", "(0, 1)"} and (trials["credit"] == 1).all()


def test_a_goal_with_one_recording_is_a_miss_and_is_named():
    with pytest.warns(UserWarning, match="the goals cellar"):
        trials = odgr.benchmark_recordings([*WALKS, (WALKS[0][0], "cellar")], "nearest-goal", baselines=False)
    assert trials.query("goal == 'cellar'")["p_true"].tolist() == [0] * 4


def test_intervals_resample_groups():
    """Two of four people are always recognized, and two never: the traces alone would hide that."""
    trials = odgr.benchmark_recordings(WALKS, "nearest-goal", groups=PEOPLE, prefixes=1, baselines=False)
    trials = pd.concat([trials.assign(trace=trials["trace"] + 12 * i) for i in range(30)], ignore_index=True)
    trials["credit"] = trials["group"].isin(["p1", "p2"]).astype(float)
    people, traces = (odgr.accuracy_table(each).iloc[0] for each in (trials, trials.assign(group="")))
    assert people["accuracy"] == traces["accuracy"] == 0.5
    assert (people["ci_low"], people["ci_high"]) == (0, 1) and traces["ci_low"] > 0.4


@pytest.mark.parametrize(
    "options, message",
    [
        ({"recordings": "walks.csv"}, "such as read_traces returns"),
        ({"recordings": WALKS[:1]}, "at least two"),
        ({"recordings": [*WALKS, (WALKS[0][0], None)]}, "12 has no goal"),
        ({"groups": PEOPLE[:5]}, "12 recordings but 5 groups"),
        ({"groups": [np.nan] * 12}, "0 has no group"),
        ({"groups": ["p1"] * 12}, "none is left"),
        ({"groups": PEOPLE, "held_out": "p9"}, "must name some of the groups"),
        ({"groups": pd.Series(PEOPLE, range(5, 17))}, "goes by its index"),
        ({"cut": lambda share, length: share * length - 4}, "what cut returns"),
        ({"domain": "plane"}, "odgr.make_domain"),
        ({"held_out": "p1"}, "give groups"),
        ({"folds": 1}, "at least 2"),
        ({"prefixes": [30]}, "at most 1"),
        ({"recognizers": 3}, "a recognizer is a name"),
        ({"recognizers": [lambda shown: None, lambda shown: None]}, "two recognizers have the same name"),
        ({"recognizers": lambda shown: None}, "object with the method `infer`"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(odgr.InputError, match=message):
        odgr.benchmark_recordings(**{"recordings": WALKS} | options)


def test_a_series_of_groups_goes_by_its_index():
    trials = odgr.benchmark_recordings(
        WALKS, "nearest-goal", groups=pd.Series(PEOPLE)[::-1], prefixes=1, baselines=False
    )
    assert trials.sort_values("trace")["group"].tolist() == PEOPLE.tolist()
    backwards = [odgr.Recording(11 - i, *pair) for i, pair in enumerate(WALKS)]
    with pytest.raises(odgr.InputError, match="may name episodes or count rows"):
        odgr.benchmark_recordings(backwards, groups=pd.Series(PEOPLE))


def test_the_caption_says_that_groups_are_resampled():
    trials = odgr.benchmark_recordings(WALKS, "nearest-goal", groups=PEOPLE, prefixes=1, baselines=False)
    assert "intervals over groups and traces" in odgr.compare_recognizers(trials).to_latex()
