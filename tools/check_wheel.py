"""Build the wheel, install it without extras in a new environment, and run a main job of each package there."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ("odgr", "llmplan", "odgr_llmplan")
WALKS = "episode;x;y;goal\n" + "".join(
    f"{e};{t};{t * (e % 2)},5;g{e % 2}\n" for e in range(4) for t in range(9)
)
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
    ("llmplan", "fit", "--simulated", "deep", "--draws", "9", "--out", "fit"),
    ("llmplan", "play", "--simulated", "deep", "--simulated", "myopic", "--games", "1"),
    ("llmplan", "view", "tournament"),
    ("llmplan", "prune", "--help"),
    ("odgr", "render", "--domain", "lava-crossing", "--out", "trace.gif"),
    ("odgr", "recognize", "walks.csv", "--demonstrations", "walks.csv"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lowest", action="store_true", help="take each dependency at its lower bound")
    lowest = parser.parse_args().lowest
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
        constraints = ROOT / "constraints.txt"
        if lowest:
            needs = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
            constraints = folder / "lowest.txt"
            constraints.write_text("".join(f"{need.split(',')[0].replace('>=', '==')}\n" for need in needs))
        run(folder / "env/bin/pip", "install", "-q", "-c", constraints, wheel)
        (folder / "walks.csv").write_text(WALKS)
        for program, *arguments in JOBS:
            run(folder / "env/bin" / program, *arguments)
        print(f"{wheel.name} ({wheel.stat().st_size / 1e6:.1f} MB) works without extras")


if __name__ == "__main__":
    main()
