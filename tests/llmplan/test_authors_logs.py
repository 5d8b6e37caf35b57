"""The facts of Chen et al.'s study that their logs do not state."""

import json

import pytest

from llmplan import read_turns


def write_log(path, model="a", **generation):
    turn = {"type": "turn", "player": 0, "extracted_move": "m 1 4", "generation": generation}
    log = {"players": [{"name": "White", "model": model}], "events": [turn, {"type": "move_success"}]}
    path.mkdir(parents=True)
    (path / "game_log.json").write_text(json.dumps(log))


def test_a_trace_is_the_reasoning_and_then_the_answer(tmp_path):
    write_log(tmp_path / "1", reasoning="First.", output="Second. <next_move>m 1 4</next_move>")
    assert read_turns(tmp_path)[0].trace == "First.\n\nSecond."


@pytest.mark.parametrize(
    "spellings",
    [
        ("claude-sonnet-4@20250514", "claude-sonnet-4-20250514"),
        ("deepseek-ai/deepseek-r1-0528-maas", "accounts/fireworks/models/deepseek-r1-0528"),
    ],
)
def test_spellings_of_one_model_are_merged(tmp_path, spellings):
    for number, model in enumerate(spellings):
        write_log(tmp_path / str(number), model)
    assert len({turn.model for turn in read_turns(tmp_path)}) == 1


def test_the_other_tournament_is_read_only_by_name(tmp_path, caplog):
    for kind in ("fen", "standard"):
        write_log(tmp_path / f"four_in_a_row-{kind}/a_vs_b/1", kind)
    assert [turn.model for turn in read_turns(tmp_path)] == ["fen"] and "left out 1 games" in caplog.text
    assert [turn.model for turn in read_turns(tmp_path / "four_in_a_row-standard")] == ["standard"]


@pytest.mark.parametrize(
    ("model", "summary"),
    [
        *((name, True) for name in ("gpt-4o", "o3", "claude-opus-4.1", "google/gemini-2.5-pro", "grok-4")),
        *((name, False) for name in ("openai/gpt-oss-120b", "deepseek-r1")),
    ],
)
def test_which_models_give_only_summaries(tmp_path, model, summary):
    write_log(tmp_path / "1", model, reasoning="Some text.")
    assert read_turns(tmp_path)[0].summary == summary


@pytest.mark.parametrize(
    ("model", "config", "name"),
    [
        ("accounts/fireworks/models/deepseek-r1-0528", {"reasoning_effort": "medium"}, "deepseek-r1"),
        ("deepseek-ai/deepseek-v3.1-maas", {"thinking": True}, "deepseek-v3.1-thinking"),
        ("accounts/fireworks/models/deepseek-v3p1", {"reasoning_effort": "medium"}, "deepseek-v3.1-thinking"),
        ("deepseek-ai/deepseek-v3.1-maas", {"thinking": False}, "deepseek-v3.1"),
        ("accounts/fireworks/models/deepseek-v3p1", None, "deepseek-v3.1"),
        ("deepseek-r1-distill-qwen-7b", None, "deepseek-r1-distill-qwen-7b"),
    ],
)
def test_the_hosts_of_a_model_are_merged_and_its_modes_are_not(model, config, name, tmp_path):
    events = [{"type": "turn", "player": 0, "extracted_move": "m 1 4"}, {"type": "move_success"}]
    players = [{"name": side, "model": model, "config": config} for side in ("White", "Black")]
    (tmp_path / "game_log.json").write_text(json.dumps({"players": players, "events": events}))
    assert read_turns(tmp_path)[0].model == name
