"""Export nbs/ to the packages. With --check, write nothing and fail if they differ."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from nbdev.export import nb_export

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("odgr", "llmplan")


def library_notebooks() -> list[Path]:
    """Every notebook that defines a module, relative to the repository."""
    found = (path for package in PACKAGES for path in (ROOT / "nbs" / package).rglob("*.ipynb"))
    return sorted(path.relative_to(ROOT) for path in found if ".ipynb_checkpoints" not in path.parts)


def modules(root: Path) -> dict[Path, str]:
    """The text of every module of both packages under `root`, by relative path."""
    files = (file for package in PACKAGES for file in (root / package).rglob("*.py"))
    return {file.relative_to(root): file.read_text("utf-8") for file in files}


def render(notebooks: list[Path]) -> dict[Path, str]:
    """The modules that `notebooks` define, with an empty `__init__.py` for each folder that has no index."""
    # nbdev makes imports relative when lib_path is named like a package (a clone called "odgr", say)
    # and gets the depth wrong. A scratch folder keeps them absolute.
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for notebook in notebooks:
            (scratch / notebook).parent.mkdir(parents=True, exist_ok=True)
            nb_export(shutil.copy(ROOT / notebook, scratch / notebook), lib_path=scratch)
        for module in modules(scratch):
            for folder in module.parents[:-1]:
                if not (ROOT / "nbs" / folder / "index.ipynb").exists():
                    (scratch / folder / "__init__.py").touch()
        ruff = [sys.executable, "-m", "ruff", "format", "-q", "--config", str(ROOT / "pyproject.toml")]
        subprocess.run([*ruff, *map(str, modules(scratch))], cwd=scratch, check=True)
        return modules(scratch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="only these notebooks (default: all)")
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()
    chosen = [path.resolve().relative_to(ROOT) for path in args.notebooks]
    new, old = render(chosen or library_notebooks()), modules(ROOT)
    compared = new.keys() if chosen else new.keys() | old.keys()
    changed = sorted(path for path in compared if new.get(path) != old.get(path))
    for path in changed:
        print("out of date:" if args.check else "write" if path in new else "remove", path)
        if args.check:
            continue
        if path in new:
            (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
            (ROOT / path).write_text(new[path], "utf-8")
        else:
            (ROOT / path).unlink()
    return int(args.check and bool(changed))


if __name__ == "__main__":
    sys.exit(main())
