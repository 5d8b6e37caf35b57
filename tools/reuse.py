"""Whether an experiment's tables and figures are still what running it would give.

After a run, a stamp notes a hash of all that went in and of the files that came out. A doubt means running it again.
"""

import functools
import json
import os
import re
import sys
from importlib import import_module, metadata
from pathlib import Path

from plan import ROOT, Run

from odgr_llmplan.hashes import digest, file_hash, files_in
from odgr_llmplan.provenance import package_hash
from odgr_llmplan.report import results_folder

NO_EFFECT = ("n_jobs", "scheduler")  # the same seed gives the same bytes wherever it runs
WRITTEN_DATA = ROOT / "data" / "trials"


def listing(path: Path) -> list[object]:
    """What tells that a file, or a folder's files, changed. Sizes and times do, and data may be large."""
    files = files_in(path) if path.is_dir() else [path]
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]


@functools.cache
def surroundings() -> str:
    """What every experiment depends on: Python, the installed libraries, the caches in use, and data/."""
    libraries = sorted(f"{each.name} {each.version}" for each in metadata.distributions())
    variables = {key: value for key, value in os.environ.items() if key.startswith(("ODGR_", "LLMPLAN_"))}
    folders = [folder for folder in sorted((ROOT / "data").glob("[!.]*")) if folder != WRITTEN_DATA]
    return digest([sys.version, libraries, variables, [listing(folder) for folder in folders]])


def inputs_hash(run: Run) -> str:
    """A hash of the notebook's code cells, its parameters, the files that they name, and the code that it imports."""
    cells = json.loads(run.notebook.read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    used = [import_module(name) for name in ("odgr", "llmplan") if re.search(rf"\b{name}\b", code)]
    packages = [package_hash(module.__name__) for module in used]  # importing notes the code that is hashed
    parameters = {key: value for key, value in run.parameters.items() if key not in NO_EFFECT}
    named = [value for key, value in parameters.items() if key != "out" and value and isinstance(value, str)]
    files = [listing(ROOT / name) for name in named if os.path.exists(ROOT / name)]  # noqa: PTH110 (any text)
    return digest([code, packages, repr(parameters), files, surroundings()])


def outputs_hash(run: Run) -> str | None:
    """A hash of the run's record and of the files that it lists; None if any is missing."""
    folder = ROOT / results_folder(run.package, run.parameters.get("out"))
    record = folder / "runs" / f"{run.record}.json"
    try:
        names = json.loads(record.read_bytes())["files"]
        return digest([file_hash(path) for path in (record, *(folder / name for name in names))])
    except (OSError, ValueError, KeyError):
        return None


class Stamp:
    """The stamp of `run`, kept at `path`. The inputs are hashed now, so that an edit during the run is noticed."""

    def __init__(self, run: Run, path: Path) -> None:
        self.run, self.path, self.inputs = run, path, inputs_hash(run)

    def holds(self) -> bool:
        outputs = outputs_hash(self.run)
        return bool(outputs) and self.path.exists() and self.path.read_text() == f"{self.inputs} {outputs}\n"

    def write(self) -> None:
        self.path.write_text(f"{self.inputs} {outputs_hash(self.run)}\n")
