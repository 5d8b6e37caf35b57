"""No command replaces an input, a record of paid replies, or a file that it did not write."""

import importlib
import inspect
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import typer

import llmplan
from llmplan.cli.app import build_app
from odgr.cli.app import app
from odgr.cli.guard import OUTPUTS

FIXTURES = Path(__file__).parent / "llmplan" / "fixtures"
REPLIES = (FIXTURES / "replies-1.jsonl").read_bytes()
THESIS = b"four years of work\n"
GRID = "--domain grid --map room.txt"
SCORE = f"{GRID} --recognizer nearest-goal --actor planner --traces 1 --jobs 1"
SLOW = [
    ("llmplan.models.compare", "compare_models"),
    ("llmplan.studies.pruning.simulated_readers", "prune_simulated"),
]
RESULTS = "nearest-goal/grid/room/marked/experiment_results"


@dataclass(frozen=True)
class Writer:
    """A quick call of a command, a file that it reads, and a file that it writes."""

    call: str
    reads: str
    writes: str

    def __call__(self, *more):
        return run(self.call, *more)


WRITERS = {
    "odgr run --out": Writer(f"odgr run {SCORE} --out new", "room.txt", f"new/{RESULTS}/res_0.txt"),
    "odgr run --trials": Writer(f"odgr run {SCORE} --trials t.csv", "room.txt", "t.csv"),
    "odgr compare --out": Writer(f"odgr compare {SCORE} --out new", "room.txt", f"new/{RESULTS}/res_0.json"),
    "odgr compare --trials": Writer(f"odgr compare {SCORE} --trials t.csv", "room.txt", "t.csv"),
    "odgr plot --out": Writer(f"odgr plot {GRID}", f"outputs/{RESULTS}/res_0.txt", "accuracy.png"),
    "odgr render --out": Writer(f"odgr render {GRID} --actor planner", "room.txt", "trace.png"),
    "odgr recognize --plot": Writer(
        f"odgr recognize walk.csv {GRID} --recognizer nearest-goal --goals marked --plot b.png",
        "walk.csv",
        "b.png",
    ),
    "llmplan view --out": Writer("llmplan view run --limit 1", "run/turns.jsonl", "view.html"),
    "llmplan extract --out": Writer(
        "llmplan extract run --out trees.jsonl", "run/turns.jsonl", "trees.jsonl"
    ),
    "llmplan play --out": Writer(
        "llmplan play plan.toml --games 1 --out new", "plan.toml", "new/turns.jsonl"
    ),
    "llmplan prune --out": Writer(
        "llmplan prune run --limit 1 --out new", "run/turns.jsonl", "new/rates.csv"
    ),
    "llmplan fit --out": Writer(
        "llmplan fit run --pool --starts 1 --draws 1 --jobs 1 --out new",
        "run/turns.jsonl",
        "new/llmplan/verdicts_fit.csv",
    ),
}
NOT_WRITERS = {
    "odgr plot --results",
    "llmplan fetch --out",
}  # one reads; the other leaves every present file alone
each_writer = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)


