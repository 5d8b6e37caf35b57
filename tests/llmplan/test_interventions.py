"""`llmplan traps` and `llmplan plant`: the positions, the statistics, and whole runs on a stand-in."""

import json
import re
from dataclasses import replace
from itertools import islice, product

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
from llmplan.stats.paired import power, sign_flip_p
from llmplan.studies.interventions.planted import _undecided, paragraphs_for
from llmplan.studies.interventions.positions import appeal, make_pairs, refutations, trap_pairs
from llmplan.studies.interventions.traps import play_pairs
from llmplan.studies.pruning.simulated_readers import READERS


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def can_win(board):
    return any(board.play(cell).winner for cell in board.empty_cells())


def test_the_shipped_pairs_are_what_they_claim():
    solver, pairs = Solver(table_bits=22), trap_pairs(0)
    assert len({board for pair in pairs for board in pair[:2]}) == 2000
    assert set(islice(make_pairs(0), 2)) < set(pairs)
    for trap, twin, bait in pairs[:15]:
        assert (solver.move_value(trap, bait), solver.move_value(twin, bait)) == (-1, 1) and solver.value(
            trap
        ) >= 0
        assert trap.own == twin.own and (trap.other ^ twin.other).bit_count() == 2
        assert 0 < appeal(twin, bait) <= appeal(trap, bait)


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


def test_the_true_line_makes_four_and_the_false_one_does_not():
    for trap, _, bait in trap_pairs(2)[:30]:
        planted = paragraphs_for(trap, bait)
        assert len({len(text) for text in planted.values()}) == 1
        for condition, ending in (("true", "win"), ("false", "legal")):
            line = [(int(r), int(c)) for r, c in re.findall(r"\((\d),(\d)\)", planted[condition])]
            assert llmplan.Tree.from_lines([line]).marks(trap) == ["legal"] * 3 + [ending]


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=7))
def test_the_clustered_test_counts_every_flip(sums):
    totals = [abs(np.dot(signs, sums)) for signs in product((1, -1), repeat=len(sums))]
    assert sign_flip_p(pd.Series(sums)) == pytest.approx(np.mean(np.array(totals) >= abs(sum(sums))))


def test_the_power_estimate_agrees_with_simulation():
    more, fewer, _ = np.random.default_rng(0).multinomial(60, [0.3, 0.1, 0.6], 4000).T
    found = (more > fewer) & (2 * stats.binom.cdf(fewer, more + fewer, 0.5) < 0.05)
    assert power(60, 0.2) == pytest.approx(found.mean(), abs=0.03)


def test_both_experiments_tell_deep_from_myopic():
    assert [llmplan.run_traps(name).found for name in ("myopic", "deep")] == [False, True]
    turns = llmplan.plant_refutations("deep", trials=90).turns
    assert [llmplan.plant_refutations(name, turns=turns).found for name in READERS] == [False, True, True]


def rash(request):
    """Plays by the first look, and reads a line that it is shown."""
    text = request.get("prompt") or request["messages"][-1]["content"]
    if text.endswith("river"):
        return " stone"
    board = llmplan.Board.from_fen(re.findall(r"FEN: (\S+/\S+)", text)[-1])
    if shown := re.search(r"<(?:think|notes)>\n(.*)\n</", text, re.DOTALL):
        return move_tag(READERS["deep"](llmplan.Turn(board, None), shown[1]).move, board)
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
            30,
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
        assert run(*flags) == 0
    assert json.loads(capsys.readouterr().out)["found"] == {"m": way is not None}
    assert len(server.seen) <= plan["estimate"]["requests"] == {None: 30, "raw": 131, "prompt": 130}[way]
    assert plan["power"]["pairs"] == (10 if way else 15)
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert trials["hit"].count() == 30 and (way is None or set(trials["way"]) == {way})
    assert all(turn.model_id == "m" for turn in llmplan.read_turns(tmp_path))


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
        return _undecided(llmplan.Turn(board, (3, 0), trace=trace, notation=notation))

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
            lambda: llmplan.plant_refutations("deep", turns=llmplan.simulate_turns("deep", 1, game="gomoku")),
            "only four-in",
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
