"""PDDL problems: reading, the two recognizers, the commands and the bridge to GRAQL."""

import heapq
import itertools
import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import odgr
from odgr.cli.app import main
from odgr.recognizers.symbolic.operator_counting import Program

FILES = {
    "domain.pddl": """(define (domain Trips) ; a comment
  (:requirements :strips :typing :equality :negative-preconditions :action-costs)
  (:types town - place place) (:constants home - town)
  (:predicates (at ?x - place) (road ?x ?y - place) (shut ?x - place) (seen ?x - place))
  (:functions (total-cost) (length ?x ?y - place))
  (:action GO :parameters (?x ?y - place)
    :precondition (and (at ?x) (road ?x ?y) (not (= ?x ?y)) (not (shut ?y)))
    :effect (and (at ?y) (not (at ?x)) (increase (total-cost) (length ?x ?y))))
  (:action look :parameters (?x - town)
    :precondition (and (at ?x) (not (seen ?x)))
    :effect (and (seen ?x) (increase (total-cost) 1))))
""",
    "template.pddl": """(define (problem p) (:domain trips) (:objects a b c - town field - place)
  (:init (at home) (shut c) (road home a) (road a home) (road home b) (road b home) (road a a) (road a c)
    (= (length home a) 2) (= (length a home) 2) (= (length home b) 5) (= (length b home) 5)
    (= (length a a) 1) (= (length a c) 1))
  (:goal (and
<HYPOTHESIS>
)))
""",
    "hyps.dat": "(SEEN a),(at home)\n(seen b)\n",
    "obs.dat": "(GO home a)\n(look a)\n",
    "real_hyp.dat": "(at home), (seen a)\n",
}
SYMBOLIC = ["landmarks", "operator-counting"]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "trip").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def test_grounding_follows_types_equality_negation_and_costs(folder):
    problem = odgr.read_pddl_problem(folder)
    costs = {each.name: each.cost for each in problem.domain.task.operators}
    moves = {"(go a home)": 2, "(go b home)": 5, "(go home a)": 2, "(go home b)": 5}
    assert costs == moves | {"(look a)": 1, "(look b)": 1, "(look home)": 1}
    assert problem.goals == ["(at home) (seen a)", "(seen b)"] and problem.goal == problem.goals[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_archive_and_named_files_read_as_the_folder_does(folder, encoding):
    plain = odgr.read_pddl_problem(folder)
    for name, text in FILES.items():
        (folder / name).write_text(text.upper(), encoding, newline="\r\n")
    (folder / "._obs.dat").write_bytes(b"\0\5")
    with tarfile.open(path := folder.with_name("p.tar.bz2"), "w:bz2") as archive:
        archive.add(folder, ".")
    named = [folder / name for name in list(FILES)[:4]]
    for problem in (odgr.read_pddl_problem(path), odgr.read_pddl_problem(*named)):
        assert problem.goals == plain.goals and len(problem.trace) == 2
        assert problem.domain.task.operators == plain.domain.task.operators


@pytest.mark.parametrize(
    "name, old, new, message",
    [
        ("domain.pddl", ":equality", ":adl", "line 2: :adl is not supported"),
        ("domain.pddl", ":equality", ":durative-actions", "line 2: .*:durative-actions"),
        ("domain.pddl", ":effect (and (seen", ":efect (and (seen", "line 11: .*:efect"),
        ("domain.pddl", "?y))))\n", "?y)))))\n", "line 9: the domain has ended"),
        ("domain.pddl", "1))))", "1)))", "line 12: .*end of file"),
        ("domain.pddl", "(not (seen ?x))", "(or (seen ?x) (shut ?x))", "line 9: look has .or"),
        ("domain.pddl", "(and (seen ?x)", "(and (when (at ?x) (seen ?x))", "line 9: look has .when"),
        ("domain.pddl", "(shut ?y)", "(shut ?z)", r"line 7: unknown object \?z"),
        ("domain.pddl", "(?x - town)", "(?x - city)", "line 9: unknown type city"),
        ("template.pddl", "(shut c)", "(shut d)", "line 2: unknown object d"),
        ("hyps.dat", "(seen b)", "(seen c)", "line 2: the goal .* cannot be reached"),
        ("hyps.dat", "(seen b)", "(or (seen a) (seen b))", "line 2: .* is not a list of facts"),
        ("hyps.dat", "(seen b)", "(seen a b)", "line 2: seen takes 1"),
        ("obs.dat", "(look a)", "(peek a)", "line 2: unknown action peek"),
        ("obs.dat", "(look a)", "(look z)", "line 2: unknown object z"),
        ("obs.dat", "(look a)", "(look a) (look b)", "line 2: .* is not one action"),
    ],
)
def test_a_fault_names_its_file_and_line(folder, name, old, new, message):
    assert old in FILES[name]
    (folder / name).write_text(FILES[name].replace(old, new))
    with pytest.raises(odgr.InputError, match=f"{name}, {message}"):
        odgr.read_pddl_problem(folder)


def test_too_large_a_problem_is_refused():
    rules = "(define (domain d) (:predicates (p ?a ?b ?c)) (:action x :parameters (?a ?b ?c) :effect (p ?a ?b ?c)))"
    objects = " ".join(f"o{i}" for i in range(1000))
    with pytest.raises(odgr.InputError, match="too large to ground"):
        odgr.make_domain(
            "pddl",
            domain=rules,
            problem=f"(define (problem p) (:domain d) (:objects {objects}) (:goal (and)))",
        )


def test_repeats_noise_and_impossible_goals_are_announced(folder):
    (folder / "hyps.dat").write_text(FILES["hyps.dat"] + "(seen B)\n(at a) (at b)")
    (folder / "obs.dat").write_text(FILES["obs.dat"] + "(go a c)\n(go b home)")
    with pytest.warns(UserWarning) as caught:
        problem = odgr.read_pddl_problem(folder)
        belief = (
            odgr.make_recognizer("operator-counting", problem.domain)
            .adapt(problem.goals)
            .infer(problem.trace)
        )
    said = " ".join(str(each.message) for each in caught)
    assert "twice" in said and "(go a c) can never" in said and "(at a) (at b) cannot be reached" in said
    assert belief.best == problem.goal and belief.probabilities[2] == 0 < belief.probabilities[1]


@pytest.mark.parametrize("name", [*SYMBOLIC, "graql"])
def test_streams_trackers_and_saved_files_agree(folder, name):
    domain, goals, trace, goal = odgr.read_pddl_problem(folder)
    recognizer = odgr.make_recognizer(name, domain).adapt(goals[::-1])
    belief, stream, tracker = recognizer.infer(trace), recognizer.stream(), recognizer.tracker()
    assert belief.leaders == (goal,)
    for action in trace.actions:
        live, (tracked,) = stream.update(None, action), tracker.update(["ann"], None, [action])
    recognizer.save(folder / "saved.odgr")
    loaded = odgr.load_recognizer(folder / "saved.odgr").infer(trace)
    for each in (live.probabilities, tracked, loaded.probabilities):
        assert np.allclose(each, belief.probabilities)
    if name in SYMBOLIC:
        table = recognizer.explain(trace)
        assert table["facts"].tolist() == ["", "(at a)", "", "(seen a)"] and table["action"][3] == "(look a)"


def test_other_domains_refuse_names_and_symbolic_recognizers():
    grid = odgr.make_domain("simple-crossing")
    with pytest.raises(odgr.UnsupportedError, match="needs a PDDL domain"):
        odgr.make_recognizer("landmarks", grid)
    with pytest.raises(odgr.InputError, match="must be numbers"):
        odgr.make_recognizer("nearest-goal", grid).adapt([(6, 1)]).infer(odgr.Trace([(1, 1, 0)], ["left"]))


def test_the_environment_passes_the_checks_and_follows_a_plan(folder):
    domain, _, _, goal = odgr.read_pddl_problem(folder)
    report, env = odgr.check_domain(domain), domain.make_env()
    assert report.ok and {"graql", *SYMBOLIC} <= set(report.recognizers) and "bayes" not in report.recognizers
    env.reset(seed=0, options={"goal": goal})
    plan = ["(look a)", "(go home a)", "(look a)", "(go a home)"]  # the first cannot be applied yet
    assert [env.step(domain.task.action_number(each))[2] for each in plan] == [False, False, False, True]
    assert len(domain.all_states) == 3 * 2**3


def run(arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 0


def test_the_commands(folder, capsys):
    saved, trials = str(folder.with_name("saved.odgr")), folder.with_name("trials.csv")
    run(["recognize", str(folder), "--explain", "--save", saved])
    assert "step 1 (look a) shows (seen a)" in capsys.readouterr().out
    run(["recognize", str(folder), "--load", saved, "--explain", "--json"])
    (result,) = json.loads(capsys.readouterr().out)
    assert result["best"] == result["true_goal"] and result["facts"][1] == ["(seen a)", ""]
    run(["benchmark", str(folder.parent), "--json", "--trials", str(trials)])
    assert [(row["recognizer"], row["credit"]) for row in json.loads(capsys.readouterr().out)] == [
        (name, 1) for name in SYMBOLIC
    ]
    assert len(pd.read_csv(trials)) == 2


def random_task(rng):
    """Actions as (needs, forbids, adds, deletes, cost) over six atoms, the initial state, and their domain."""

    def some(chance):
        return frozenset(f"(p{i})" for i in np.flatnonzero(rng.random(6) < chance))

    def both(true, false):
        return " ".join([*sorted(true), *(f"(not {atom})" for atom in sorted(false))])

    actions = [(some(0.2), some(0.1), some(0.25), some(0.2), rng.integers(4)) for _ in range(8)]
    rules = "(define (domain d) (:predicates (p0) (p1) (p2) (p3) (p4) (p5))"
    for i, (needs, forbids, adds, deletes, cost) in enumerate(actions):
        rules += f"(:action a{i} :precondition (and {both(needs, forbids)})"
        rules += f" :effect (and {both(adds, deletes)} (increase (total-cost) {cost})))"
    initial = some(0.3)
    problem = f"(define (problem p) (:domain d) (:init {both(initial, ())}) (:goal (and)))"
    return actions, initial, odgr.make_domain("pddl", domain=rules + ")", problem=problem)


def holds(fact, state):
    return fact[5:-1] not in state if fact.startswith("(not") else fact in state


def least_cost(actions, initial, goal, seen=(), avoided=None):
    """Of a plan that holds the actions `seen`, in order, and in whose states `avoided` never holds."""
    order, done = itertools.count(), set()
    frontier = [(0, -1, initial, 0)]
    while frontier:
        spent, _, state, matched = heapq.heappop(frontier)
        if (state, matched) in done or (avoided and holds(avoided, state)):
            continue
        if matched == len(seen) and all(holds(fact, state) for fact in goal):
            return spent
        done.add((state, matched))
        for i, (needs, forbids, adds, deletes, cost) in enumerate(actions):
            if needs <= state and not forbids & state:
                more = matched + (seen[matched : matched + 1] == (i,))
                heapq.heappush(frontier, (spent + cost, next(order), state - deletes | adds, more))
    return np.inf


def test_landmarks_are_in_every_plan_and_the_bound_never_passes_the_cost():
    rng, solved, tight = np.random.default_rng(0), 0, 0
    for _ in range(200):
        actions, initial, domain = random_task(rng)
        goal = [f"(p{i})" if rng.random() < 0.8 else f"(not (p{i}))" for i in rng.choice(6, 2, replace=False)]
        if (cost := least_cost(actions, initial, goal)) == np.inf:
            continue
        task, seen = domain.task, tuple(rng.integers(8, size=2))
        facts = task.facts_of(domain.parse_goal(goal))
        assert all(least_cost(actions, initial, goal, avoided=each) == np.inf for each in task.before(facts))
        program, unit = Program(task, [facts]), np.median([op.cost for op in task.operators if op.cost] or 1)
        (with_seen,) = program.bounds(np.array([task.action_number(f"a{i}") for i in seen]))
        assert program.plain[0] * unit <= cost + 1e-4
        assert with_seen * unit <= least_cost(actions, initial, goal, seen) + 1e-4
        solved, tight = solved + 1, tight + (cost > 0 and program.plain[0] * unit > cost - 1e-4)
    assert solved > 80 and tight > 20


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_whole_plan_of_each_published_domain_is_recognized(data, tmp_path):
    with tarfile.open(data("pddl/problems.tar.gz")) as archive:
        whole = {Path(each.name).parts[-3]: each for each in archive if Path(each.name).match("100/*.bz2")}
        for name, member in sorted(whole.items(), key=lambda item: item[1].offset):
            (tmp_path / f"{name}.tar.bz2").write_bytes(archive.extractfile(member).read())
    paths = [path for path in tmp_path.iterdir() if "noisy" not in path.name]
    assert len(paths) >= 12
    for domain, goals, trace, goal in map(odgr.read_pddl_problem, paths):
        assert goal in odgr.make_recognizer("landmarks", domain).adapt(goals).infer(trace).leaders