def run(call, *more):
    package, *arguments = call.split()
    with pytest.raises(SystemExit) as stop:
        importlib.import_module(f"{package}.cli.app").main([*arguments, *more])
    return stop.value.code


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "room.txt").write_text("#####\n#S.G#\n#.#.#\n#G..#\n#####\n")
    (folder / "walk.csv").write_text("x,y,direction\n1,1,0\n2,1,0\n")
    (folder / "plan.toml").write_text(
        '[players.a]\nsimulated = "myopic"\n[players.b]\nsimulated = "myopic"\n'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run(f"odgr run {SCORE}") == 0
        assert run("llmplan play --simulated myopic --simulated deep --games 2 --out run") == 0
    return folder


@pytest.fixture(autouse=True)
def desk(inputs, tmp_path, monkeypatch):
    """A copy of the inputs as the working folder."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "desk"))


@pytest.fixture
def computed_once(monkeypatch):
    """The slow studies really run once in a test, and then give the same result again."""
    for module, name in SLOW:
        module = importlib.import_module(module)
        study, results = getattr(module, name), []

        def once(*arguments, study=study, results=results, **options):
            results[:] = results or [study(*arguments, **options)]
            return results[0]

        monkeypatch.setattr(module, name, once)


def place(name, content=None):
    """The path `name`, in a folder that exists, holding `content` or nothing."""
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if content is not None:
        path.write_bytes(content)
    return path


def test_every_flag_that_names_an_output_is_tried():
    flags = set()
    for package, commands in (("odgr", app), ("llmplan", build_app())):
        for name, command in typer.main.get_command(commands).commands.items():
            flags |= {
                f"{package} {name} {each.opts[0]}"
                for each in command.params
                if each.name in OUTPUTS or each.opts[0] == "--out"
                if "Path" in str(inspect.signature(command.callback).parameters[each.name].annotation)
            }
    assert flags - NOT_WRITERS >= set(WRITERS)


@each_writer
def test_the_users_bytes_survive(writer, computed_once, capsys, monkeypatch, tmp_path):
    source = Path(writer.reads).resolve()
    before = source.read_bytes()
    for link in (Path.symlink_to, Path.hardlink_to):
        link(place(writer.writes), source)
        assert writer("--force") == 2 and "which the command reads" in capsys.readouterr().err
        assert source.read_bytes() == Path(writer.writes).read_bytes() == before

    target = place(writer.writes, REPLIES)
    assert writer("--force") == 2 and "paid replies" in capsys.readouterr().err
    assert target.read_bytes() == REPLIES

    target = place(writer.writes, THESIS)
    assert writer() == 2 and "--force" in capsys.readouterr().err
    assert target.read_bytes() == THESIS

    assert writer("--force") == 0 and target.read_bytes() != THESIS
    assert writer() == 0
    monkeypatch.setenv(f"{writer.call.split()[0].upper()}_CACHE", str(tmp_path / "no receipts"))
    assert writer() == 0


@pytest.mark.parametrize("command", ["view", "extract"])
@pytest.mark.parametrize("spelling", ["run/turns.jsonl", "absent/../run/turns.jsonl", "alias/turns.jsonl"])
def test_an_input_in_a_folder_is_known_by_any_spelling(command, spelling):
    Path("alias").symlink_to("run")
    before = Path("run/turns.jsonl").read_bytes()
    assert run(f"llmplan {command} run --force --out {spelling}") == 2
    assert Path("run/turns.jsonl").read_bytes() == before


def test_a_tournament_does_not_start_among_the_users_own_files():
    llmplan.write_turns(llmplan.read_turns("run")[:3], "data/turns.jsonl")
    place("data/games.csv", b"game,winner\n1,me\n")
    before = {path: path.read_bytes() for path in Path("data").iterdir()}
    assert run("llmplan play --simulated myopic --simulated deep --out data") == 2
    assert {path: path.read_bytes() for path in Path("data").iterdir()} == before


def test_an_edited_output_and_another_commands_are_the_users():
    assert run("llmplan view run --limit 1") == run("llmplan view run --limit 2") == 0
    edited = Path("view.html").read_bytes() + b"<p>My notes</p>"
    Path("view.html").write_bytes(edited)
    assert run("llmplan view run --limit 1") == 2 and Path("view.html").read_bytes() == edited
    shutil.copy("run/turns.jsonl", "copy.jsonl")
    assert run("llmplan extract copy.jsonl --out run/turns.jsonl") == 2


def test_a_link_to_our_own_output_stays_a_link():
    assert run("llmplan view run --limit 1 --out page.html") == 0
    before = Path("page.html").read_bytes()
    Path("view.html").symlink_to("page.html")
    assert run("llmplan view run --limit 2") == 0
    assert Path("view.html").is_symlink() and Path("page.html").read_bytes() != before


def test_a_library_call_spares_paid_replies():
    with pytest.raises(llmplan.InputError, match="paid replies"):
        llmplan.write_turns([], place("replies.jsonl", REPLIES))
    assert Path("replies.jsonl").read_bytes() == REPLIES
