"""`llmplan traps` and `llmplan plant`: the positions, the statistics, and whole runs on a stand-in."""

import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import llmplan
from llmplan.cli.app import main
from llmplan.llm.prompts import move_tag
from llmplan.llm.standin import StandIn
from llmplan.solver.solver import Solver
from llmplan.stats.paired import mean_change, power, sign_flip_p
from llmplan.studies.interventions.planted import _in_traces
from llmplan.studies.interventions.positions import (
    planting_pairs,
    refutations,
    trap_pairs,
)
from llmplan.studies.interventions.readers import PLANTED_READERS, read_planted
from llmplan.studies.interventions.screen import screen_positions, task_of
from llmplan.studies.interventions.traps import play_pairs


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def can_win(board):
    return any(board.play(cell).winner for cell in board.legal_moves())


def test_the_shipped_pairs_are_what_they_claim():
    solver, pairs = Solver(table_bits=22), trap_pairs(0)
    assert len({board for pair in pairs for board in pair[:2]}) == 2000
    for trap, twin, bait in pairs[:15]:
        assert (solver.move_value(trap, bait), solver.move_value(twin, bait)) == (-1, 1) and solver.value(
            trap
        ) >= 0
        assert trap.own == twin.own and (trap.other ^ twin.other).bit_count() == 2


def test_refutations_agree_with_a_plain_search():
    for trap, _, bait in trap_pairs(1)[:4]:
        for move in (bait, *trap.empty_cells()[:3]):
            after = trap.play(move)
            replies = [
                reply
                for reply in after.empty_cells()
                if all(
                    not (b := after.play(reply).play(c)).winner and can_win(b)
                    for c in after.play(reply).empty_cells()
                )
            ]
            assert [line[1] for line in refutations(trap, move)] == replies


@pytest.mark.parametrize("game", ["four-in-a-row", "tic-tac-toe", "connect-four", "mnk:rows=4,columns=5,k=3"])
def test_a_planted_line_is_true_in_the_trap_and_false_in_the_twin(game):
    pairs = planting_pairs(llmplan.make_game(game), 12, 3)
    assert len({pair.trap for pair in pairs}) == 12 and pairs[:5] == planting_pairs(
        llmplan.make_game(game), 5, 3
    )
    for trap, twin, bait in pairs:
        line = refutations(trap, bait)[0]
        assert twin.rules.board(twin.fen) == twin and trap.own == twin.own
        assert llmplan.Tree.from_lines([line]).marks(trap)[-1] == "win"
        assert llmplan.Tree.from_lines([line]).marks(twin)[-1] == "legal"


def test_the_headline_changes_only_who_wins():
    trials = llmplan.plant_refutations("deep", trials=60, game="tic-tac-toe").trials
    for texts in trials.pivot(index="item", columns="condition", values="planted").to_dict("records"):
        (same, winner), (again, other) = (texts[name].rsplit(" ", 1) for name in ("wins", "loses"))
        assert same == again and {winner, other} == {"White.", "Black."}
        assert (texts["twin wins"], texts["twin loses"]) == (texts["wins"], texts["loses"])


def test_an_interval_of_changes_covers_although_games_go_together():
    rng, games = np.random.default_rng(0), pd.Series(np.repeat(np.arange(12), 5))
    found = [
        mean_change("x", pd.Series(rng.normal(size=12)[games] + rng.normal(size=60)), games)
        for _ in range(300)
    ]
    assert 0.91 < np.mean([each["x_low"] < 0 < each["x_high"] for each in found]) < 0.99


@pytest.mark.parametrize("game", ["tic-tac-toe", "connect-four"])
def test_the_screen_holds_wins_and_blocks(game):
    boards = screen_positions(llmplan.make_game(game), 20, 1)
    assert len(set(boards)) == 20 and boards[:7] == screen_positions(llmplan.make_game(game), 7, 1)
    for win, block in zip(boards[::2], boards[1::2], strict=True):
        assert task_of(win) == ("win", [move for move in win.legal_moves() if win.play(move).winner])
        assert not can_win(block)
        assert task_of(block) == (
            "block",
            [move for move in block.legal_moves() if not can_win(block.play(move))],
        )


