"""Inspect's evaluation logs as turns. The fixtures were written by inspect_ai 0.3.298, with its mock model."""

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
