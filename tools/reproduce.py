"""Run the experiment notebooks of one settings.ini profile with papermill."""

import os

# Sums in one order: same seed, same bytes. NumPy reads these when it is imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import configparser
import importlib.util
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import papermill
from jupyter_client.manager import AsyncKernelManager
from kernels import kernel_manager
from plan import ROOT, PlanError, Run, literals, plan, read_settings
from reuse import Stamp
from schedule import run_all
from tqdm import tqdm

from odgr_llmplan.report import OUT_VARIABLE, PROJECTS_OWN


def read_arguments() -> tuple[argparse.Namespace, dict[str, Any], list[Run]]:
    """The command line, the profile's options and its runs. A fault in any of them ends the program."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", help="smoke, paper, scratch, bench, or one of your own")
    parser.add_argument("--settings", type=Path, default=ROOT / "settings.ini", help="the run plan")
    parser.add_argument("--data", type=Path, default=ROOT / "data" / "external", help="the public data sets")
    parser.add_argument("--only", default="", help="run only experiments whose name contains this")
    parser.add_argument("--again", action="store_true", help="also run experiments that are up to date")
    parser.add_argument(
        "--cores", type=int, default=joblib.cpu_count(), help="how many to use (default: all)"
    )
    parser.add_argument("--scheduler", help="a Dask scheduler's address, in place of the local cores")
    args = parser.parse_args()
    if args.cores < 1:
        parser.error("--cores must be at least 1")
    args.data = args.data.resolve()
    try:
        settings = read_settings(args.settings)
        options = literals(settings, args.profile)
        shared = {"data": str(args.data), "scheduler": args.scheduler}
        runs = [run for run in plan(settings, args.profile, shared) if args.only in run.name]
    except (PlanError, configparser.Error, OSError) as error:
        parser.error(f"{args.settings.name}: {error}")
    if not runs:
        parser.error(f"no experiment of the profile {args.profile} has {args.only!r} in its name")
    return args, options, runs


def kept_at(run: Run, folder: Path, suffix: str) -> Path:
    """Where the run's executed notebook or its stamp goes."""
    return folder / f"{run.name.replace(' ', '-')}{suffix}"


def lack(run: Run, data: Path) -> str:
    """What the run needs and this machine has not got, with the way to get it; or nothing."""
    for name in run.needs:
        if not (data / name).exists():
            return f"{data / name} is absent (run `make data`, or set DATA)"
    if run.needs_module and importlib.util.find_spec(run.needs_module) is None:
        return f"{run.needs_module} is not installed (see Install in README.md)"
    return ""


def runnable(runs: list[Run], data: Path) -> list[Run]:
    """The runs that lack nothing. Says of each other why it is left out."""
    word = "FAILED " if os.environ.get("REQUIRE_DATA") else "skipped"
    found = []
    held_up: dict[str, str] = {}  # by package: later runs read what a first one puts in the cache
    for run in runs:
        if cause := held_up.get(run.package) or lack(run, data):
            print(f"{word} {run.name}: {cause}")
            if run.first:
                held_up.setdefault(run.package, f"it follows {run.name}, for which {cause}")
        else:
            found.append(run)
    return found


def run_notebooks(
    runs: list[Run], folder: Path, options: dict[str, Any], cores: int
) -> Iterator[tuple[Run, bool]]:
    """Run each notebook into `folder` and report on it; yields each run as it ends, and whether it passed."""
    side_by_side = bool(options.get("side_by_side"))
    # A benchmark, which runs alone, gets an ordinary kernel: a forked one would count memory that is not its own.
    manager = kernel_manager() if side_by_side and runs else AsyncKernelManager
    started: dict[Run, float] = {}

    def execute(run: Run, processes: int) -> str:
        """The run's error, or nothing."""
        started[run], executed = time.perf_counter(), kept_at(run, folder, ".ipynb")
        executed.parent.mkdir(parents=True, exist_ok=True)
        kept_at(run, folder, ".stamp").unlink(missing_ok=True)
        try:
            papermill.execute_notebook(
                run.notebook,
                executed,
                run.parameters | ({"n_jobs": processes} if run.takes_n_jobs else {}),
                progress_bar=False,
                request_save_on_cell_execute=False,
                kernel_manager_class=manager,
                resources={
                    "metadata": {"path": str(run.notebook.parent if options.get("in_place") else ROOT)}
                },
            )
        except Exception as error:  # a cell's, or the death of its kernel
            cause = re.sub(r"\x1b\[[0-9;]*m", "", str(error))[-3000:]
            return f"{cause}\nFAILED  {run.name}: see {executed.relative_to(ROOT)}"
        return ""

    for count, (run, error, left) in enumerate(run_all(runs, execute, cores, side_by_side), 1):
        seconds = time.perf_counter() - started[run]
        tqdm.write(error or f"ran     {run.name} in {seconds:.0f} s ({count} of {len(runs)}; {left})")
        sys.stdout.flush()
        yield run, not error


def projects_files() -> set[tuple[Path, int]]:
    """The files that an experiment must leave alone, each with the time of its last change."""
    paths = (path for name in (*PROJECTS_OWN, "data", "nbs") for path in (ROOT / name).rglob("*"))
    ignored = {"__pycache__", ".ipynb_checkpoints", "external"}
    files = (path for path in paths if path.is_file() and ignored.isdisjoint(path.relative_to(ROOT).parts))
    return {(file, file.stat().st_mtime_ns) for file in files}


def main() -> int:
    start = time.perf_counter()
    args, options, planned = read_arguments()
    folder = ROOT / "_runs" / args.profile
    if options.get("clean") and not args.only:
        shutil.rmtree(folder, ignore_errors=True)
    os.environ.update({key: str(ROOT / str(value)) for key, value in options.items() if key.isupper()})
    # Not as the parameter `out`: an executed notebook that somebody runs again must not write there.
    out = ROOT / str(options.get("out", "outputs"))
    os.environ[OUT_VARIABLE] = str(out)

    runs = runnable(planned, args.data)
    failures = len(planned) - len(runs) if os.environ.get("REQUIRE_DATA") else 0
    stamps = {run: Stamp(run, kept_at(run, folder, ".stamp")) for run in runs if options.get("reuse")}
    if not args.again and (kept := [run for run, stamp in stamps.items() if stamp.holds()]):
        print(f"kept    {len(kept)} of {len(runs)} results, which are up to date (AGAIN=1 runs them all)")
        runs = [run for run in runs if run not in kept]

    before = projects_files()
    for run, passed in run_notebooks(runs, folder, options, args.cores):
        failures += not passed
        if passed and run in stamps:
            stamps[run].write()
    if options.get("in_place") and (changed := sorted(projects_files() ^ before)):
        print(f"FAILED  {changed[0][0].relative_to(ROOT)} changed while the experiments ran")
        failures += 1
    if runs and out == ROOT / "figures":  # the manual and the notebooks show these tables
        subprocess.run([sys.executable, ROOT / "tools" / "quoted.py", "--quiet"])
    print(
        f"{args.profile}: {failures} of {len(planned)} failed, {(time.perf_counter() - start) / 60:.1f} min"
    )
    return int(failures > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        print("\nstopped: the same command goes on from here", flush=True)
        os._exit(130)  # without waiting for the notebooks; their kernels end with this process
