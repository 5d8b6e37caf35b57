"""`llmplan play`: the rules, faults, a kill, and the ratings."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import llmplan
from llmplan.cli.app import main
from llmplan.llm.standin import FAULTS, StandIn, any_free_cell
from llmplan.tournament.ratings import ELO

KEY = "sk-test-0123456789abcdef"
# The real command, but with short waits between tries.
COMMAND = """
import llmplan.llm.sender as sender, llmplan.cli.app as app, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
sender.FIRST_WAIT = 0.001
app.main()
"""


def play(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["play", *map(str, arguments)])
    return stop.value.code


def recorded(folder):
    lines = (folder / "replies.jsonl").read_text().split("\n")[:-1]
    return [entry["request"] for entry in map(json.loads, lines) if "fault" not in entry]


def start(*arguments):
    command = [sys.executable, "-c", COMMAND, "play", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def stop_after(server, count, action):
    """Call `action` while request number `count` is under way."""
    calls = iter(range(1, 100_000))

    def answer(request):
        if next(calls) == count:
            action()
        return any_free_cell(request)

    server.answer = answer


def test_faults_and_a_kill_leave_the_same_games(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setattr("llmplan.llm.sender.FIRST_WAIT", 0.001)
    clean, rough = tmp_path / "clean", tmp_path / "rough"
    with StandIn() as server:
        flags = f"--base-url {server.url} --key-env MY_KEY --model a --model b --simulated myopic --games 2"
        flags = [*flags.split(), "--max-tokens", 500, "--retries", 12, "--out"]
        assert play(*flags, clean) == 0
        needed = len(server.answered)

        server.fault_rate = 0.3
        stop_after(server, needed // 2, lambda: child.kill())
        output = (child := start(*flags, rough)).communicate(timeout=120)[0]
        before = recorded(rough)
        assert child.returncode == -signal.SIGKILL and 0 < len(before) < needed

        assert play(*flags, rough, "--json") == 0
        assert set(server.injected) == set(FAULTS)
        # Only what was under way at the kill, and so not yet recorded, was answered twice.
        assert len(recorded(rough)) == needed and len(server.answered) <= 2 * needed + 6
        answered = [{name: request[name] for name in before[0]} for request in server.answered]
        for request in before:
            assert answered.count(request) == 2 * recorded(clean).count(request)
        sent = len(server.seen)
        assert play(*flags, rough) == 0 and len(server.seen) == sent
    monkeypatch.delenv("MY_KEY")
    assert play(*flags, rough, "--offline") == 0
    for name in ("games.csv", "turns.jsonl", "ratings.csv"):
        assert (clean / name).read_bytes() == (rough / name).read_bytes()
    assert KEY not in "".join([output, *capsys.readouterr(), *(path.read_text() for path in rough.iterdir())])
    turns = llmplan.read_turns(rough)
    assert {turn.model for turn in turns if turn.simulated} == {"myopic (simulated)"}
    assert all(turn.trace and turn.is_legal and turn.outcome is not None for turn in turns)


def test_ctrl_c_records_the_replies_under_way(tmp_path):
    def interrupt():
        child.send_signal(signal.SIGINT)
        assert "under way" in child.stdout.readline()
        heard.set()

    heard = threading.Event()
    with StandIn() as server:
        stop_after(server, 5, interrupt)
        child = start("--base-url", server.url, "--model", "a", "--model", "b", "--out", tmp_path)
        assert heard.wait(120)
        assert "Traceback" not in child.communicate(timeout=120)[0] and child.returncode
    assert len(recorded(tmp_path)) == len(server.seen) >= 5


def test_two_runs_on_one_folder_pay_once(tmp_path):
    with StandIn() as server:
        flags = ["--base-url", server.url, "--model", "a", "--model", "b", "--games", 2, "--max-moves", 6]
        theirs = threading.Event()
        stop_after(server, 1, theirs.set)
        server.delay = 0.1
        child = start(*flags, "--out", tmp_path)
        assert theirs.wait(120) and play(*flags, "--out", tmp_path) == 0
        child.communicate(timeout=120)
    assert child.returncode == 0 and len(server.seen) == len(recorded(tmp_path)) == 12


@pytest.mark.parametrize(
    "slip",
    [
        "--model mm",
        "--model m --model mm",
        "--model mm --simulated shallow",
        "--model m --seed 1 --max-requests 3",
    ],
)
def test_a_run_that_fails_leaves_a_finished_tournament(slip, tmp_path, capsys):
    def results():
        return [(tmp_path / name).read_bytes() for name in ("turns.jsonl", "games.csv", "ratings.csv")]

    with StandIn(lambda r: any_free_cell(r) if r["model"] == "m" else (404, {"error": "?"})) as server:
        flags = ["--base-url", server.url, "--simulated", "myopic", "--games", 2, "--out", tmp_path]
        assert play(*flags, "--model", "m", "--max-requests", 1) == 2
        begun = results()
        assert play(*flags, "--model", "m", "--max-requests", 2) == 2 and results() != begun
        assert play(*flags, "--model", "m") == 0
        finished = results()
        assert play(*flags, *slip.split()) == 2
    assert results() == finished and "left as they were" in capsys.readouterr().err


def test_the_fifth_repetition_draws_a_game_of_chess(tmp_path):
    moves = iter(["1. e4", "1... e5", *["Ke2", "Ke7", "Ke1", "Ke8"] * 9])
    with (
        StandIn(lambda _: f"<next_move>{next(moves)}</next_move>") as server,
        llmplan.Client(tmp_path / "r") as client,
    ):
        service = llmplan.Service(base_url=server.url, model="m")
        games = llmplan.play_tournament({"a": service, "b": service}, client, games=1, game="chess").games
    # The first position that can come again is after 2... Ke7: until then a side could still castle.
    assert games.loc[0, ["white_score", "ending", "moves"]].tolist() == [0.5, "repetition", 4 + 4 * 4]


def test_a_failing_service_loses_no_game(tmp_path, capsys):
    with StandIn(fault_rate=1, faults=["500"]) as server:
        flags = f"--base-url {server.url} --model a --simulated myopic --simulated deep --games 2 --retries 0"
        assert play(*flags.split(), "--out", tmp_path) == 2
    assert "unscored: 4. The commonest cause: a: HTTP 500" in capsys.readouterr().err
    ratings = pd.read_csv(tmp_path / "ratings.csv", index_col="player")
    assert ratings.loc["a", ["games", "lost", "unfinished"]].tolist() == [0, 0, 4]
    assert np.isnan(ratings.loc["a", "rating"]) and ratings["games"].sum() == 4


def test_a_model_is_told_its_fault_and_forfeits_after_its_tries(tmp_path):
    with (
        StandIn(lambda _: "<next_move>m 0 0</next_move>") as server,
        llmplan.Client(tmp_path / "r") as client,
    ):
        service = llmplan.Service(base_url=server.url, model="stubborn")
        result = llmplan.play_tournament({"a": service, "b": service}, client, games=1, attempts=2)
    assert result.games.loc[0, ["white_score", "ending", "moves"]].tolist() == [1, "forfeit", 1]
    assert [(t.model, t.is_legal, t.outcome) for t in result.turns] == [
        ("a", True, 1),
        *[("b", False, 0)] * 2,
    ]
    assert "Row 0, column 0 is taken" in server.answered[-1]["messages"][-1]["content"]


def test_a_dry_run_is_near_the_truth_and_a_capped_run_resumes(tmp_path, capsys):
    with StandIn() as server:
        flags = [
            *f"--base-url {server.url} --model a --model b --max-tokens 60 --json --out".split(),
            tmp_path / "t",
        ]
        assert play(*flags, "--dry-run") == 0 and not server.seen and not (tmp_path / "t").exists()
        estimate = json.loads(capsys.readouterr().out)["estimate"]
        assert estimate["requests"] == 4 * 20 and estimate["reply_tokens"] == 80 * 60
        assert play(*flags, "--max-requests", 10) == 2 and len(server.seen) == 10
        assert play(*flags) == 0
    assert len(server.seen) == pd.read_csv(tmp_path / "t/games.csv")["moves"].sum()
    assert 0.5 < estimate["requests"] / len(server.seen) < 2


def test_more_players_and_games_keep_the_earlier_games():
    few = llmplan.play_tournament({"m": "myopic", "s": "shallow"}, games=1)
    more = llmplan.play_tournament({"x": "shallow", "s": "shallow", "m": "myopic"}, games=2)
    assert set(few.turns) < set(more.turns)
    assert more.games["white"].value_counts().tolist() == [2, 2, 2]


def test_a_tournament_recorded_in_format_1_replays():
    """A change to the prompts or to a request's key would make users pay again."""
    service = llmplan.Service(base_url="http://127.0.0.1:1/v1", model="m", record_as="stand-in")
    client = llmplan.Client(Path(__file__).parent / "fixtures" / "tournament-replies-1.jsonl", offline=True)
    result = llmplan.play_tournament({"a": service, "b": service}, client, games=1, attempts=2)
    assert (
        result.games.loc[0, ["ending", "moves"]].tolist() == ["forfeit", 1] and client.spent["replayed"] == 3
    )


