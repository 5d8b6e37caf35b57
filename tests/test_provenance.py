"""An edit reaches whatever was stored: the result is the one that an empty cache gives, and nothing else is rebuilt."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import odgr
from odgr.actors.traces import PANEL, get_traces
from odgr.domains.catalog import resolve_domains
from odgr.recognizers.catalog import RECOGNIZERS
from odgr.runtime import store
from odgr.runtime.store import ledger, package_data, remote_store
from odgr.studies.prepare import prepare
from odgr_llmplan.definitions import read_definitions
from odgr_llmplan.hashes import digest
from odgr_llmplan.provenance import PLUMBING

ROOT = Path(__file__).resolve().parents[1]
REWARD = ("odgr/agents/vecenv.py", "shaping.progress * gain", "-shaping.progress * gain")
STEP = (
    "odgr/domains/builtin/grid.py",
    "self.state_index(states), actions]",
    "self.state_index(states), actions // 2 * 2]",
)
NETWORK = ("odgr/recognizers/bayes/training.py", "STEP_LAYERS = (48, 24)", "STEP_LAYERS = (32, 24)")
EXTRACTOR = (
    "llmplan/extraction/extract.py",
    "reading.line for reading in moves",
    "reading.line[:1] for reading in moves",
)
PROBES = """
import json, sys
import llmplan, odgr

lava = odgr.make_domain("lava-crossing")

def agent():
    trained = odgr.train_agent(lava, [(4, 7)], odgr.Training(steps=2048, min_success=0, extensions=0))
    return sum(float(abs(each).sum()) for each in trained.arrays.values())

def network():
    recognizer = odgr.make_recognizer("bayes", lava, batches=10).learn().adapt([(4, 7), (1, 3)])
    return recognizer.infer(odgr.benchmark_traces(lava, (4, 7))[0][:3]).probabilities[0]

def traces():
    return sum(map(len, odgr.benchmark_traces(lava, (4, 7), "hesitant", seed=1)))

def trials():
    return odgr.run_benchmark(lava, "nearest-goal", tasks="L1", traces=2, n_jobs=1)["p_true"].sum()

def trees():
    from llmplan.studies.chess.trees import read_trees
    turn = llmplan.Turn(llmplan.make_game("chess").board(), "e2e4", "writer", trace="I play e4. After 1. d4 d5 2. c4 it is even.")
    return repr(read_trees([turn])[0].tree.to_nested())

def kernel():
    from odgr.doubling import scaled
    return scaled(1)
"""


class Copy:
    """A copy of the packages to edit, as `make export` would after an edit to a notebook."""

    def __init__(self, root):
        self.root = root
        for package in ("odgr", "llmplan", "odgr_llmplan"):
            shutil.copytree(ROOT / package, root / package)
        (root / "odgr/table.py").write_text("FACTOR = 2\n")
        imports = "from odgr.table import FACTOR\nfrom odgr_llmplan.kernels import kernel\n"
        (root / "odgr/doubling.py").write_text(f"{imports}@kernel()\ndef scaled(x):\n    return FACTOR * x\n")

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def run(self, script, cache="cache"):
        folders = dict.fromkeys(("ODGR_CACHE", "LLMPLAN_CACHE"), str(self.root / cache))
        environment = os.environ | folders | {"PYTHONPATH": str(self.root)}
        command = [sys.executable, "-B", "-c", PROBES + script]
        return subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True)

    def probe(self, *names, cache="cache"):
        done = self.run(f"print(json.dumps([each() for each in ({', '.join(names)},)]))", cache)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def stored(self):
        return {path for path in (self.root / "cache").rglob("*.*") if path.suffix != ".lock"}


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


def test_prose_and_plots_rebuild_nothing_and_each_edit_reaches_its_result(copy):
    names = ("network", "traces", "trials", "trees", "kernel", "agent")
    before, files = copy.probe(*names), copy.stored()

    copy.edit(
        "odgr/agents/library.py", '"""The agent for canonical', '# why\n    """Now the agent for canonical'
    )
    copy.edit("odgr/agents/library.py", "reached its goal in", "arrived in")
    copy.edit("odgr/domains/drawing.py", "def plot_trace(", "@print\ndef plot_trace(")
    copy.edit("odgr/domains/builtin/grid.py", "def scene(self)", "def scene(self, wide=True)")
    assert copy.probe(*names) == before and copy.stored() == files

    copy.edit(*NETWORK)
    copy.edit("odgr/actors/hesitant.py", "TEMPO = (0.35, 0.75)", "TEMPO = (0.99, 1.0)")
    copy.edit("odgr/recognizers/baselines.py", "-distances / self._scale", "distances / self._scale")
    copy.edit(*EXTRACTOR)
    copy.edit("odgr/table.py", "2", "3")
    after = copy.probe(*names)
    assert [new != old for new, old in zip(after, before, strict=True)] == [True] * 5 + [False]
    assert after[:5] == copy.probe(*names[:5], cache="empty") and after[4] == 3
    assert not any("agents" in path.parts or "independent" in path.name for path in copy.stored() - files)

    for number, edit in enumerate([REWARD, STEP]):
        copy.edit(*edit)
        earlier, after = after[-1:], copy.probe("agent")
        assert earlier != after == copy.probe("agent", cache=f"empty{number}")


def test_a_shipped_file_says_why_it_is_built_again_and_what_that_needs(copy):
    copy.edit(*REWARD)
    done = copy.run("sys.modules['stable_baselines3'] = None\nodgr.train_agent(lava)")
    assert "ships with odgr, but is built again" in done.stderr and "odgr.agents.vecenv:" in done.stderr
    assert 'pip install ".[train]"' in done.stderr.splitlines()[-1]


