"""The headline's tables, the papers' own methods, and the supervised baseline."""

import numpy as np
import pytest

import odgr
from odgr.actors.traces import task_goals
from odgr.studies.panel import continuous

ARM = odgr.make_domain("panda-reach")


@pytest.mark.parametrize("domain", continuous(None), ids=lambda domain: domain.name)
def test_the_papers_aura_fine_tunes_exactly_the_goals_outside_its_subspace(domain, tmp_path, monkeypatch):
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    aura = odgr.make_recognizer("gc-aura", domain).adapt(task_goals(domain))
    done = {(each.in_subspace, each.strategy) for each in aura.adaptations.values()}
    assert done == {(True, "zero-shot"), (False, "few-shot")}
    assert not list(tmp_path.rglob("*.safetensors"))  # they all ship


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("extra-trees", {"trees": 10}),
        ("bg-graml", {"anchor": 2, "sharpness": 8}),
        ("gc-aura", {"strategy": "auto"}),
    ],
)
def test_they_answer_the_same_after_saving(name, options, tmp_path):
    recognizer = odgr.make_recognizer(name, ARM, **options).adapt(ARM.tasks["L2"])
    recognizer.save(tmp_path / "saved")
    trace = odgr.benchmark_traces(ARM, ARM.tasks["L2"][0], "hesitant")[0][:10]
    loaded = odgr.load_recognizer(tmp_path / "saved")
    assert np.array_equal(loaded.infer(trace).probabilities, recognizer.infer(trace).probabilities)


def test_extra_trees_refuses_too_many_goals_before_it_trains():
    with pytest.raises(odgr.InputError, match="up to 100 goals, not 101"):
        odgr.make_recognizer("extra-trees", ARM).adapt(ARM.draw_goals(np.random.default_rng(0), 101))
