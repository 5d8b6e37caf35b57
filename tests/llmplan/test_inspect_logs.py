"""Inspect's evaluation logs as turns.

The fixtures were written by inspect_ai 0.3.298 and 0.3.299, with its mock model. Those in the folder `inspect` were
zipped again, without tracebacks and without Zstandard.
"""

import json
import sys
import zipfile
from pathlib import Path

import pytest

import llmplan

FIXTURES = Path(__file__).parent / "fixtures"
LOG = json.loads((FIXTURES / "inspect.json").read_text())
EXPECTED = [("four-in-a-row", (1, 3), False), ("four-in-a-row", (2, 4), True), ("chess", "e2e4", False)]


def facts(turns):
    return [(turn.rules.name, turn.move, turn.summary) for turn in turns]


def read(tmp_path, *messages, **sample):
    roles = ("user", "assistant") * len(messages)
    chat = [{"role": role, "content": content} for role, content in zip(roles, messages, strict=False)]
    (tmp_path / "log.json").write_text(
        json.dumps(LOG | {"samples": [{"id": 7, "messages": chat, **sample}]}, indent=2)
    )
    return llmplan.read_turns(tmp_path / "log.json")


def test_a_json_log():
    turns = llmplan.read_turns(FIXTURES / "inspect.json")
    assert facts(turns) == EXPECTED and turns[1].trace == "I weighed the centre."
    assert turns[0].messages == (("user", "FEN: 9/4W4/4B4/9\nTo move: White (W)"),)


def test_an_eval_log_with_zstandard():
    if sys.version_info < (3, 14):
        pytest.importorskip("backports.zstd")
    assert facts(llmplan.read_turns(FIXTURES / "inspect.eval")) == EXPECTED


def test_a_folder_with_an_older_eval_log_of_a_run_that_was_stopped(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "run.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": LOG["eval"]}))
        for sample in LOG["samples"]:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    assert facts(llmplan.read_turns(tmp_path)) == EXPECTED
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(llmplan.InputError, match=r"run\.eval: it is not a whole Inspect log"):
        llmplan.read_turns(tmp_path)


def test_a_match_with_a_failed_try_and_an_attachment(tmp_path):
    turns = read(
        tmp_path,
        *("FEN: 9/4W4/9/9", "```\n1,4\n```", "That is taken.", "attachment://a1"),
        *("Well played. Any thoughts?", "No."),
        attachments={"a1": "<think>Below it.</think>\\boxed{(2,4)}"},
    )
    assert [(turn.move, turn.is_legal) for turn in turns] == [((1, 4), False), ((2, 4), True)]
    assert turns[1].trace == "Below it." and turns[0].game == turns[1].game and turns.skipped.total() == 1


def test_hidden_thinking_is_marked(tmp_path):
    output = {"usage": {"output_tokens": 900, "reasoning_tokens": 880}}
    assert read(tmp_path, "9/4W4/9/9", "I weighed (2,4).\nANSWER: 2 4", output=output)[0].summary


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (("From 9/4W4/9/9 to 9/4W4/4B4/9", "m 1 3"), "sample 7/1: the prompt holds several positions"),
        (("What is 2 + 2?", "4"), "shows no FEN"),
        (("9/4W4/9/9",), "failed before"),
        (("9/4W4/9/9", [3]), "not a sample of an Inspect log"),
    ],
)
def test_what_cannot_be_read_is_named(messages, cause, tmp_path):
    with pytest.raises(llmplan.InputError, match=cause):
        read(tmp_path, *messages)


START = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"
THOUGHT = "If I play e5, White replies Nf3"


def test_react_keeps_its_reasoning_and_a_move_that_is_only_valued_is_not_played():
    turns = llmplan.read_turns(FIXTURES / "inspect/react")
    assert [turn.move for turn in turns] == ["e7e5"] * 4
    assert [turn.trace.count(THOUGHT) for turn in turns] == [1] * 4
    assert turns[2].trace.startswith("Let me value c5") and "submit" not in turns[3].trace


