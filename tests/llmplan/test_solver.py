"""The solver against brute force, other people's answers and its own book."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest

from llmplan.cli.app import main
from llmplan.games.mnk.board import FULL, Board, has_four
from llmplan.readers.humans import read_decided_moves, read_puzzles
from llmplan.solver.alphabeta import alpha_beta
from llmplan.solver.book import canonical, openings, read_book, shipped_book
from llmplan.solver.replay import wins_against_every_defence
from llmplan.solver.solver import Solver, solve
from odgr_llmplan.errors import InputError

decided_moves = functools.cache(lambda path: list(read_decided_moves(path)))


def quiet_board(pieces, rng):
    """Random play that avoids threes where it can, so that the position is not won at a glance."""
    while True:
        board = Board()
        while board.pieces < pieces and not board.is_over:
            cells = board.empty_cells()
            for index in rng.permutation(len(cells))[:4]:
                after = board.play(cells[index])
                if not any(has_four(after.other | 1 << 9 * r + c) for r, c in cells):
                    break
            board = after
        if not board.is_over:
            return board


@functools.cache
def brute_force(mine, yours):
    if has_four(yours):
        return -1
    free = [1 << index for index in range(36) if (FULL ^ mine ^ yours) >> index & 1]
    return max((-brute_force(yours, mine | bit) for bit in free), default=0)


def test_every_move_agrees_with_brute_force():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(40):
        board = quiet_board(rng.integers(28, 36), rng)
        expected = {cell: -brute_force(board.other, board.play(cell).other) for cell in board.empty_cells()}
        solution = solve(board)
        assert solution.move_values == expected and solution.value == max(expected.values())
        assert solution.best_moves == [cell for cell in expected if expected[cell] == solution.value]
        seen |= {*expected.values()}
    assert seen == {-1, 0, 1}


def test_agrees_with_alpha_beta_even_with_a_tiny_table():
    rng, solver, values = np.random.default_rng(1), Solver(table_bits=8), []
    for _ in range(100):
        board = quiet_board(rng.integers(24, 28), rng)
        values.append(alpha_beta(board, 10**9)[0])
        assert solver.value(board) == values[-1]
    assert set(values) == {-1, 0, 1}


def test_a_middle_game_is_worth_its_best_move():
    """Each side of the equation is proven apart, so a shortcut that prunes a needed move shows here."""
    rng, positions, moves = np.random.default_rng(2), Solver(table_bits=22), Solver(table_bits=22)
    for _ in range(100):
        board = quiet_board(rng.integers(8, 20), rng)
        assert positions.value(board) == max(moves.move_value(board, cell) for cell in board.empty_cells())


def test_puzzles(data):
    puzzles = list(read_puzzles(data("four_in_a_row_humans/puzzles.txt")))
    assert len(puzzles) >= 12
    for board, solutions in puzzles:
        solution = solve(board)
        assert solution.value == 1 and set(solutions) <= set(solution.best_moves)


def test_a_sample_of_the_decided_values(data):
    rows = [row for row in decided_moves(data("four_in_a_row_humans/opt_hvh.txt")) if row[0].pieces >= 8]
    solver, checked = Solver(), 0
    for index in np.random.default_rng(0).permutation(len(rows))[:200]:
        board, decided = rows[index]
        assert {cell: solver.move_value(board, cell) for cell in decided} == decided
        checked += len(decided)
    assert checked > 1000


@pytest.mark.parametrize("line", [3957, 4923, 4989, 5139])
def test_where_the_decided_values_are_wrong(data, line):
    board, decided = decided_moves(data("four_in_a_row_humans/opt_hvh.txt"))[line - 1]
    solver = Solver()
    disputed = [cell for cell in decided if solver.move_value(board, cell) != decided[cell]]
    assert disputed
    for cell in disputed:
        after = board.play(cell)
        winner = after.to_move if decided[cell] == 1 else board.to_move
        assert wins_against_every_defence(after, winner, solver)


def test_a_budget_gives_unknown_and_never_a_wrong_value():
    board = Board.from_fen("W3B3B/4W4/3WB4/W7B")
    whole = solve(board)
    assert whole.is_complete and whole == solve(board)
    for budget in (0, 1, 30, whole.nodes // 2, whole.nodes - 1):
        part = solve(board, budget)
        assert part.nodes == budget and not part.is_complete and part.value in (None, whole.value)
        assert all(value in (None, whole.move_values[cell]) for cell, value in part.move_values.items())
        assert set(part.best_moves) <= set(whole.best_moves)


def test_an_interrupted_proof_leaves_the_table_sound():
    rng, hasty, patient = np.random.default_rng(3), Solver(200, table_bits=22), Solver(table_bits=22)
    boards = [quiet_board(8, rng) for _ in range(20)]
    assert None in [hasty.value(board) for board in boards]
    hasty.budget = patient.budget
    assert [hasty.value(board) for board in boards] == [patient.value(board) for board in boards]


@pytest.mark.parametrize(
    ("fen", "value"),
    [("WWWW5/BBB6/9/9", -1), ("WWWW5/BBB6/9/9 W", 1), ("WWBBWWBBW/BBWWBBWWB/WWBBWWBBW/BBWWBBWWB", 0)],
)
def test_a_finished_game_has_no_moves(fen, value):
    solution = solve(Board.from_fen(fen))
    assert (solution.value, solution.best_moves) == (value, [])


@pytest.mark.parametrize("budget", [-1, float("nan"), 2**70, "many", None])
def test_bad_budgets(budget):
    with pytest.raises(InputError, match="budget"):
        solve(Board(), budget)


def test_the_book_is_whole_and_consistent():
    book = shipped_book()
    assert set(book) == {canonical(board) for pieces in range(3) for board in openings(pieces)}
    for board in openings(0) + openings(1):
        assert book[canonical(board)] == max(-book[canonical(board.play(c))] for c in board.empty_cells())


def test_the_book_agrees_with_a_new_proof():
    board = Board.from_fen("B8/4W4/9/9")
    assert Solver(book=False).value(board) == shipped_book()[canonical(board)] == 1


def test_book_format_1_opens():
    book = read_book(Path(__file__).parent / "fixtures/opening_book_v1.json")
    assert book == {(0, 0): 1, canonical(Board.from_fen("9/9/4W4/9")): -1}


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["solve", *arguments])
    return stop.value.code, *capsys.readouterr()


def test_command(capsys):
    code, out, _ = run(capsys, "4B4/1BWWW4/9/9", "--json")
    assert code == 0 and json.loads(out)["best_moves"] == [[1, 5]]
    assert "White to move: win" in run(capsys, "4B4/1BWWW4/9/9", "--to-move", "w")[1]
    assert "White to move: unknown" in run(capsys, "W8/9/4B4/B7W", "--budget", "5")[1]
    assert "White has won" in run(capsys, "WWWW5/BBB6/9/9")[1]
    code, _, error = run(capsys, "9/9/9")
    assert code == 2 and "3 rows" in error
