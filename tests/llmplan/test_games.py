"""The rules of the shipped games against other programs', and a game's way through files and commands."""

import ast
import importlib.util
import json
import random
from pathlib import Path

import chess
import numpy as np
import pyspiel
import pytest

import llmplan
from llmplan import Board, InputError, Tree, Turn, make_game, read_turns, simulate_turns, write_turns
from llmplan.cli.app import COMMANDS, build_app, main
from llmplan.games import catalog
from llmplan.games.chess.captures import MATED, MAX_PLIES, WORTH

FIXTURES = Path(__file__).parent / "fixtures"
HEAPS = f"{FIXTURES / 'heaps.py'}:Heaps"
CHESS = make_game("chess")


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def random_game(game, rng, plies=80):
    board = game.board()
    while not board.is_over and (plies := plies - 1):
        yield (board := board.play(rng.choice(board.legal_moves())))


@pytest.mark.parametrize(
    ("ours", "theirs", "games"),
    [
        ("four-in-a-row", "mnk(m=9,n=4,k=4)", 100),
        ("tic-tac-toe", "tic_tac_toe", 100),
        ("connect-four", "connect_four", 100),
        ("gomoku", "mnk(m=15,n=15,k=5)", 5),
        ("mnk:rows=7,columns=2,k=3", "mnk(m=2,n=7,k=3)", 50),
        ("mnk:rows=5,columns=11,k=5", "mnk(m=11,n=5,k=5)", 20),
        ("mnk:rows=4,columns=5,k=3,gravity=true", "connect_four(rows=4,columns=5,x_in_row=3)", 50),
    ],
)
def test_mnk_rules_agree_with_openspiel(ours, theirs, games):
    game, reference, rng = make_game(ours), pyspiel.load_game(theirs), random.Random(0)
    for _ in range(games):
        board, state = game.board(), reference.new_initial_state()
        while not state.is_terminal():
            moves = {c if game.gravity else r * game.columns + c: (r, c) for r, c in board.legal_moves()}
            assert sorted(moves) == state.legal_actions() and not board.is_over
            assert board.to_move == "WB"[state.current_player()] and game.board(board.fen) == board
            state.apply_action(action := rng.choice(state.legal_actions()))
            board = board.play(moves[action])
        assert board.is_over and board.winner == {1: "W", -1: "B", 0: None}[state.returns()[0]]


@pytest.mark.parametrize("name", ["tic-tac-toe", "connect-four", "gomoku", "mnk:rows=8,columns=8,k=4"])
def test_mnk_features_match_a_count_by_letters(name):
    game = make_game(name)
    for board in list(random_game(game, random.Random(0)))[::-9]:
        windows = ["".join(board.at(cell) or "." for cell in window) for window in game.window_cells]
        expected = []
        for piece, sign in (("WB".replace(board.to_move, ""), -1), (board.to_move, 1)):
            free = [window for window in windows if set(window) <= {piece, "."}]
            two_short = [piece * (game.k - 2) in window for window in free if window.count(".") == 2]
            counts = (
                sum(two_short),
                two_short.count(False),
                *([w.count(".") for w in free].count(n) for n in (1, 0)),
            )
            expected += [sign * count for count in counts]
        assert game.features(board)[1:] == expected
        after = [board.play(move) for move in board.legal_moves()]
        assert np.array_equal(game.move_table(board, "windows"), game.feature_table(after, "windows"))


def settled(board, alpha=-1000, beta=1000, ply=0):
    """The capture search on python-chess."""
    lead = sum(
        WORTH[each.piece_type] * (1 if each.color == board.turn else -1)
        for each in board.piece_map().values()
    )
    if ply == MAX_PLIES or board.is_checkmate():
        return lead if ply == MAX_PLIES else MATED
    best = -1000 if (in_check := board.is_check()) else lead
    for move in sorted(board.legal_moves, key=lambda move: -WORTH[board.piece_type_at(move.to_square) or 0]):
        if (
            best < beta
            and move.promotion in (None, chess.QUEEN)
            and (in_check or move.promotion or board.is_capture(move))
        ):
            board.push(move)
            best = max(best, -settled(board, -beta, -max(alpha, best), ply + 1))
            board.pop()
    return best


def test_captures_settle_as_on_python_chess_for_either_side():
    rng = random.Random(0)
    boards = [
        board for _ in range(6) for board in list(random_game(CHESS, rng, 150))[::7] if not board.is_over
    ]
    boards.append(CHESS.board("4k3/8/8/8/3pP3/8/8/4K3 b - e3 0 1"))
    table = CHESS.feature_table(boards)
    assert list(table[:, 0]) == [settled(board.native.copy()) for board in boards] and table[-1, 0] == 1
    assert np.array_equal(
        table, CHESS.feature_table([CHESS.board(board.native.mirror().fen()) for board in boards])
    )
    ended = ["7k/6Q1/6K1/8/8/8/8/8 b - - 0 1", "7k/5Q2/6K1/8/8/8/8/8 b - - 0 1"]  # mate, and stalemate
    assert CHESS.feature_table([CHESS.board(fen) for fen in ended], "material").tolist() == [
        [0, 0, -1],
        [0, 0, 0],
    ]


