"""The headline's tables, the papers' own methods, and the supervised baseline."""

import numpy as np
import pytest

import odgr
from odgr.actors.traces import task_goals
from odgr.studies.panel import AS_PUBLISHED, beside_the_papers, continuous, is_prefix

ARM = odgr.make_domain("panda-reach")


@pytest.mark.parametrize("domain", continuous(None), ids=lambda domain: domain.name)
def test_the_papers_aura_fine_tunes_exactly_the_goals_outside_its_subspace(domain, tmp_path, monkeypatch):
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    aura = odgr.make_recognizer("gc-aura", domain, **AS_PUBLISHED["gc-aura"]).adapt(task_goals(domain))
    done = {(each.in_subspace, each.strategy) for each in aura.adaptations.values()}
    assert done == {(True, "zero-shot"), (False, "few-shot")}
    assert not list(tmp_path.rglob("*.safetensors"))  # they all ship


def test_our_variant_and_the_papers_method_answer_the_same_queries_under_their_own_labels():
    settings = {"tasks": "L1", "traces": 2, "n_jobs": 1}
    trials = odgr.run_benchmark(ARM, ["gc-graml", "nearest-goal"], **settings)
    both = dict(list(beside_the_papers(trials, [ARM], **settings).groupby("recognizer", sort=False)))
    assert list(both) == ["gc-graml (paper)", "gc-graml (ours)", "nearest-goal"]
    theirs, ours = both["gc-graml (paper)"], both["gc-graml (ours)"]
    assert list(theirs["steps"]) == list(ours["steps"]) and not np.allclose(theirs["p_true"], ours["p_true"])
    assert list(ours["p_true"]) == list(trials.loc[trials["recognizer"] == "gc-graml", "p_true"])
    assert is_prefix(ours).mean() == 12 / 32


@pytest.mark.parametrize(("name", "options"), [("extra-trees", {"trees": 10}), *AS_PUBLISHED.items()])
def test_they_answer_the_same_after_saving(name, options, tmp_path):
    recognizer = odgr.make_recognizer(name, ARM, **options).adapt(ARM.tasks["L2"])
    recognizer.save(tmp_path / "saved")
    trace = odgr.benchmark_traces(ARM, ARM.tasks["L2"][0], "hesitant")[0][:10]
    loaded = odgr.load_recognizer(tmp_path / "saved")
    assert np.array_equal(loaded.infer(trace).probabilities, recognizer.infer(trace).probabilities)


def test_extra_trees_refuses_too_many_goals_before_it_trains():
    with pytest.raises(odgr.InputError, match="up to 100 goals, not 101"):
        odgr.make_recognizer("extra-trees", ARM).adapt(ARM.draw_goals(np.random.default_rng(0), 101))
