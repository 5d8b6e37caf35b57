"""Moves read from log-probabilities, and thoughts within a budget, on a stand-in whose probabilities are known."""

import json
import math
import re
from collections import Counter
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import llmplan
from llmplan.llm.continuation import Continuation
from llmplan.llm.distribution import FLOOR, Step, read_distribution
from llmplan.llm.moves import ask_move
from llmplan.llm.prompts import position, rules
from llmplan.llm.standin import StandIn, completion
from llmplan.llm.streams import _join

TIC_TAC_TOE = llmplan.make_game("tic-tac-toe")
BOARD = TIC_TAC_TOE.board("W2/1B1/3")


def steps_after(answers, text, most):
    """The steps of a model that writes each of `answers`, a tuple of tokens, with its probability."""
    steps = []
    for _ in range(most):
        following = Counter()
        for tokens, probability in answers.items():
            for place, token in enumerate(tokens):
                if "".join(tokens[:place]) == text:
                    following[token] += probability
        if following:
            logprobs = [
                (token, math.log(mass / following.total())) for token, mass in following.most_common()
            ]
            steps.append(Step(logprobs[0][0], logprobs))
            text += logprobs[0][0]
    return steps


@settings(max_examples=25)
@given(st.sampled_from(["tic-tac-toe", "gomoku", "chess"]), st.integers(0, 999))
def test_the_distribution_is_the_models_in_any_game(game, seed):
    rng, board = np.random.default_rng(seed), llmplan.make_game(game).board()
    wording, moves = board.rules.wording, board.legal_moves()
    chosen = [moves[index] for index in rng.choice(len(moves), 6)]
    texts = [wording.write(move) for move in chosen]
    if game == "chess":  # a move has two spellings
        texts[::2] = [board.rules.label(board, move) for move in chosen[::2]]
    masses = FLOOR + (1 - 7 * FLOOR) * rng.dirichlet(np.ones(7))
    answers, expected = Counter({(wording.lead, "?"): masses[6]}), Counter()
    for move, text, mass in zip(chosen, texts, masses[:6], strict=True):
        answers[wording.lead, *re.findall(r"\d+|.", text.removeprefix(wording.lead)), "</"] += mass
        expected[move] += mass
    answers = {tuple(filter(None, tokens)): mass for tokens, mass in answers.items()}
    found = read_distribution(lambda text, most: steps_after(answers, text, most), board, chosen[0])
    assert found == pytest.approx(dict(expected))


def test_only_likely_rows_and_the_watched_one_are_asked_about():
    answers = {("m ", "0", " ", "1"): 0.998, ("m ", "1", " ", "0"): 0.001, ("m ", "2", " ", "2"): 0.001}
    asked = []
    found = read_distribution(
        lambda text, n: asked.append(text) or steps_after(answers, text, n), BOARD, (2, 2)
    )
    assert asked == ["m ", "m 2"] and found == pytest.approx({(0, 1): 0.998, (2, 2): 0.001})


def model(shape):
    """Plays (0,1) with probability 0.8, or 0.6 after the word "doubt". 0.1 falls on a taken cell."""

    def answer(request):
        text = request.get("prompt") or request["messages"][-1]["content"]
        likely = 0.6 if "doubt" in text else 0.8
        answers = {
            ("m ", "0", " ", "1"): likely,
            ("m ", "2", " ", "2"): 0.9 - likely,
            ("m ", "1", " ", "1"): 0.1,
        }
        if text.endswith("river"):
            steps = [Step(" stone", [(" stone", -0.1), (" rock", -3.0)])]
        elif "<next_move>" in text.rpartition("</think>")[2] and "</think>" in text:
            steps = steps_after(answers, text.rpartition("<next_move>")[2], 3)
        else:
            return 200, completion(
                " what if I play (0,1)? I doubt it.\n\nWhat if I play (2,2)? Then th", "length", True
            ) | {"usage": {}}
        said = "".join(step.token for step in steps)
        content = [
            {
                "token": step.token,
                "top_logprobs": [{"token": token, "logprob": p} for token, p in step.likeliest],
            }
            for step in steps
        ]
        if shape == "ollama":
            return 200, {"response": said, "done": True, "logprobs": content}
        body = completion(said, raw="prompt" in request)
        older = {
            "tokens": [step.token for step in steps],
            "top_logprobs": [dict(step.likeliest) for step in steps],
        }
        body["choices"][0]["logprobs"] = older if shape == "older" else {"content": content}
        return 200, body

    return answer


@pytest.mark.parametrize(
    ("way", "shape"), [("raw", "chat"), ("raw", "older"), ("ollama", "ollama"), ("prefill", "chat")]
)
def test_pruning_reads_distributions_and_replays_them(way, shape, tmp_path):
    turn = llmplan.Turn(
        BOARD, (0, 1), trace="What if I play (0,1)? I doubt it.\n\nWhat if I play (2,2)? It is far."
    )
    with StandIn(model(shape)) as server, llmplan.Client(tmp_path / "r") as client:
        service = llmplan.Service(base_url=server.url, model="m", continuation=way, chat_template="chatml")
        trials = llmplan.prune_turns([turn] * 2, client, service)
    rates = llmplan.change_rates(trials).set_index(["edit", "target"])
    assert rates["probability"][[("unedited", "none"), ("branch", "chosen")]].tolist() == pytest.approx(
        [0.6, 0.8]
    )
    assert rates["no_legal_move"].dropna().to_numpy() == pytest.approx(0.1) and not rates["changed"].any()
    test = llmplan.paired_tests(trials).iloc[1]
    assert (test["probability_change"], test["log_odds_change"]) == pytest.approx((0.2, math.log(4 / 1.5)))
    with llmplan.Client(tmp_path / "r", offline=True) as client:
        assert llmplan.prune_turns([turn] * 2, client, service).equals(trials)