def test_format_2_opens_and_survives_being_written_again(tmp_path):
    turns = read_turns(FIXTURES / "turns_v2.jsonl")
    assert [turn.rules.spec for turn in turns] == ["chess", "mnk:rows=4,columns=5,k=3,gravity=true"]
    assert (turns[0].ply, turns[0].values, turns[0].messages) == (
        0,
        {"e2e4": 0.53},
        (("user", "Your move."),),
    )
    assert turns[1].checked and turns[1].correction.words == {((3, 2),): ((7, 12),)}
    write_turns(turns, tmp_path / "again.jsonl")
    assert read_turns(tmp_path / "again.jsonl") == turns


def test_a_file_without_rules_is_four_in_a_row_unless_the_user_says_otherwise(tmp_path):
    assert {turn.rules.name for turn in read_turns(FIXTURES / "turns_v1.jsonl")} == {"four-in-a-row"}
    with pytest.raises(InputError, match="the game is four-in-a-row, not chess"):
        read_turns(FIXTURES / "turns_v1.jsonl", game="chess")
    (path := tmp_path / "turns.csv").write_text(f"fen,move,trace\n{CHESS.start},Nf3,Develop.\n")
    assert read_turns(path, game="chess")[0].move == "g1f3"
    with pytest.raises(InputError, match="name it with --game"):
        read_turns(path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            "extract trace.txt --game chess --fen 8/8/8/8/8/8/8/K7_w_-_-_0_1",
            "illegal in chess: missing king",
        ),
        ("view trace.txt --game chess --fen 8/8/8_w", "illegal in chess: expected 8 rows"),
        ("view trace.txt --game connect-four --fen 7/7/7/3W3/7/7", "pieces fall"),
        ("fit mixed.jsonl --game chest", "unknown game 'chest'; choose from four-in-a-row"),
        ("fit other.jsonl", "line 1: unknown game 'hex'"),
        ("fit mixed.jsonl", "mix games: 1 of chess, 1 of four-in-a-row. Choose one with --game"),
        ("fit mixed.jsonl --game absent.py:Mine", "there is no such file"),
        ("fit mixed.jsonl --game mnk:rows=3,columns=3,k=4", "must fit"),
        ("solve 3/3/3 --game tic-tac-toe", "knows only four-in-a-row"),
        ("solve 9/9/9/9 --game chess", "knows only four-in-a-row, not chess"),
        ("traps --game gomoku", "knows only four-in-a-row, not gomoku"),
        ("plant --game chess --dry-run", "only in m,n,k games, not in chess"),
    ],
)
def test_a_wrong_game_or_position_gets_one_line(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("trace.txt").write_text("A trace.")
    Path("other.jsonl").write_text('{"format": 2, "rules": "hex", "fen": "x", "move": "a1"}')
    write_turns([Turn(CHESS.board(), "e2e4", tree=Tree()), Turn(Board(), (1, 4), tree=Tree())], "mixed.jsonl")
    assert run(*(word.replace("_", " ") for word in arguments.split())) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_without_the_extra_chess_names_its_install_command(monkeypatch, capsys, tmp_path):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *more: None if name == "chess" else find_spec(name, *more)
    )
    (path := tmp_path / "turns.jsonl").write_text(
        json.dumps({"rules": "Chess", "fen": CHESS.start, "move": "e2e4"})
    )
    for arguments in (
        ["fit", path],
        ["fit", path, "--skip-bad"],
        ["fit", "--simulated", "deep", "--game", "chess"],
    ):
        assert run(*arguments) == 2
        assert 'pip install ".[chess]"' in capsys.readouterr().err


def test_a_file_of_turns_never_makes_code_run(tmp_path):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (path := tmp_path / "turns.jsonl").write_text(
        json.dumps({"rules": f"{tmp_path}/trap.py:A", "fen": "1", "move": "a"})
    )
    with pytest.raises(InputError, match="unknown game"):
        read_turns(path)
    assert not (tmp_path / "ran").exists()


def test_every_command_takes_the_game():
    from typer.main import get_command

    commands = get_command(build_app()).commands
    without = {name for name in COMMANDS if "game" not in [each.name for each in commands[name].params]}
    assert without == {"fetch"}


