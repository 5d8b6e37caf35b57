"""What all commands share: one flag for one idea, a quick start, and no need for a writable home."""

import importlib
import os
import subprocess
import sys

import pytest
import typer

from llmplan.cli.app import build_app
from odgr.cli.app import app

MAP = "#####\n#S.G#\n#.#.#\n#G..#\n#####\n"


def run(package, *arguments):
    with pytest.raises(SystemExit) as stop:
        importlib.import_module(f"{package}.cli.app").main([str(each) for each in arguments])
    return stop.value.code


def test_a_flag_has_a_second_spelling_only_where_the_manual_shows_it():
    second = {
        f"{name} {flag}"
        for program in (app, build_app())
        for name, command in typer.main.get_command(program).commands.items()
        for option in command.params
        for flag in option.opts[1:]
    }
    assert second == {"compare --domain", "plot --domain", "plot --percentage", "benchmark --recognizer"}


def test_a_map_goes_wherever_a_domain_does(tmp_path, monkeypatch, capsys):
    for command in typer.main.get_command(app).commands.values():
        flags = {flag for option in command.params for flag in option.opts}
        assert ("--map" in flags) == ("--domain" in flags)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "room.txt").write_text(MAP)
    (tmp_path / "walk.csv").write_text("x,y,direction\n1,1,0\n2,1,0\n")
    where, how = ("--domain", "grid", "--map", "room.txt"), ("--recognizer", "cost-difference")
    assert run("odgr", "run", *where, *how, "--actor", "planner", "--traces", 2, "--jobs", 1) == 0
    assert run("odgr", "plot", *where) == run("odgr", "render", *where, "--actor", "planner") == 0
    assert (tmp_path / "accuracy.png").exists() and (tmp_path / "trace.png").exists()
    capsys.readouterr()
    assert run("odgr", "recognize", "walk.csv", *where, *how, "--goals", "marked", "--top", 1) == 0
    assert "(3, 1)" in capsys.readouterr().out


@pytest.mark.parametrize("package", ["odgr", "llmplan"])
def test_help_imports_nothing_heavy(package):
    code = f"import sys, atexit; atexit.register(lambda: print(*sys.modules)); from {package}.cli.app import main; main()"
    loaded = subprocess.run(
        [sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True
    )
    assert not {"numba", "pandas", "scipy", "matplotlib", "openai", "pydantic"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    "code",
    [
        "import llmplan; assert llmplan.simulate_turns('myopic', 2)",
        "import odgr; assert len(odgr.run_benchmark('lava-crossing', 'nearest-goal', tasks='L1', n_jobs=1))",
    ],
)
def test_no_cache_folder_is_needed(code):
    """numba is told to look only in a folder that cannot be made, as the home folder cannot."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_CACHE")}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], f"{os.devnull}/home")
    environment["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserWideCacheLocator"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