def test_moves_in_tool_calls():
    turns = llmplan.read_turns(FIXTURES / "inspect/tool")
    assert [turn.move for turn in turns] == ["e7e5", "b8c6", None] and turns[1].trace == "Nc6 defends e5."


def test_of_openrouters_reasoning_only_an_open_models_text_is_no_summary():
    turns = llmplan.read_turns(FIXTURES / "inspect/router")
    assert [turn.summary for turn in turns] == [True, False, True]
    assert all(turn.trace.startswith(THOUGHT) for turn in turns)


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_failed_log_beside_its_retry(names, tmp_path):
    for name, log in zip(names, sorted((FIXTURES / "inspect/retry").iterdir()), strict=True):
        (tmp_path / f"{name}.eval").write_bytes(log.read_bytes())
    stillborn = {"status": "error", "eval": LOG["eval"]}
    (tmp_path / "2026-01-01T00_moves.json").write_text(json.dumps(stillborn))
    turns = llmplan.read_turns(tmp_path)
    assert [turn.game for turn in turns] == [f"{names[1]}:{number}/1" for number in (1, 2, 3)]


def call(function, **arguments):
    content = [{"type": "reasoning", "reasoning": f"About {arguments}."}]
    return {
        "role": "assistant",
        "content": content,
        "tool_calls": [{"function": function, "arguments": arguments}],
    }


def read_sample(tmp_path, **sample):
    (tmp_path / "log.json").write_text(json.dumps(LOG | {"samples": [{"id": 1, **sample}]}))
    return llmplan.read_turns(tmp_path / "log.json")


@pytest.mark.parametrize(
    ("fen", "answer", "move"),
    [
        (START, call("play", why="It is solid.", san="1... e5"), "e7e5"),
        (START, call("move_piece", to_square="e5", from_square="e7"), "e7e5"),
        (START, call("submit", answer="I am sure.\nANSWER: Nf6"), "g8f6"),
        ("9/4W4/9/9", call("place_stone", col=4, row=2), (2, 4)),
    ],
)
def test_the_forms_of_a_call(fen, answer, move, tmp_path):
    assert read_sample(tmp_path, messages=[{"role": "user", "content": fen}, answer])[0].move == move


def test_a_position_that_a_tool_only_shows_is_not_the_turns(tmp_path):
    shown = {"role": "tool", "content": "FEN: rnbqkbnr/pp1ppppp/8/2p5/4P3/8/PPPP1PPP/RNBQKBNR w KQkq - 0 2"}
    messages = [
        {"role": "user", "content": START},
        call("try_move", move="c5"),
        shown,
        call("play", move="e5"),
    ]
    assert [(turn.board.fen, turn.move) for turn in read_sample(tmp_path, messages=messages)] == [
        (START, "e7e5")
    ]


def test_each_submission_gets_its_own_reasoning_from_the_events(tmp_path):
    messages, events = [{"role": "user", "content": START}], []
    for move in ("e7e4", "e7e5"):
        messages += [{"role": "assistant", "content": move}, {"role": "user", "content": "Go on."}]
        events += [{"event": "model", "output": {"choices": [{"message": call("final", text=move)}]}}]
    turns = read_sample(tmp_path, messages=messages, events=events)
    assert len(turns) == 2 and all(turn.move in turn.trace for turn in turns)


@pytest.mark.parametrize("rest", ["HAha - 0 12", "KQkq", " KQkq  -.", "Hkq - 3 9,"])
def test_a_fen_keeps_its_castling_rights(rest, tmp_path):
    (turn,) = read(tmp_path, f"Play r3k2r/8/8/8/8/8/8/R3K2R w {rest} and win.", "ANSWER: 12. O-O")
    assert turn.move == "e1g1" and turn.is_legal