@pytest.mark.parametrize("name", ["tic-tac-toe", "connect-four", "gomoku", "chess", HEAPS])
def test_extract_finds_a_simulated_players_trees_in_any_game(name, tmp_path):
    turns = simulate_turns("deep", 6, game=name)
    write_turns(turns, tmp_path / "turns.jsonl")
    assert run("extract", tmp_path / "turns.jsonl", "--game", name, "--out", tmp_path / "trees.jsonl") == 0
    trees = [turn.tree for turn in read_turns(tmp_path / "trees.jsonl")]
    assert llmplan.agreement(trees, [turn.tree for turn in turns], "lines")["f1"][:2].min() > 0.8
    assert turns[0].rules.label(turns[0].board, turns[0].move) in turns[0]._repr_html_()


def compared(node):
    """What a comparison, a `case` or an `isinstance` tests against."""
    if isinstance(node, ast.Compare):
        return [part for side in (node.left, *node.comparators) for part in getattr(side, "elts", [side])]
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "isinstance":
        return list(ast.walk(node.args[1]))
    return [node.value] if isinstance(node, ast.MatchValue) else []


def test_nothing_outside_the_games_branches_on_one():
    names = {repr(name) for name in (*catalog.NAMED.values(), "mnk", "chess")}
    names |= {"MNK", "Chess", "ChessBoard", "CHESS", "Board", "FOUR_IN_A_ROW", "DEFAULT_GAME"}
    package = Path(llmplan.__file__).parent
    assert not [
        f"{path.relative_to(package)}: {ast.unparse(node)}"
        for path in set(package.rglob("*.py")) - set((package / "games").rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if names & set(map(ast.unparse, compared(node)))
    ]


@pytest.mark.parametrize(
    ("written", "move"),
    [
        *((text, "e1g1") for text in ("4. O-O", "4.0-0", "**4. o-o!**", "O\N{EN DASH}O", "e1h1", "4. e1h1")),
        ("e1a1", "e1c1"),
        ("4. exd6 e.p.", "e5d6"),
        ("\N{WHITE CHESS ROOK}b1", "a1b1"),
        ("4. O-O O-O-O", None),
    ],
)
def test_chess_moves_as_people_write_them(written, move):
    board = make_game("chess").board("r3k2r/8/8/3pP3/8/8/8/R3K2R w HAha d6 0 4")
    assert board.rules.as_move(written, board) == move


def test_only_a_king_castles_onto_its_rook_in_trees_and_traces_too():
    chess = make_game("chess")
    assert chess.as_move("e1h1", chess.board("k7/8/8/8/8/8/K7/4R3 w - - 0 1")) == "e1h1"
    board = chess.board("r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 4")
    assert llmplan.Tree.from_nested([["e1h1", ["e8a8"]]], board).to_nested() == [["e1g1", ["e8c8"]]]
    trace = "What if I play e1h1? Then Black replies e8a8."
    assert llmplan.extract_tree(trace, board).to_nested() == [["e1g1", ["e8c8"]]]


def test_a_position_of_your_own_game_needs_its_side_to_move(tmp_path):
    class Heap(llmplan.Game):
        name, start = "heap", "5"

        def legal_moves(self, board):
            return ["one", "two"][: int(board.fen)]

        def after(self, board, move):
            return str(int(board.fen) - (1 if move == "one" else 2))

        def winner(self, board):
            return None

    (path := tmp_path / "turns.csv").write_text("fen,move,player\n5,one,\n4,two,B\n")
    assert [turn.board.to_move for turn in read_turns(path, game=Heap())] == ["W", "B"]
    path.write_text("fen,move\n5,one\n4,two\n")
    with pytest.raises(InputError, match=r"line 3: .* does not say who moves"):
        read_turns(path, game=Heap())


@pytest.mark.parametrize(
    "fen",
    [
        "r3k2r/pPp2ppp/8/3pP3/8/8/P1P2PpP/R3K2R w KQkq d6 0 9",  # castling, promotions and en passant
        "r3k2r/pPp2ppp/8/8/3pP3/8/P1P2PpP/R3K2R b KQkq e3 0 9",
        "7k/8/5K2/8/8/8/PP6/6Q1 w - - 0 60",  # mates and stalemates
        "7k/8/5K2/8/8/8/PP6/6Q1 w - - 149 160",  # any quiet move but a mate draws
        "r6k/1P6/8/8/8/8/8/1K6 w - - 0 60",  # taking the rook for a knight leaves too little to mate
    ],
)
def test_a_chess_table_of_moves_is_that_of_the_positions_after_them(fen):
    game = make_game("chess")
    board = game.board(fen)
    after = [board.play(move) for move in board.legal_moves()]
    for basis in game.bases:
        assert np.array_equal(game.move_table(board, basis), game.feature_table(after, basis))
    for position, (material, check, mate, *_) in zip(after, game.move_table(board), strict=True):
        if position.is_over:
            assert (material, check, mate) == (0, 0, -bool(position.winner))
        else:
            assert (check, mate) == (-position.native.is_check(), 0)