def test_a_kernel_with_old_code_stores_nothing_under_the_new_and_follows_a_reload(copy):
    script = """
import importlib, pathlib
import odgr.recognizers.baselines as module
first, path = trials(), pathlib.Path(module.__file__)
path.write_text(path.read_text().replace("-distances / self._scale", "distances / self._scale"))
stale = trials()
importlib.reload(module)
print(json.dumps([first, stale, trials()]))"""
    first, stale, reloaded = json.loads(copy.run(script).stdout)
    assert first == stale != reloaded
    assert copy.probe("trials") == [reloaded]


def test_all_code_that_runs_in_a_build_is_in_its_key(monkeypatch, tmp_path):
    """The key is found by reading the source. This watches what real builds call."""
    missed, find_or_build = set(), store._find_or_build

    def watched(name, recipe, build, origin):
        called = set()

        def watch():
            outer = sys.getprofile()
            sys.setprofile(lambda frame, event, _: event == "call" and called.add(frame.f_code))
            try:
                return build()
            finally:
                sys.setprofile(outer)

        found = find_or_build(name, recipe, watch, origin)
        for code in called:
            if code.co_filename.startswith(str(ROOT / "odgr")) and "<" not in code.co_qualname.split(".")[0]:
                module = ".".join(Path(code.co_filename).relative_to(ROOT).with_suffix("").parts)
                function = f"{module}:{code.co_qualname.partition('.<')[0]}"
                if module not in PLUMBING and function not in origin.code.hashes:
                    missed.add((name.parent.name, function))
        return found

    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    monkeypatch.setattr(store, "_find_or_build", watched)
    for domain in resolve_domains(["lava-crossing", "four-rooms"]):
        goals = list(domain.tasks["L1"][:1])
        odgr.train_agent(domain, goals, odgr.Training(steps=64, min_success=0, extensions=0))
        odgr.make_recognizer("bayes", domain, batches=10).learn()
        get_traces(domain, "hesitant", goals=goals, count=1, seed=1)
    odgr.make_recognizer("gc-graml", domain, episodes=2, batches=10).learn()
    odgr.run_benchmark("lava-crossing", list(RECOGNIZERS), tasks="L1", traces=1, n_jobs=1)
    assert not sorted(each for each in missed if not each[1].endswith(".provenance"))


class OnlyShipped:
    """A store that builds nothing."""

    shipped_hash = ""

    def get(self, name, shipped, build):
        assert (package_data() / shipped).exists(), f"{name} is out of date: run `make mark`, or `make ship`"
        return store.load_artifact(package_data() / shipped)


def test_the_shipped_files_are_those_of_this_code():
    token = remote_store.set(OnlyShipped())
    try:
        with ledger() as used:
            prepare(resolve_domains(None), ["bayes", "draco", "gc-aura"], PANEL, n_jobs=1)
            for domain in resolve_domains(None):
                odgr.make_recognizer("bg-graml", domain).learn()
    finally:
        remote_store.reset(token)
    assert {name.partition("/")[0] for name in used} >= {"agents", "networks", "traces"}


def test_a_hash_is_the_same_in_every_version_of_python():
    source = b'''
def label(x: int, /, *rest, wide=False) -> str:
    """Prose."""
    match x:
        case [first, *_] if wide:
            return f"{x!r:>{first}} " "and" f" {rest}\\N{DEGREE SIGN}{x=}"
    return [y async for y in x] if wide is None else -1.5
'''
    assert digest(read_definitions("module", source)) == "7b9aae6ac696bd3c"


def test_an_own_recognizer_is_cached_only_on_request(tmp_path):
    weights = tmp_path / "weight.npy"

    class Mine(odgr.SimpleRecognizer):
        def score(self, trace, goals):
            offsets = self.domain.achieved(trace.states)[-1] - self.domain.goal_vectors(goals)
            return np.load(weights) * np.linalg.norm(offsets, axis=1)

    def credit(weight, **options):
        np.save(weights, weight)
        return odgr.run_benchmark("lava-crossing", Mine, tasks="L1", traces=2, n_jobs=1, **options)[
            "credit"
        ].mean()

    assert credit(-1.0) == credit(-1.0, cache_own=True) == credit(1.0, cache_own=True) > credit(1.0)


class Belt(gymnasium.Env):
    """Its stride is in a file."""

    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(9)

    def reset(self, *, seed=None, options=None):
        self.place, self.stride = 4, int(Path("stride.txt").read_text())
        return self.place, {}

    def step(self, action):
        self.place = int(np.clip(self.place + self.stride * (2 * action - 1), 0, 8))
        return self.place, 0.0, False, False, {}


def test_files_that_an_environment_or_an_actor_reads_are_noticed(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("stride.txt").write_text("1")
    domain = odgr.domain_from_env(Belt, goals=[0, 8], max_steps=200, check=False)

    def actor(states, goals, rng):
        return (rng.random(len(states)) < float(Path("eagerness.txt").read_text())).astype(int)

    def steps(stride, eagerness):
        Path("stride.txt").write_text(stride)
        Path("eagerness.txt").write_text(eagerness)
        return {len(trace) for trace in odgr.benchmark_traces(domain, 8, actor, noise=0)}

    assert (steps("1", "1"), steps("2", "1")) == ({4}, {2})
    assert max(steps("2", "0.5")) > 2