def test_a_stream_keeps_the_logprobs_of_every_token():
    chunks = [{"choices": [{"text": token, "logprobs": {"content": [{"token": token}]}}]} for token in "0 1"]
    assert [step["token"] for step in _join(iter(chunks))["choices"][0]["logprobs"]["content"]] == list("0 1")


def test_a_service_that_refuses_logprobs_is_sampled(tmp_path):
    def answer(request):
        if "logprobs" in request:
            return 422, {"error": "Unsupported fields: logprobs"}
        return " stone" if request["prompt"].endswith("river") else "<next_move>m 0 1"

    with StandIn(answer) as server, llmplan.Client(tmp_path / "r") as client:
        read = Continuation(client, llmplan.Service(base_url=server.url, model="m", chat_template="chatml"))
        assert read(llmplan.Turn(BOARD, (0, 1)), "Hm.").move == (0, 1)
    assert server.answered[-1]["stop"] == ["</next_move>"]


def test_a_thought_is_opened_cut_and_answered_and_its_rerun_has_the_same_prompt(tmp_path):
    with StandIn(model("chat")) as server, llmplan.Client(tmp_path / "r") as client:
        settings = {
            "thinking_budget": 20,
            "opening": "So,",
            "board": "lists",
            "system": "Be brief.",
            "example": True,
        }
        service = llmplan.Service(base_url=server.url, model="m", chat_template="chatml", **settings)
        (turn,) = llmplan.play_positions(service, client, [BOARD]).turns
        thinking, answering = server.answered[-2:]
        llmplan.prune_turns(
            [turn], client, llmplan.Service(base_url=server.url, model="m", chat_template="chatml")
        )
        traps = llmplan.run_traps(service, client, trials=2)
    assert (turn.trace, turn.move) == (
        "So, what if I play (0,1)? I doubt it.\n\nWhat if I play (2,2)?",
        (0, 1),
    )
    assert thinking["prompt"].endswith("<think>\nSo,") and (thinking["max_tokens"], thinking["stop"]) == (
        20,
        ["</think>"],
    )
    for words in (
        "system\nBe brief.\n\nYou play",
        "For example, <next_move>m 2 2",
        "White: (0,0)\nBlack: (1,1)",
    ):
        assert words in thinking["prompt"]
    assert "FEN" not in thinking["prompt"]
    assert answering["prompt"] in [request["prompt"] for request in server.answered if "logprobs" in request]
    assert traps.trials["probability"].notna().all()


@pytest.mark.parametrize(
    "message",
    [
        {"content": "<think>\n\n</think>\nThe corner. TAG"},
        {"content": "The corner. TAG", "reasoning_content": "\n"},
        {"content": "\nThe corner. TAG"},
    ],
)
def test_an_empty_thought_is_no_reasoning(message, tmp_path, caplog):
    body = json.loads(
        json.dumps({"choices": [{"message": message}]}).replace("TAG", "<next_move>m 2 2</next_move>")
    )
    with StandIn(lambda _: (200, body)) as server, llmplan.Client(tmp_path / "r") as client:
        service = llmplan.Service(base_url=server.url, model="m", chat_template="chatml")
        turns = llmplan.play_positions(service, client, [BOARD]).turns
        assert turns[0].move == (2, 2) and "1 of 1 replies show no reasoning" in caplog.text
        with pytest.raises(llmplan.InputError, match="full reasoning"):
            llmplan.prune_turns(turns, client, service)


def test_a_rerun_has_the_date_of_its_turn(tmp_path):
    (tmp_path / "t.jinja").write_text("{{ strftime_now('%d %B %Y') }}{{ messages[-1].content }}<think>")
    created = 1_780_315_200  # noon on 1 June 2026

    def answer(request):
        if "messages" in request:
            return 200, completion("<think>Hm.</think><next_move>m 0 1</next_move>") | {"created": created}
        return model("chat")(request)

    with StandIn(answer) as server, llmplan.Client(tmp_path / "r") as client:
        service = llmplan.Service(base_url=server.url, model="m", chat_template=str(tmp_path / "t.jinja"))
        llmplan.write_turns(
            [ask_move(client, service, BOARD, [rules(BOARD), position(BOARD)])[0]], tmp_path / "t.jsonl"
        )
        (turn,) = llmplan.read_turns(tmp_path / "t.jsonl")
        for each, day in ((turn, date.fromtimestamp(created)), (replace(turn, date=None), date(2026, 1, 1))):
            Continuation(client, service)(each, "Hm.")
            assert server.answered[-1]["prompt"].startswith(day.strftime("%d %B %Y"))


@pytest.mark.parametrize(
    ("settings", "cause"), [({"thinking_budget": 9}, "chat_template"), ({"opening": "So"}, "thinking_budget")]
)
def test_settings_that_would_do_nothing_are_refused(settings, cause):
    with pytest.raises(llmplan.InputError, match=cause):
        llmplan.Service.checked({"base_url": "http://127.0.0.1:1/v1", "model": "m", **settings}, "m")
