"""ChessArena's games: which text and move make a turn, and that every other ply is counted."""

import gzip
import json

import pytest

from llmplan import InputError, make_game, read_turns

START = make_game("chess").start
AFTER_E4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"
THOUGHT = "I weigh the moves. " * 12


def attempt(content, **more):
    return {"role": "assistant", "status": "success", "content": content} | more


def ply(*messages, color="white"):
    history = [[{"role": "user", "content": "Your move."}, *messages]]
    fen = START if color == "white" else AFTER_E4
    return {"color": color, "fen_before": fen, "move": "e2e4", "move_win_rate": 52.5, "chat_history": history}


def match(*plies, black="gpt-4.1_standard", mode="standard"):
    players = {"white_player": "thinker_standard_True", "black_player": black}
    return players | {
        "white_play_mode": mode,
        "black_play_mode": "standard",
        "result": "0-1",
        "move_details": plies,
    }


def save(folder, name, game):
    (folder / f"{name}_results.json.gz").write_bytes(gzip.compress(json.dumps(game).encode()))


def test_each_ply_gives_a_turn_or_a_reason(tmp_path):
    game = match(
        ply(attempt(f"{THOUGHT}\nNf3", status="parsing_error"), attempt("```\ne2e4\n```")),
        ply(attempt(f"{THOUGHT}\ne7e5"), color="black"),
        ply(attempt("```\nd2d4\n```", reasoning_content=THOUGHT)),
        ply(attempt(f"{THOUGHT}\ne2e5")),
        ply(attempt(f"{THOUGHT} and so")),
        ply(attempt("e2e4")),
        ply(),
    )
    save(tmp_path, "one", game)
    save(tmp_path, "two", match(ply(attempt(f"{THOUGHT}\ne2e4")), mode="bullet"))
    first, second = turns = read_turns(tmp_path)
    assert (first.move, first.model, first.key, first.outcome) == ("g1f3", "thinker", "one:0", 0)
    assert first.values == {"e2e4": 0.525} and first.messages == (("user", "Your move."),)
    assert second.trace.startswith(THOUGHT) and second.move == "d2d4"
    assert list(turns.skipped.values()) == [1] * 6
    explained = [turn for turn in read_turns(tmp_path, explanations=True) if turn.summary]
    assert [(turn.model, turn.outcome) for turn in explained] == [("gpt-4.1", 1)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fen_before": "8/8/8/8/8/8/8/8 w - - 0 1"}, "illegal in chess"),
        ({"move_win_rate": float("nan")}, "a chance of winning"),
        ({"chat_history": [3]}, "not in ChessArena's"),
    ],
)
def test_a_broken_ply_is_named(tmp_path, change, cause):
    good = ply(attempt(f"{THOUGHT}\ne2e4"))
    save(tmp_path, "one", match(good, good | change))
    with pytest.raises(InputError, match=f"one_results.json.gz, ply 1: .*{cause}"):
        read_turns(tmp_path)
    assert read_turns(tmp_path, skip_bad=True).skipped == {"the record is broken": 1}


def test_real_games_lose_no_ply(data):
    for file in sorted(data("chess/games").glob("*.gz"))[::25]:
        plies = json.loads(gzip.decompress(file.read_bytes()))["move_details"]
        try:
            turns = read_turns(file, explanations=True)
        except InputError as error:
            assert "holds no turn" in str(error)
            continue
        assert len(turns) + turns.skipped.total() == len(plies)
        assert all(
            turn.is_legal and turn.board.fen.split()[:2] == plies[turn.ply]["fen_before"].split()[:2]
            for turn in turns
        )