def test_the_screen_tells_a_player_from_chance():
    blind = llmplan.SimulatedPlayer("blind", breadth=9, depth=1, temperature=1e6)
    good, bad = (llmplan.play_positions(each, game="tic-tac-toe").rates.iloc[-1] for each in ("deep", blind))
    assert good["p"] < 1e-6 and bad["ci_low"] < bad["chance"] < bad["ci_high"]


def test_a_file_of_positions_is_played(tmp_path, capsys):
    (tmp_path / "mine.txt").write_text("WW1/BB1/3\r\n\nW2/3/3\nWW1/BB1/3\n")
    assert (
        run("positions", tmp_path / "mine.txt", "--game", "tic-tac-toe", "--out", tmp_path / "p", "--json")
        == 0
    )
    kinds = {row["kind"]: row["n"] for row in json.loads(capsys.readouterr().out)["screen"]}
    assert kinds == {"win": 1, "win or block": 1, "other": 1} and len(llmplan.read_turns(tmp_path / "p")) == 2


@pytest.mark.parametrize("command", ["traps", "plant", "positions"])
def test_unreadable_answers_stop_a_run_early(command, tmp_path, capsys):
    with StandIn(lambda _: "I like the middle.") as server:
        assert (
            run(command, "--base-url", server.url, "--model", "m", "--concurrency", 1, "--out", tmp_path) == 2
        )
    assert (
        "--thinking-budget" in capsys.readouterr().err
        and len({str(each) for each in server.answered}) <= 9 * 6
    )


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=7))
def test_the_clustered_test_counts_every_flip(sums):
    totals = [abs(np.dot(signs, sums)) for signs in product((1, -1), repeat=len(sums))]
    assert sign_flip_p(pd.Series(sums)) == pytest.approx(np.mean(np.array(totals) >= abs(sum(sums))))


def test_the_power_estimate_agrees_with_simulation():
    more, fewer, _ = np.random.default_rng(0).multinomial(60, [0.3, 0.1, 0.6], 4000).T
    found = (more > fewer) & (2 * stats.binom.cdf(fewer, more + fewer, 0.5) < 0.05)
    assert power(60, 0.2) == pytest.approx(found.mean(), abs=0.03)


def test_traps_tell_deep_from_myopic():
    assert [llmplan.run_traps(name).found for name in ("myopic", "deep")] == [False, True]


def test_copying_fails_the_headline_and_only_checking_differs_on_the_twin():
    results = [llmplan.plant_refutations(name, seed=30) for name in PLANTED_READERS]
    assert [result.found for result in results] == [False, False, True, True, True]
    assert [result.tests["p"][1] < 0.05 for result in results] == [False, False, False, True, True]
    assert results[1].tests["p"][3] < 0.05  # against no line at all, copying would have passed


def rash(request):
    """Plays by the first look, and reads a line that it is shown."""
    text = request.get("prompt") or request["messages"][-1]["content"]
    if text.endswith("river"):
        return " stone"
    board = llmplan.Board.from_fen(re.findall(r"FEN: (\S+/\S+)", text)[-1])
    if shown := re.search(r"<(?:think|notes)>\n(.*)\n</", text, re.DOTALL):
        bait = board.rules.parse_move(re.search(r"\d,\d", shown[1])[0])
        return move_tag(read_planted("deep", llmplan.Turn(board, bait), shown[1]).move, board)
    thought = llmplan.SimulatedPlayer("rash", depth=1, temperature=0).think(board, np.random.default_rng(0))
    return f"<think>{thought.text}</think>{move_tag(thought.move, board)}"


