"""Run the experiment notebooks of one settings.ini profile with papermill."""

import argparse
import ast
import configparser
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import papermill
import yaml

ROOT = Path(__file__).resolve().parents[1]


class PlanError(Exception):
    """A fault in settings.ini."""


@dataclass(frozen=True)
class Run:
    """One execution of one notebook."""

    name: str  # "package/notebook", then an optional label
    notebook: Path
    parameters: dict[str, object]
    needs: tuple[str, ...]  # files under the data folder


def literals(settings: configparser.ConfigParser, section: str) -> dict[str, object]:
    """A section's values, each read as a Python literal."""
    values = {}
    for key, text in settings[section].items():
        try:
            values[key] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            raise PlanError(f"[{section}] {key}: {text} is not a Python literal (quote text)") from None
    return values


def plan(settings: configparser.ConfigParser, profile: str, shared: dict[str, object]) -> list[Run]:
    """The profile's runs, checked before any starts. `shared` goes to each notebook that declares it."""
    runs = []
    for section in settings.sections():
        owner, _, name = section.partition(":")
        if owner != profile or not name:
            continue
        notebook = ROOT / "nbs" / "experiments" / f"{name.split()[0]}.ipynb"
        if not notebook.exists():
            raise PlanError(f"[{section}]: there is no {notebook.relative_to(ROOT)}")
        # papermill only warns about both of these faults, and would run with the defaults.
        declared = papermill.inspect_notebook(notebook).keys()
        if not declared:
            raise PlanError(f"[{section}]: {notebook.name} has no cell tagged 'parameters'")
        parameters = literals(settings, section)
        needs = tuple(str(parameters.pop("needs", "")).split())
        if unknown := parameters.keys() - declared:
            raise PlanError(f"[{section}]: {notebook.name} has no parameter {', '.join(sorted(unknown))}")
        runs.append(
            Run(name, notebook, {k: v for k, v in shared.items() if k in declared} | parameters, needs)
        )
    if base := literals(settings, profile).get("then"):
        runs += plan(settings, str(base), shared)
    return runs


def execute(run: Run, folder: Path, data: Path, in_place: bool) -> bool:
    """Run one notebook into `folder`, from its own folder if `in_place`, and report on it; False if it failed."""
    if missing := [name for name in run.needs if not (data / name).exists()]:
        required = bool(os.environ.get("REQUIRE_DATA"))
        cause = f"{data / missing[0]} is absent (run `make data`, or set DATA)"
        print(f"{'FAILED ' if required else 'skipped'} {run.name}: {cause}", flush=True)
        return not required
    executed = folder / f"{run.name.replace(' ', '-')}.ipynb"
    executed.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "papermill", str(run.notebook), str(executed), "--no-progress-bar"]
    command += ["-y", yaml.safe_dump(run.parameters)]
    start = time.perf_counter()
    result = subprocess.run(
        command, cwd=run.notebook.parent if in_place else ROOT, capture_output=True, text=True
    )
    if result.returncode:
        cause = result.stderr.rpartition("PapermillExecutionError:")[2][-3000:]
        print(f"{cause}\nFAILED  {run.name}: see {executed.relative_to(ROOT)}", flush=True)
    else:
        print(f"ran     {run.name} in {time.perf_counter() - start:.0f} s", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", help="smoke, paper, scratch, bench, or one of your own")
    parser.add_argument("--settings", type=Path, default=ROOT / "settings.ini", help="the run plan")
    parser.add_argument("--data", type=Path, default=ROOT / "data" / "external", help="the public data sets")
    parser.add_argument("--only", default="", help="run only experiments whose name contains this")
    parser.add_argument("--scheduler", help="a Dask scheduler's address, in place of the local cores")
    args = parser.parse_args()
    data, folder = args.data.resolve(), ROOT / "_runs" / args.profile
    settings = configparser.ConfigParser(interpolation=None)
    settings.optionxform = str  # type: ignore[assignment,method-assign]
    try:
        settings.read_string(args.settings.read_text("utf-8-sig"), args.settings.name)
        if args.profile not in (profiles := [name for name in settings.sections() if ":" not in name]):
            raise PlanError(f"has no profile {args.profile!r}; choose from {', '.join(profiles)}")
        options = literals(settings, args.profile)
        out = str(ROOT / str(options["out"])) if "out" in options else None
        shared = {"out": out, "data": str(data), "scheduler": args.scheduler}
        runs = [run for run in plan(settings, args.profile, shared) if args.only in run.name]
    except (PlanError, configparser.Error, OSError) as error:
        parser.error(f"{args.settings.name}: {error}")
    if not runs:
        parser.error(f"no experiment of the profile {args.profile} has {args.only!r} in its name")
    if options.get("clean") and not args.only:
        shutil.rmtree(folder, ignore_errors=True)
    os.environ.update({key: str(ROOT / str(value)) for key, value in options.items() if key.isupper()})
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # sums in one order: same seed, same bytes
        os.environ[name] = "1"

    # The packages share nothing, so each has a lane of its own; within a lane the file's order holds.
    lanes: dict[str, list[Run]] = {}
    for run in runs:
        lanes.setdefault(run.notebook.parent.name if options.get("side_by_side") else "", []).append(run)
    in_place, before = bool(options.get("in_place")), set((ROOT / "nbs").rglob("*"))
    start = time.perf_counter()
    with ThreadPoolExecutor(len(lanes)) as pool:
        done = pool.map(lambda lane: [execute(run, folder, data, in_place) for run in lane], lanes.values())
        failures = sum(lane.count(False) for lane in done)
    if in_place and (left := sorted(set((ROOT / "nbs").rglob("*")) - before)):
        print(f"FAILED  an experiment left {left[0].relative_to(ROOT)} among the notebooks")
        failures += 1
    print(f"{args.profile}: {failures} of {len(runs)} failed, {(time.perf_counter() - start) / 60:.1f} min")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
