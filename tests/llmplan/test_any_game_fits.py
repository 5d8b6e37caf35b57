"""Choice models and simulated players in games other than four-in-a-row."""

from dataclasses import replace

import numpy as np
import pytest

from llmplan import Game, InputError, SimulatedPlayer, fit_model, make_game, simulate_turns, write_turns
from llmplan.cli.app import main
from llmplan.models.choices import MODELS, prepare, prepare_all, usable
from llmplan.models.verdict import verdict_alone


class Race(Game):
    """Take one to three counters. Who takes the last wins."""

    name, start = "race-to-zero", "17"
    feature_names, weights = ("lost", "odd"), (-5.0, 0.5)

    def legal_moves(self, board):
        return ["one", "two", "three"][: int(board.fen)]

    def after(self, board, move):
        return str(int(board.fen) - 1 - self.legal_moves(board).index(move))

    def winner(self, board):
        return {"W": "B", "B": "W"}[board.to_move] if board.fen == "0" else None

    def features(self, board):
        return board.fen == "0", int(board.fen) % 2


@pytest.mark.parametrize("game", ["tic-tac-toe", "connect-four", "gomoku", "chess", Race()], ids=str)
def test_a_player_keeps_the_rules_and_every_model_fits(game):
    player = SimulatedPlayer("p", breadth=3, depth=2, replies=1, backup=1, temperature=0)
    turns = simulate_turns(player, 12, game=game)
    for turn in turns:
        assert set(turn.tree.marks(turn.board)) <= {"legal", "win", "draw"}
        assert player.choose(turn.board, turn.tree) == turn.move
    kept, _ = usable(turns)
    together = prepare_all(kept, MODELS)
    for model in MODELS:
        assert np.array_equal(together[model].features, prepare(kept, model).features)
        assert fit_model(turns, model, starts=1).nll <= np.log(together[model].options).mean() + 1e-9


@pytest.mark.parametrize("truth", ["deep", "myopic"])
def test_selective_writers_of_connect_four_get_their_verdicts(truth):
    turns = simulate_turns(f"selective-{truth}", 400, game="connect-four")
    assert verdict_alone(turns)["verdict"] == truth


def test_a_game_of_ones_own_names_the_weights():
    fit = fit_model(simulate_turns("myopic", 400, game=Race()), starts=1)
    assert fit.params["odd"] == pytest.approx(0.5, abs=0.25) and fit.params["lost"] < -2
    assert "it is the first move of a game" in fit.skipped


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"weights": ()}, "needs `weights`"),
        ({"feature_names": ("lost", "gamma")}, "rename its feature 'gamma'"),
    ],
)
def test_a_game_that_cannot_be_fitted_says_why(fault, message):
    game = Race()
    vars(game).update(fault)
    with pytest.raises(InputError, match=message):
        fit_model(simulate_turns("myopic", 5, game=game))


def test_a_basis_of_another_game_is_refused():
    turns = simulate_turns("myopic", 5, game="connect-four")
    with pytest.raises(InputError, match="basis of connect-four"):
        fit_model(turns, basis="settled")
    with pytest.raises(InputError, match="needs the patterns of an m,n,k game"):
        simulate_turns(SimulatedPlayer("p", evaluation="threats"), 1, game=Race())


def test_a_file_that_mixes_games_is_fitted_one_game_at_a_time(tmp_path, capsys):
    turns = [replace(turn, model="a") for turn in simulate_turns("deep", 6, game=make_game("tic-tac-toe"))]
    write_turns(turns + simulate_turns("deep", 4), file := tmp_path / "turns.jsonl")
    for more, code in (([], 2), (["--game", "tic-tac-toe"], 0)):
        with pytest.raises(SystemExit) as stop:
            main(["fit", str(file), "--starts", "1", "--draws", "1", "--jobs", "1", *more])
        assert stop.value.code == code
    printed, error = capsys.readouterr()
    assert "mix games: 6 of tic-tac-toe, 4 of four-in-a-row" in error and printed.startswith("a (simulated")