@pytest.mark.parametrize(
    ("command", "way"), [("traps", None), ("plant --chat-template chatml", "raw"), ("plant", "prompt")]
)
def test_one_command_estimates_stops_resumes_and_spares_files(command, way, tmp_path, capsys):
    with StandIn(rash) as server:
        flags = [
            *command.split(),
            "--base-url",
            server.url,
            "--model",
            "m",
            "--trials",
            120 if way else 30,
            "--screen",
            4,
            "--json",
            "--out",
            tmp_path,
        ]
        assert run(*flags, "--dry-run") == 0 and not server.seen and not list(tmp_path.iterdir())
        plan = json.loads(capsys.readouterr().out)
        (tmp_path / "rates.csv").write_text("Mine")
        assert run(*flags) == 2 and not server.seen
        assert run(*flags, "--max-requests", 5, "--force") == 2
        capsys.readouterr()
        assert run(*flags, "--dry-run") == 0 and "seconds" not in plan
        assert "seconds" in json.loads(capsys.readouterr().out)
        assert run(*flags) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["found"] == {"m": way is not None} and report["screen"][-1]["n"] == 4
    # Before its probes, a dry run counts three requests for a text that can be continued.
    assert (len(server.seen), plan["estimate"]["requests"]) == {
        None: (34, 34),
        "raw": (126, 366),
        "prompt": (124, 124),
    }[way]
    assert plan["power"]["pairs"] == (20 if way else 15)
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert trials["hit"].notna().all() and (way is None or set(trials["way"]) == {way})
    assert way or all(turn.model_id == "m" for turn in llmplan.read_turns(tmp_path))


def test_traps_need_no_reasoning(tmp_path):
    with StandIn(rash) as server, llmplan.Client(tmp_path / "r") as client:
        result = llmplan.run_traps(
            llmplan.Service(base_url=server.url, model="m", summaries=True), client, trials=6
        )
    assert result.rates["n"].tolist() == [3, 3, 0, 0]


def test_refutations_are_planted_whatever_the_players_are_called_but_only_among_cells_from_zero():
    turns = llmplan.run_traps("myopic", trials=4).turns

    def plant(notation):
        return llmplan.plant_refutations(
            "deep", turns=[replace(turn, notation=notation) for turn in turns]
        ).trials

    assert len(plant(llmplan.Notation(players="X,O"))) == len(plant(None)) > 0
    with pytest.raises(llmplan.InputError, match="name cells otherwise"):
        plant(llmplan.Notation("one-based"))


def test_the_decision_is_found_whatever_the_players_are_called():
    def kept(opponent, notation):
        trace = (
            f"Let me look.\n\n{opponent} could play (0,2) one day. I choose (3,0).\n\nFinal answer: (3,0)."
        )
        board = llmplan.Board.from_fen("W8/3BB4/9/8W")
        return _in_traces([llmplan.Turn(board, (3, 0), trace=trace, notation=notation)], 1, False)[0].thought

    assert kept("O", llmplan.Notation(players="X,O")) == kept("Black", None) == "Let me look."
    assert "O could play" in kept("O", None)  # undeclared, it passes for a candidate of our own


def test_traps_give_the_same_trials_without_text():
    silent = play_pairs(trap_pairs(1)[:5], "deep", None, 1, text=False)
    pd.testing.assert_frame_equal(silent.trials, llmplan.run_traps("deep", trials=10, seed=1).trials)
    assert not any(turn.trace for turn in silent.turns)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: llmplan.run_traps("deep", trials=1), "2 to 2,000"),
        (lambda: llmplan.run_traps("depe"), "Did you mean 'deep'"),
        (
            lambda: llmplan.plant_refutations(
                "deep", turns=[llmplan.Turn(llmplan.make_game("chess").board(), "e4")]
            ),
            "only in m,n,k",
        ),
        (
            lambda: llmplan.plant_refutations("deep", turns=llmplan.simulate_turns("deep", 1)),
            "loses by force",
        ),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(llmplan.InputError, match=cause):
        call()


def test_a_run_that_fails_leaves_a_finished_study_or_judged_trees(tmp_path):
    turns = tmp_path / "given.jsonl"
    llmplan.write_turns(llmplan.simulate_turns("deep", 3, 0), turns)
    study = ["traps", "--trials", 6, "--screen", 0, "--out", tmp_path / "study", "--model"]
    trees = [
        "extract",
        turns,
        "--out",
        tmp_path / "trees.jsonl",
        "--record",
        tmp_path / "paid.jsonl",
        "--judge",
    ]
    for command, answer, output in [
        (study, rash, "study/trials.csv"),
        (trees, lambda _: '{"lines": []}', "trees.jsonl"),
    ]:
        with StandIn(answer) as server:
            assert run(*command, "m", "--base-url", server.url) == 0
            finished = (tmp_path / output).read_bytes()
            assert run(*command, "mistyped", "--base-url", server.url, "--max-requests", 1) == 2
        assert (tmp_path / output).read_bytes() == finished
