"""What the released README, docs and tutorials show keeps working. Additions need no edit here.

To record additions at a release: python -m tests.test_interface
"""

import contextlib
import functools
import importlib
import inspect
import pkgutil
import re
from collections import ChainMap
from pathlib import Path

import pytest
import typer

import llmplan
import odgr
from llmplan.cli.app import build_app
from odgr.cli.app import app
from odgr.recognizers.catalog import RECOGNIZERS, recognizer_class

PACKAGES = ("odgr", "odgr.compat", "llmplan")
TESTS = Path(__file__).parent
RECORD = TESTS / "interface.txt"
MANUAL = ("README.md", "docs/*.md", "nbs/tutorials/*.ipynb")


def parameters(name, function):
    """A line for the callable, and for each parameter: its place, if it has one, and its default."""
    yield name
    with contextlib.suppress(TypeError, ValueError):  # it has no signature
        for place, parameter in enumerate(inspect.signature(function).parameters.values()):
            position = f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
            variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            default = re.sub(r" at 0x\w+|\n", "", repr(parameter.default))
            need = (
                "" if variadic else " required" if parameter.default is parameter.empty else f" = {default}"
            )
            if parameter.name != "self":
                yield f"{name}({parameter.name}{position}){need}"


def names():
    for package in PACKAGES:
        module = importlib.import_module(package)
        for name in module.__all__:
            item = getattr(module, name)
            yield from parameters(f"{package}.{name}", item)
            ours = [base for base in getattr(item, "__mro__", ()) if base.__module__.startswith(PACKAGES)]
            for member, value in ChainMap(*map(vars, ours)).items():
                if not member.startswith(("_", "model_")):
                    yield from parameters(f"{package}.{name}.{member}", getattr(value, "__func__", value))
    for name in RECOGNIZERS:
        yield from parameters(f"recognizer {name}", recognizer_class(name))


def flags():
    for package, commands in (("odgr", app), ("llmplan", build_app())):
        for name, command in typer.main.get_command(commands).commands.items():
            yield f"{package} {name}"
            for option in command.params:
                need = "required" if option.required else f"= {option.default}"
                yield from (f"{package} {name}({flag}) {need}" for flag in option.opts)


def columns():
    """The columns of each public result, from a small real run."""
    trials = odgr.run_benchmark("lava-crossing", "nearest-goal", tasks="L1", traces=2, n_jobs=1)
    turns = llmplan.simulate_turns("deep", 30, 0)
    comparison = llmplan.compare_models(turns, starts=1, draws=1, n_jobs=1)
    with llmplan.Client(TESTS / "no such record", offline=True) as client:
        games = llmplan.play_tournament({"a": "myopic", "b": "shallow"}, client, games=1).games
    readers = importlib.import_module("llmplan.studies.pruning.simulated_readers")
    pruned = readers.prune_simulated(readers.simulated_boards(3, 0), seed=0)
    tables = {
        "run_benchmark": trials,
        "accuracy_table": odgr.accuracy_table(trials),
        "metrics_table": odgr.metrics_table(trials),
        "run_problem": odgr.run_problem(TESTS / "odgr/fixtures/problem_v1.toml", n_jobs=1),
        "agreement": llmplan.agreement([turns[0].tree], [turns[0].tree]),
        "move_quality": llmplan.move_quality(turns[8:10], budget=1000),
        "Tournament.games": games,
        "rate_players": llmplan.rate_players(games),
        "prune_turns": pruned,
        "change_rates": llmplan.change_rates(pruned),
        "paired_tests": llmplan.paired_tests(pruned),
    }
    tables |= {
        f"Comparison.{name}": getattr(comparison, name) for name in ("verdicts", "models", "params", "turns")
    }
    return [f"column {name}: {column}" for name, table in tables.items() for column in table]


def imports(paths):
    """Those of `paths` (`module` or `module:name`) that can be imported, with their parameters."""
    for path in paths:
        with contextlib.suppress(ImportError, AttributeError):
            yield from parameters(f"import {path}", pkgutil.resolve_name(path))


def manual():
    return "\n".join(page.read_text("utf-8") for pages in MANUAL for page in TESTS.parent.glob(pages))


def shown(lines):
    """Those of `lines` whose names are all in the manual's code. A required parameter goes with its callable."""
    text = manual()
    code = re.findall(r'```.*?```|`[^`\n]*`|"cell_type": "code".*?"source": \[.*?\n   \]', text, re.DOTALL)
    words = {"column", "import", "recognizer", "__init__"}
    for package in PACKAGES:  # the manual calls all of these public, and shows a class by its methods
        words.update(importlib.import_module(package).__all__)
    for pattern in (r"\w+", r"[\w-]+"):
        words.update(re.findall(pattern, " ".join(code).replace("\\n", " ")))
    for line in lines:
        named = re.sub(r"\([^-].* required$| at \d+.*| = .*| required$", "", line)
        if words.issuperset(re.findall(r"[\w-]+", named)):
            yield line


def paths_in_the_manual():
    for module, listed in re.findall(r"from ((?:odgr|llmplan)\.[\w.]+) import ([\w, ]+)", manual()):
        yield from (f"{module}:{name}" for name in listed.split(", "))


@functools.cache
def interface():
    recorded = re.findall(r"^import ([\w.:]+)$", RECORD.read_text(), re.MULTILINE)
    return {*names(), *flags(), *columns(), *imports(recorded)}


def breaks(recorded, present):
    """What went away or changed, and what a released call would now have to give."""
    optional = {line.partition(" = ")[0] for line in present if " = " in line}
    gone = {line for line in recorded - present if line.removesuffix(" required") not in optional}
    needed = {line for line in present - recorded if line.endswith(" required")}
    return sorted(gone | {line for line in needed if line.partition("(")[0] in recorded})


def test_nothing_released_went_away_or_changed():
    assert not breaks(set(RECORD.read_text().splitlines()), interface())


@pytest.mark.parametrize(
    ("released", "now", "is_break"),
    [
        ("f(seed) = 0", "f(seed) = 1", True),
        ("f(seed) = 0", "f(seed) required", True),
        ("f(seed) required", "f(seed) = 0", False),
        ("f", "f(new) required", True),
        ("f", "f(new) = 0", False),
        ("column f: credit", "column f: score", True),
        ("import llmplan.games.diagram:Diagram", "f", True),
    ],
)
def test_what_counts_as_a_break(released, now, is_break):
    assert bool(breaks({"f", released}, {"f", now})) == is_break


if __name__ == "__main__":
    lines = shown({*interface(), *imports(paths_in_the_manual())})
    RECORD.write_text("".join(f"{line}\n" for line in sorted(lines)))
