"""No command replaces an input, a record of paid replies, or a file that it did not write."""

import importlib
import inspect
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import typer
from matplotlib.figure import Figure

import llmplan
import odgr
from llmplan.cli.app import build_app
from odgr.cli.app import app
from odgr.runtime.store import Artifact
from odgr_llmplan.commands import OUTPUTS

FIXTURES = Path(__file__).parent / "llmplan" / "fixtures"
REPLIES = (FIXTURES / "replies-1.jsonl").read_bytes()
THESIS = b"four years of work\n"
GRID = "--domain grid --map room.txt"
SCORE = f"{GRID} --actor planner --traces 1 --jobs 1"
RUN, COMPARE = f"run {SCORE} --recognizer nearest-goal", f"compare {SCORE} --recognizers nearest-goal"
SLOW = [
    ("llmplan.models.compare", "compare_models"),
    ("llmplan.studies.pruning.simulated_readers", "prune_simulated"),
]
WALKS = "walks.csv --recognizer nearest-goal --episode episode --group episode --held-out a"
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
    "odgr run --out": Writer(f"odgr {RUN} --out new", "room.txt", f"new/{RESULTS}/res_0.txt"),
    "odgr run --trials": Writer(f"odgr {RUN} --trials t.csv", "room.txt", "t.csv"),
    "odgr compare --out": Writer(f"odgr {COMPARE} --out new", "room.txt", f"new/{RESULTS}/res_0.json"),
    "odgr compare --trials": Writer(f"odgr {COMPARE} --trials t.csv", "room.txt", "t.csv"),
    "odgr compare --latex": Writer(f"odgr {COMPARE} --latex t.tex", "room.txt", "t.tex"),
    "odgr recognize --save": Writer(
        f"odgr recognize walk.csv {GRID} --recognizer nearest-goal --goals marked --save r.odgr",
        "walk.csv",
        "r.odgr",
    ),
    "odgr plot --out": Writer(f"odgr plot {GRID}", f"outputs/{RESULTS}/res_0.txt", "accuracy.png"),
    "odgr render --out": Writer(f"odgr render {GRID} --actor planner", "room.txt", "trace.png"),
    "odgr recognize --plot": Writer(
        f"odgr recognize walk.csv {GRID} --recognizer nearest-goal --goals marked --plot b.png",
        "walk.csv",
        "b.png",
    ),
    "odgr benchmark --trials": Writer(f"odgr benchmark {WALKS} --trials t.csv", "walks.csv", "t.csv"),
    "odgr benchmark --plot": Writer(f"odgr benchmark {WALKS} --plot b.png", "walks.csv", "b.png"),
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
READ_ONLY = {
    "odgr train",  # writes to the cache alone
    "odgr plot --results",
    "llmplan solve",
    "llmplan score",
    "llmplan traps --out",  # these three need no input: see test_interventions.py
    "llmplan positions --out",
    "llmplan plant --out",
    "llmplan fetch --out",  # leaves every present file alone: see test_fetch.py
}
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
    (folder / "walks.csv").write_text("episode,x,goal\na,0,up\na,1,up\nb,0,up\nb,2,up\n")
    (folder / "walk.csv").write_text("x,y,direction\n1,1,0\n2,1,0\n")
    (folder / "plan.toml").write_text(
        '[players.a]\nsimulated = "myopic"\n[players.b]\nsimulated = "myopic"\n'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run(f"odgr {RUN}") == 0
        assert run("llmplan play --simulated myopic --simulated deep --games 2 --out run") == 0
    return folder


@pytest.fixture(autouse=True)
def desk(inputs, tmp_path, monkeypatch):
    """A copy of the inputs as the working folder."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "desk"))


@pytest.fixture
def computed_once(monkeypatch):
    """The slow studies really run once in a test, and then give the same result again. Figures are saved empty."""
    save = Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda _, *file, **options: save(Figure((1, 1)), *file, **options))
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


def test_every_command_and_output_flag_is_known_here():
    found = set()
    for package, commands in (("odgr", app), ("llmplan", build_app())):
        for name, command in typer.main.get_command(commands).commands.items():
            hints = inspect.signature(command.callback).parameters
            paths = [each for each in command.params if "Path" in str(hints[each.name].annotation)]
            flags = [each.opts[0] for each in paths if each.name in OUTPUTS or each.opts[0] == "--out"]
            found |= {f"{package} {name} {flag}" for flag in flags} or {f"{package} {name}"}
    assert found == {*WRITERS, *READ_ONLY}, "list each command in WRITERS or READ_ONLY"


@each_writer
def test_the_users_bytes_survive(writer, computed_once, capsys):
    source = Path(writer.reads).resolve()
    before = source.read_bytes()
    place(writer.writes).symlink_to(source)
    assert writer("--force") == 2 and "which the command reads" in capsys.readouterr().err
    assert source.read_bytes() == Path(writer.writes).read_bytes() == before

    target = place(writer.writes, REPLIES)
    assert writer("--force") == 2 and "paid replies" in capsys.readouterr().err
    assert target.read_bytes() == REPLIES

    target = place(writer.writes, THESIS)
    assert writer() == 2 and "--force" in capsys.readouterr().err
    assert target.read_bytes() == THESIS

    assert writer("--force") == 0 and target.read_bytes() != THESIS
    target.chmod(0o640)
    assert writer() == 0 and target.stat().st_mode & 0o777 == 0o640

    target.chmod(0o444)
    assert writer("--force") == 2 and f"{target.name} is write-protected" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["view", "extract"])
@pytest.mark.parametrize(
    "spelling", ["run/turns.jsonl", "absent/../run/turns.jsonl", "alias/turns.jsonl", "hard.jsonl"]
)
def test_an_input_in_a_folder_is_known_by_any_spelling(command, spelling):
    Path("alias").symlink_to("run")
    Path("hard.jsonl").hardlink_to("run/turns.jsonl")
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


def test_a_renamed_folder_changes_nothing():
    assert run("llmplan view run --limit 1 --out study/kept.html") == 0
    edited = place(
        "study/edited.html", Path("study/kept.html").read_bytes() + b"<p>My notes</p>"
    ).read_bytes()
    Path("study").rename("moved")
    assert run("llmplan view run --limit 2 --out moved/kept.html") == 0
    assert run("llmplan view run --limit 2 --out moved/edited.html") == 2
    assert Path("moved/edited.html").read_bytes() == edited


def save_recognizer(path):
    odgr.make_recognizer("nearest-goal", odgr.make_domain("lava-crossing")).save(path)


def render(path):
    odgr.render_trace(odgr.make_domain("lava-crossing"), odgr.Trace([[1, 1, 0], [2, 1, 0]]), path)


CALLS = {
    "recognizer.odgr": save_recognizer,
    "turns.jsonl": lambda path: llmplan.write_turns([llmplan.Turn(llmplan.Board(), (1, 4))], path),
    "traces.jsonl": lambda path: odgr.write_traces(path, [odgr.Trace([[0, 0], [1, 0]])]),
    "trace.png": render,
    "trace.gif": render,
}
OTHER_FORMATS = [
    THESIS,
    b"\xff\xfe\x00",
    b"[1, 2]\n",
    b'{"fen": "9/9/9/9", "move": "1,4", "my_notes": "keep"}\n',
    b'{"format": 99, "fen": "9/9/9/9"}\n',
    b'{"format": "odgr-traces", "version": 99}\n',
    safetensors.numpy.save({"weights": np.ones(2)}),
    Artifact({"weights": np.ones(2)}).to_bytes(),
]
STORED = {
    "odgr/fixtures/bayes_v1.odgr": "recognizer.odgr",
    "llmplan/fixtures/turns_v1.jsonl": "turns.jsonl",
    "llmplan/fixtures/turns_v2.jsonl": "turns.jsonl",
    "odgr/fixtures/traces-v1.jsonl": "traces.jsonl",
}
each_call = pytest.mark.parametrize(("name", "write"), CALLS.items(), ids=CALLS)


@each_call
def test_a_library_call_replaces_only_its_own_format(name, write):
    for other, call in CALLS.items():
        call(f"all/{other}")
    theirs = [Path("all", other).read_bytes() for other in CALLS if other != name]
    for content in [*OTHER_FORMATS, *theirs]:
        with pytest.raises(odgr.InputError, match=f"overwrite {name}"):
            write(place(name, content))
        assert Path(name).read_bytes() == content
    write(f"all/{name}")
    write(place(name, b""))
    assert Path(name).read_bytes() == Path("all", name).read_bytes()


@pytest.mark.parametrize(("stored", "name"), STORED.items())
def test_a_file_of_an_earlier_release_is_saved_over(stored, name):
    before = (Path(__file__).parent / stored).read_bytes()
    CALLS[name](place(name, before))
    assert Path(name).read_bytes() != before


@each_call
def test_a_library_call_keeps_permissions_and_names_the_file(name, write):
    write(path := Path(name))
    path.chmod(0o600)
    if os.getuid() == 0:
        os.chown(path, 1234, 1234)
    before = path.stat()
    write(path)
    after = path.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    path.chmod(0o400)
    with pytest.raises(odgr.InputError, match=f"{name} is write-protected"):
        write(path)
    with pytest.raises(odgr.InputError, match=f"cannot write room.txt/{name}: Not a directory"):
        write(f"room.txt/{name}")


def test_results_of_gr_libs_are_not_ours():
    folder = Path("outputs", RESULTS)
    theirs = place(f"theirs/{RESULTS}/res_0.txt", before := (folder / "res_0.txt").read_bytes() + b"\n")
    assert run(f"odgr {RUN} --out theirs") == 2
    assert theirs.read_bytes() == before and list(theirs.parent.iterdir()) == [theirs]
