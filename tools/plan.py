"""The runs of a settings.ini profile, checked before any starts."""

import ast
import configparser
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import papermill

ROOT = Path(__file__).resolve().parents[1]
USUAL_COST = 5.0  # CPU seconds


class PlanError(Exception):
    """A fault in settings.ini."""


@dataclass(frozen=True, eq=False)
class Run:
    """One execution of one notebook. The first lines of settings.ini explain the fields."""

    name: str  # "package/notebook", then an optional label
    notebook: Path
    parameters: dict[str, Any]
    needs: tuple[str, ...] = ()
    cost: float = USUAL_COST
    first: bool = False
    record: str = ""
    takes_n_jobs: bool = False  # and the plan leaves it open
    needs_module: str = ""

    @property
    def package(self) -> str:
        return self.notebook.parent.name


def read_settings(path: Path) -> configparser.ConfigParser:
    settings = configparser.ConfigParser(interpolation=None)
    settings.optionxform = str  # type: ignore[assignment,method-assign]
    settings.read_string(path.read_text("utf-8-sig"), path.name)
    return settings


def literals(settings: configparser.ConfigParser, section: str) -> dict[str, Any]:
    """A section's values, each read as a Python literal."""
    if section not in settings:
        profiles = [name for name in settings.sections() if ":" not in name]
        raise PlanError(f"has no profile {section!r}; choose from {', '.join(profiles)}")
    values = {}
    for key, text in settings[section].items():
        try:
            values[key] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            raise PlanError(f"[{section}] {key}: {text} is not a Python literal (quote text)") from None
    return values


def read_run(settings: configparser.ConfigParser, section: str, shared: dict[str, object]) -> Run:
    name = section.partition(":")[2]
    notebook = ROOT / "nbs" / "experiments" / f"{name.split()[0]}.ipynb"
    if not notebook.exists():
        raise PlanError(f"[{section}]: there is no {notebook.relative_to(ROOT)}")
    # papermill only warns about both of these faults, and would run with the defaults.
    declared = papermill.inspect_notebook(notebook).keys()
    if not declared:
        raise PlanError(f"[{section}]: {notebook.name} has no cell tagged 'parameters'")
    parameters = literals(settings, section)
    needs = tuple(str(parameters.pop("needs", "")).split())
    needs_module = str(parameters.pop("needs_module", ""))
    cost = parameters.pop("run.cost", USUAL_COST)
    first = bool(parameters.pop("run.first", False))
    record = str(parameters.pop("run.record", "_".join(name.rpartition("/")[2].split())))
    if not isinstance(cost, int | float) or cost <= 0:
        raise PlanError(f"[{section}] run.cost: {cost!r} is not a positive number of seconds")
    if unknown := parameters.keys() - declared:
        raise PlanError(f"[{section}]: {notebook.name} has no parameter {', '.join(sorted(unknown))}")
    parameters = {key: value for key, value in shared.items() if key in declared} | parameters
    takes_n_jobs = "n_jobs" in declared - parameters.keys()
    return Run(name, notebook, parameters, needs, cost, first, record, takes_n_jobs, needs_module)


def plan(settings: configparser.ConfigParser, profile: str, shared: dict[str, object]) -> list[Run]:
    """The profile's runs, in the file's order. `shared` goes to each notebook that declares it."""
    sections = [section for section in settings.sections() if section.startswith(f"{profile}:")]
    runs = [read_run(settings, section, shared) for section in sections if section.partition(":")[2].strip()]
    if base := literals(settings, profile).get("then"):
        own = {run.name for run in runs}
        runs += [run for run in plan(settings, str(base), shared) if run.name not in own]
    return runs