def test_a_file_of_format_1_and_a_key_stays_with_its_address(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    text = (Path(__file__).parent / "fixtures" / "tournament-1.toml").read_text()
    with StandIn() as first, StandIn() as second:
        text = text.replace("FIRST", first.url).replace("SECOND", second.url)
        (tmp_path / "t.toml").write_text(text, "utf-8-sig", newline="\r\n")
        assert play(tmp_path / "t.toml", "--games", 1, "--out", tmp_path) == 0
    assert len(pd.read_csv(tmp_path / "games.csv")) == 3
    assert {(r["model"], r["max_tokens"], r["reasoning_effort"]) for r in first.answered} == {
        ("big", 900, "high")
    }
    assert KEY in str(first.seen) and KEY not in str(second.seen)


@pytest.mark.parametrize(
    ("toml", "flags", "cause"),
    [
        ("", "--simulated deep", "two players"),
        ("", "--simulated deep --simulated myopc", "Did you mean 'myopic'"),
        ("", "--model a --model b", "no default"),
        ("", "--model a --model b --base-url URL --key-env NO_SUCH_KEY", "NO_SUCH_KEY"),
        ("", "--model a --model b --base-url URL --extra {oops", "JSON"),
        ("", "--simulated deep --simulated deep --concurrency 0", "concurrency"),
        ("players = {a = {base_url = 'x'}, b = {base_url = 'y'}}", "--key-env MY_KEY", "several addresses"),
        ("games = 0", "", "games"),
        ("games = ", "", "line 1"),
        ("[players.a]\nmaxtokens = 5", "--base-url URL", "player a: maxtokens: no such setting"),
    ],
)
def test_bad_input(toml, flags, cause, tmp_path, capsys):
    (tmp_path / "t.toml").write_text(toml + "\n")
    with StandIn() as server:
        assert play(tmp_path / "t.toml", *flags.replace("URL", server.url).split(), "--out", tmp_path) == 2
    assert cause in capsys.readouterr().err and not server.seen


def test_rating_intervals_cover_the_truth():
    rng, strength = np.random.default_rng(0), np.array([-1.2, -0.2, 0.4, 1.0])
    white, black = np.repeat(np.nonzero(~np.eye(4, dtype=bool)), 5, axis=1)
    covered = []
    for _ in range(60):
        won = rng.random(len(white)) < 1 / (1 + np.exp(strength[black] - strength[white]))
        games = pd.DataFrame({"white": white, "black": black, "white_score": won * 1.0, "ending": "four"})
        table = llmplan.rate_players(games).sort_values("player")
        covered += [(table["rating_low"] < ELO * strength) & (ELO * strength < table["rating_high"])]
    assert 0.9 < np.mean(covered) < 0.99


def test_a_perfect_score_has_a_finite_rating():
    table = llmplan.rate_players(
        pd.DataFrame({"white": "a", "black": "b", "white_score": [0.0] * 4, "ending": "forfeit"})
    )
    assert table["player"].tolist() == ["b", "a"] and table["forfeits"].tolist() == [0, 4]
    assert 0 < table["rating"][0] < table["rating_high"][0] < 1000


class Counters(llmplan.Game):
    name, start, description = "counters", "5", "Take one or two counters. Whoever takes the last wins."

    def legal_moves(self, board):
        return ["one", "two"][: int(board.fen)]

    def after(self, board, move):
        return str(int(board.fen) - (1 if move == "one" else 2))

    def winner(self, board):
        return {"W": "B", "B": "W"}[board.to_move] if board.fen == "0" else None


@pytest.mark.parametrize(
    ("game", "answers", "ending"),
    [
        ("chess", ["f3", "e7e5", "e2e5", "**g4**", "Qh4#"], "win"),
        ("connect-four", ["m 5 0", "m 5 1", "m 0 0", "m 4 0", "m 4 1", "m 3 0", "m 3 1", "m 2 0"], "four"),
        ("counters", ["two", "two", "two", "one"], "win"),
    ],
)
def test_any_game_is_played_and_its_turns_are_pruned(game, answers, ending, tmp_path):
    said = (f"<think>What if I play {m}? It helps.\n\nHm.</think><next_move>{m}</next_move>" for m in answers)
    with StandIn(lambda _: next(said)) as server:
        live = ["--base-url", server.url, "--model", "m"]
        assert play(*live, "--model", "m", "--game", game, "--games", 1, "--out", tmp_path) == 0
        turns = llmplan.read_turns(tmp_path)
        assert [turn.is_legal for turn in turns] == [number != 2 for number in range(len(answers))]
        assert pd.read_csv(tmp_path / "games.csv").loc[0, ["ending", "moves"]].tolist() == [
            ending,
            len(answers) - 1,
        ]
        assert game in server.answered[0]["messages"][0]["content"]

        server.answer = lambda r: (
            " stone" if r["prompt"].endswith("river") else f"<next_move>{answers[-1]}</next_move>"
        )
        service = llmplan.Service(base_url=server.url, model="m", chat_template="chatml")
        with llmplan.Client(tmp_path / "p") as client:
            assert llmplan.prune_turns(turns[-1:], client, service)["outcome"][0] == "same"
    assert all(content in server.answered[-1]["prompt"] for _, content in turns[-1].messages)
    assert len(turns[-1].messages) > 2


def test_withheld_reasoning_is_marked_and_unknown_marks_are_not_scored(tmp_path, capsys):
    def muse(request):
        return any_free_cell(request).replace("think>", "|muse|>" if request["model"] == "muse" else "think>")

    with StandIn(muse) as server:
        flags = [
            *f"--base-url {server.url} --model claude-x --model muse --games 1 --max-moves 2 --out".split(),
            tmp_path,
        ]
        assert play(*flags) == 2 and "--think-marks" in capsys.readouterr().err
        assert play(*flags, "--think-marks", "<|muse|>", "</|muse|>") == 0 and len(server.seen) == 2
    assert [(turn.summary, turn.trace[:7]) for turn in llmplan.read_turns(tmp_path)] == [
        (True, "What if"),
        (False, "What if"),
    ]
