"""Build the wheel, install it without extras in a new environment, and run a main job of each package there."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ("odgr", "llmplan")
JOBS = (
    (
        "python",
        "-c",
        "import importlib.util as u; assert not u.find_spec('torch'), 'the base install has torch'",
    ),
    (
        "odgr",
        "run",
        "--domain",
        "lava-crossing,panda-reach",
        "--recognizer",
        "graql,bayes",
        "--task",
        "L1",
        "--jobs",
        "1",
    ),
    ("llmplan", "fit", "--simulate", "deep", "--draws", "9"),
)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Build from a copy, so that leftovers of earlier builds cannot get into the wheel.
        for package in SOURCES:
            shutil.copytree(
                ROOT / package, folder / "source" / package, ignore=shutil.ignore_patterns("__pycache__")
            )
        for file in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / file, folder / "source")

        def run(*command: object) -> None:
            subprocess.run([str(part) for part in command], cwd=folder, check=True)

        run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", "dist", "./source")
        (wheel,) = (folder / "dist").glob("*.whl")
        run(sys.executable, "-m", "venv", "env")
        run(folder / "env/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", wheel)
        for program, *arguments in JOBS:
            run(folder / "env/bin" / program, *arguments)
        print(f"{wheel.name} ({wheel.stat().st_size / 1e6:.1f} MB) works without extras")


if __name__ == "__main__":
    main()
