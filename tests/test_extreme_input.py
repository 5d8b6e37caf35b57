"""Numbers, nesting and damage that the underlying libraries choke on still get our own error."""

import io

import numpy as np
import pytest

import llmplan
import odgr
from llmplan.cli.app import main
from llmplan.readers.turns import read_trees
from odgr.benchmark.problem_file import read_problem

VALUES = {"long": "9" * 400, "longer": "9" * 5000, "deep": "[" * 5000 + "]" * 5000, "open": '[{"a":' * 400}
READERS = {
    "tree": (lambda path: llmplan.Tree.from_nested(path.read_text()), "[[V]]"),
    "trees": (read_trees, '{"key": V}'),
    "turns": (llmplan.read_turns, '{"fen": "9/9/9/9", "move": "1,1", "outcome": V}'),
    "traces": (odgr.read_traces, '{"state": [V, 1]}'),
    "problem": (read_problem, 'domain = "parking"\n[[goal_set]]\ngoals = [V]'),
}


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("reader", READERS)
def test_a_reader_refuses_it(tmp_path, reader, value):
    read, text = READERS[reader]
    (tmp_path / "file").write_text(text.replace("V", VALUES[value]))
    with pytest.raises((odgr.InputError, llmplan.InputError)):
        read(tmp_path / "file")


@pytest.mark.parametrize("value", ["longer", "deep"])
def test_a_tournament_file(tmp_path, capsys, value):
    (tmp_path / "players.toml").write_text(f"games = {VALUES[value]}")
    with pytest.raises(SystemExit, match="2"):
        main(["play", str(tmp_path / "players.toml")])
    assert "not valid TOML" in capsys.readouterr().err


def test_a_number_beyond_floats():
    with pytest.raises(odgr.InputError):
        odgr.Trace([[10**400]])


def test_a_control_character_beside_a_number():
    assert llmplan.Tree.from_nested([["\x1c1", "2"]]).to_nested() == [["1,2"]]


def test_an_archive_whose_directory_points_before_its_start(tmp_path):
    np.savez(file := io.BytesIO(), states=np.eye(3))
    (tmp_path / "cut.npz").write_bytes(file.getvalue()[:40] + file.getvalue()[60:])
    with pytest.raises(odgr.InputError, match="not a readable NPZ"):
        odgr.read_traces(tmp_path / "cut.npz")
