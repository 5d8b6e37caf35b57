"""A saved recognizer gives the same answers anywhere, and a wrong file is refused."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import odgr
from odgr.runtime.store import Artifact, load_artifact

FIXTURES = Path(__file__).parent / "fixtures"
GRID = odgr.make_domain("lava-crossing")
GOALS = GRID.tasks["L1"]
TRACE = odgr.benchmark_traces(GRID, GOALS[1])[0][:3]
ELSEWHERE = """
import json, sys
import odgr
answers = {}
for path, query in json.load(sys.stdin).items():
    belief = odgr.load_recognizer(path).infer(odgr.Trace(*query))
    answers[path] = [repr(belief.goals), belief.probabilities.tolist()]
assert "torch" not in sys.modules
print(json.dumps(answers))
"""


def test_every_recognizer_loads_in_a_new_process_with_no_cache_and_no_shipped_files(all_shipped, tmp_path):
    queries, beliefs = {}, {}
    for name, (recognizer, traces) in all_shipped().items():
        trace = next(iter(traces.values()))[0][:3]
        for path in (str(tmp_path / name), str(tmp_path / f"{name} with memory")):
            recognizer.save(path)
            queries[path], beliefs[path] = (
                [trace.states.tolist(), trace.actions.tolist()],
                recognizer.infer(trace),
            )
            for goal, own in traces.items():
                recognizer.remember(own[1], goal).remember(own[2])
    empty = {"ODGR_CACHE": str(tmp_path / "cache"), "ODGR_SHIPPED": str(tmp_path / "none")}
    command = [sys.executable, "-c", ELSEWHERE]
    answers = json.loads(
        subprocess.check_output(command, input=json.dumps(queries).encode(), env=os.environ | empty)
    )
    for path, belief in beliefs.items():
        assert answers[path][0] == repr(belief.goals)
        assert np.allclose(answers[path][1], belief.probabilities, rtol=0, atol=1e-6), path
    assert not list(tmp_path.glob("cache/**/*.safetensors"))


@pytest.mark.parametrize("name", ["bayes", "gc-draco"])
def test_format_1_still_loads(name):
    expected = json.loads((FIXTURES / "recognizers_v1.json").read_text())
    belief = odgr.load_recognizer(FIXTURES / f"{name}_v1.odgr").infer(odgr.Trace(*expected["trace"]))
    assert belief.goals == ("near", "far", "across")
    assert np.allclose(belief.probabilities, expected[name], rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["gc-aura", "gc-graml"])
def test_a_file_keeps_the_defaults_that_it_was_saved_with(name, tmp_path):
    expected = json.loads((FIXTURES / "our_variants_v1.json").read_text())
    odgr.load_recognizer(FIXTURES / f"{name}_v1.odgr").save(tmp_path / "again")
    for path in (FIXTURES / f"{name}_v1.odgr", tmp_path / "again"):
        belief = odgr.load_recognizer(path).infer(odgr.Trace(*expected["trace"]))
        assert np.allclose(belief.probabilities, expected[name], rtol=0, atol=1e-5)


def test_a_loaded_recognizer_takes_new_goals_and_saves_again(tmp_path):
    original = odgr.make_recognizer("bayes", GRID)
    original.learn().save(path := tmp_path / "a.odgr")
    with pytest.raises(odgr.PhaseError):
        odgr.load_recognizer(path).infer(TRACE)
    odgr.load_recognizer(path).adapt(GOALS).save(path)
    assert repr(odgr.load_recognizer(path).infer(TRACE)) == repr(original.adapt(GOALS).infer(TRACE))


def test_a_map_travels_with_the_file(tmp_path):
    (house := tmp_path / "house.txt").write_text("#####\n#S..#\n#...#\n#####\n")
    original = odgr.make_recognizer("cost-difference", odgr.make_domain("grid", map=house)).adapt(
        [(3, 1), (1, 2)]
    )
    original.save(tmp_path / "a.odgr")
    house.unlink()
    trace = odgr.Trace([(1, 1, 0), (2, 1, 0)])
    assert repr(odgr.load_recognizer(tmp_path / "a.odgr").infer(trace)) == repr(original.infer(trace))


class Learner(odgr.SimpleRecognizer):
    saved, lessons = ("tilt",), 0

    def __init__(self, domain, seed=0, shape=np.sqrt):
        super().__init__(domain, seed=seed)
        self.shape = shape

    def on_learn(self):
        Learner.lessons += 1
        self.tilt = np.arange(3.0)

    def score(self, trace, goals):
        return self.shape(self.tilt)


def test_a_users_class_and_function_are_named_and_passed_in(tmp_path):
    original = Learner(GRID, shape=np.square).adapt(GOALS)
    original.save(path := tmp_path / "a.odgr")
    with pytest.raises(odgr.InputError, match="recognizer=Learner"):
        odgr.load_recognizer(path)
    with pytest.raises(odgr.InputError, match=r"shape=\.\.\."):
        odgr.load_recognizer(path, recognizer=Learner)
    lessons, loaded = Learner.lessons, odgr.load_recognizer(path, recognizer=Learner, shape=np.square)
    assert repr(loaded.infer(TRACE)) == repr(original.infer(TRACE)) and Learner.lessons == lessons


def test_a_users_environment_is_named_and_passed_in(tmp_path, monkeypatch):
    def lake(goals):
        return odgr.domain_from_env("FrozenLake-v1", goals, arguments={"is_slippery": False}, check=False)

    goals, trace = {"pier": 3, "hut": 8}, odgr.Trace([[0], [1]], [2, 2])
    original = odgr.make_recognizer("cost-difference", lake(goals)).adapt(goals)
    original.save(path := tmp_path / "a.odgr")
    expected = repr(original.infer(trace))
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path / "cache"))
    with pytest.raises(odgr.InputError, match="your own domain FrozenLake-v1"):
        odgr.load_recognizer(path)
    with pytest.raises(odgr.InputError, match="another domain"):
        odgr.load_recognizer(path, lake({"pier": 3, "hut": 9}))
    assert repr(odgr.load_recognizer(path, lake(goals)).infer(trace)) == expected
    assert not list(tmp_path.glob("cache/**/*.safetensors"))


def test_a_damaged_newer_or_foreign_file_is_refused(tmp_path):
    odgr.make_recognizer("gc-draco", GRID).adapt(GOALS).save(path := tmp_path / "a.odgr")
    content, found, rng = path.read_bytes(), load_artifact(path), np.random.default_rng(0)
    flips = [
        content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        for at in rng.integers(len(content), size=20)
    ]
    for broken in [b"", b"\x80\x04K\x01.", content[:100], content[:-1], *flips]:
        path.write_bytes(broken)
        with pytest.raises(odgr.InputError, match=r"a\.odgr"):
            odgr.load_recognizer(path)
    Artifact(found.arrays, {"recognizer_format": 3}).save(path)
    with pytest.raises(odgr.InputError, match="upgrade odgr"):
        odgr.load_recognizer(path)
    with pytest.raises(odgr.InputError, match="not a saved recognizer"):
        odgr.load_recognizer(FIXTURES / "artifact_v1.safetensors")
    with pytest.raises(odgr.InputError, match="no file"):
        odgr.load_recognizer(tmp_path / "missing.odgr")
