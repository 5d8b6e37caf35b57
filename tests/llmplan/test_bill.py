"""The bill: what is counted, what stops a run, and what is never bought twice."""

import json
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import llmplan
from llmplan.cli.app import main
from llmplan.llm.client import in_threads
from llmplan.llm.standin import StandIn, any_free_cell, completion

MOVE = "<next_move>m 1 4</next_move>"
ASK = [{"role": "user", "content": "FEN: 9/9/9/9"}]
UNBOUNDED = 60_000  # tokens of a reply that nothing limits
REPORTS = {  # of the prompt, the thinking and the answer
    "inside": lambda p, t, a: {"prompt_tokens": p, "completion_tokens": t + a, "total_tokens": p + t + a},
    "in the total": lambda p, t, a: {"prompt_tokens": p, "completion_tokens": a, "total_tokens": p + t + a},
    "in details": lambda p, t, a: {
        "prompt_tokens": p,
        "completion_tokens": a,
        "completion_tokens_details": {"reasoning_tokens": t},
    },
    "beside": lambda p, t, a: {"prompt_tokens": p, "completion_tokens": a, "reasoning_tokens": t},
    "anthropic": lambda p, t, a: {
        "input_tokens": 1,
        "cache_read_input_tokens": p - 1,
        "output_tokens": t + a,
    },
    "google": lambda p, t, a: {"promptTokenCount": p, "candidatesTokenCount": a, "thoughtsTokenCount": t},
    "total alone": lambda p, t, a: {"total_tokens": p + t + a},
    "zeros": lambda p, t, a: {"prompt_tokens": 0, "completion_tokens": 0},
    "none": lambda p, t, a: None,
}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("llmplan.llm.sender.FIRST_WAIT", 0.001)


def at(server, **settings):
    return llmplan.Service(base_url=server.url, model="m", **settings)


class Meter:
    """A service that bills all work that it does, whatever then becomes of the reply."""

    def __init__(self, rng, report):
        self.rng, self.report, self.bills = rng, report, []

    def __call__(self, request):
        limit, fate = min(request.get("max_tokens", UNBOUNDED), UNBOUNDED), self.rng.choice(8)
        if fate == 0:
            return 429, {"error": "Slow down"}
        prompt = len(request["messages"][0]["content"])  # a token for each character
        thinking, answer = (limit, 0) if fate == 1 else (int(self.rng.integers(min(limit, 900) - 10)), 10)
        self.bills.append((request["messages"][0]["content"], prompt + thinking + answer))
        if fate == 2:
            return [(504, {"error": "Gateway"}), (200, {"error": {"code": 502}}), (200, {})][
                self.rng.choice(3)
            ]
        body = completion(MOVE * bool(answer) * (fate != 3), "stop" if answer else "length")
        return 200, body | {"usage": self.report(prompt, thinking, answer)}


@pytest.mark.parametrize("seed", range(3 * len(REPORTS)))
def test_the_cap_holds_and_no_recorded_reply_is_bought_twice(seed, tmp_path):
    rng, record = np.random.default_rng(seed), tmp_path / "r.jsonl"
    meter, had = Meter(rng, [*REPORTS.values()][seed % len(REPORTS)]), {}
    questions = [f"{number} " + "x" * int(rng.integers(200)) for number in range(12)]
    with StandIn(meter, fault_rate=0.15, faults=["cut body", "blank", "dropped"]) as server:
        for limit in [(400, 400, 900), (None, None, None), (None, 400, None)][seed // len(REPORTS)]:
            cap, before = (
                int(rng.integers(1500, 9000)) * int(1 if limit else rng.choice([1, 30, 200])),
                len(meter.bills),
            )
            service = at(server, max_tokens=limit, stream=bool(rng.integers(2)))
            with llmplan.Client(record, concurrency=int(rng.integers(1, 13)), max_total_tokens=cap) as client:

                def ask(question, client=client, service=service):
                    try:
                        return client.chat(service, [{"role": "user", "content": question}])
                    except llmplan.ServiceError:
                        return None

                choices = dict(zip(questions, in_threads(client, ask, questions, "request"), strict=True))
            bills = meter.bills[before:]
            assert sum(tokens for _, tokens in bills) <= cap
            settled = {
                question
                for question, (choice, under) in had.items()
                if under == limit
                or (choice["finish_reason"] == "stop" and (limit is None or (under or UNBOUNDED) < limit))
            }
            assert not settled & {question for question, _ in bills}
            assert all(choices[question] == had[question][0] for question in settled)
            had = {question: (choice, limit) for question, choice in choices.items() if choice} | had
    assert had and len(meter.bills) >= 3


@pytest.mark.parametrize("report", [name for name in REPORTS if name not in ("total alone", "zeros", "none")])
def test_thinking_is_counted_and_using_the_limit_on_it_is_a_failed_try(report, tmp_path):
    body = completion("", "length") | {"usage": REPORTS[report](50, 500, 0)}
    with StandIn(lambda _: (200, body)) as server, llmplan.Client(tmp_path / "r") as client:
        assert not llmplan.parse_reply(client.chat(at(server, max_tokens=500), ASK)).finished
    assert client.spent == {"requests": 1, "prompt_tokens": 50, "reply_tokens": 500, "replayed": 0}


@pytest.mark.parametrize(("finish", "text"), [("length", "<think>Hm"), ("length", MOVE), ("stop", "Hm")])
def test_a_reply_that_the_cap_cut_is_not_the_models_and_the_cap_changes_no_key(finish, text, tmp_path):
    def thinker(request):
        used = min(request.get("max_tokens", UNBOUNDED), UNBOUNDED)
        body = completion(MOVE) if used == UNBOUNDED else completion(text, finish)
        return 200, body | {"usage": {"prompt_tokens": 300, "completion_tokens": used}}

    with StandIn(thinker) as server:
        with llmplan.Client(tmp_path / "r", max_total_tokens=10_000) as client:
            with pytest.raises(llmplan.ServiceError, match="cap cut"):
                client.chat(at(server), ASK)
            assert client.spent["prompt_tokens"] + client.spent["reply_tokens"] <= 10_000
        with llmplan.Client(tmp_path / "r", max_total_tokens=100_000) as client:
            assert llmplan.parse_reply(whole := client.chat(at(server), ASK)).finished
    assert llmplan.Client(tmp_path / "r", offline=True).chat(at(server), ASK) == whole
    assert all(
        "max_tokens" not in json.loads(line)["request"] for line in (tmp_path / "r").read_text().splitlines()
    )


def test_the_caps_limit_is_lowered_and_renamed_until_the_service_takes_it(tmp_path):
    def choosy(request):
        if "max_tokens" in request:
            return 400, {"error": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}
        too_high = request["max_completion_tokens"] > 16_384
        return (400, {"error": "This model supports at most 16384 completion tokens."}) if too_high else MOVE

    with StandIn(choosy) as server, llmplan.Client(tmp_path / "r", max_total_tokens=10**7) as client:
        assert client.chat(at(server), ASK) and client.chat(at(server), ASK, "again")
    assert [request.get("max_completion_tokens") for request in server.answered[-3:]] == [
        32_768,
        16_384,
        16_384,
    ]


def test_clients_on_one_record_never_both_pay(tmp_path):
    def run(limit):
        with llmplan.Client(tmp_path / "r") as client:
            return in_threads(
                client, lambda n: client.chat(at(server, max_tokens=limit), ASK, str(n)), range(12), "it"
            )

    with StandIn(delay=0.05) as server, ThreadPoolExecutor(3) as pool:
        first, second, third = pool.map(run, [500, 500, 900])
    assert first == second == third and len(server.seen) == 12
    assert [path.name for path in tmp_path.iterdir()] == ["r"]


def test_a_time_out_counts_against_the_cap(tmp_path):
    with (
        StandIn(lambda _: time.sleep(0.3) or MOVE) as server,
        llmplan.Client(tmp_path / "r", max_total_tokens=2500) as client,
        pytest.raises(llmplan.ServiceError, match="cap of 2,500"),
    ):
        client.chat(at(server, max_tokens=1000, timeout=0.05), ASK)
    assert client.spent["requests"] == 2


def test_there_is_one_layer_of_retries(tmp_path):
    with (
        StandIn(fault_rate=1, faults=["500", "429", "blank"]) as server,
        llmplan.Client(tmp_path / "r") as client,
    ):
        with pytest.raises(llmplan.ServiceError, match="7 tries"):
            client.chat(at(server), ASK)
        assert len(server.seen) == 7


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (429, {"code": "insufficient_quota"}, "no credit"),
        (400, {"message": "Your credit balance is too low"}, "no credit"),
        (200, {"code": 402, "message": "Pay up"}, "no credit"),
        (400, {"message": "API key not valid"}, "check the key"),
        (400, {"message": "Model Not Exist"}, "check the model"),
        (404, {"message": "?"}, "check the model"),
    ],
)
def test_a_fatal_refusal_stops_every_player(status, error, cause, tmp_path):
    with (
        StandIn(lambda _: (status, {"error": error})) as server,
        llmplan.Client(tmp_path / "r", concurrency=1) as client,
    ):
        players = {name: llmplan.Service(base_url=server.url, model=name) for name in "abc"}
        games = llmplan.play_tournament(players, client).games
    assert len(server.seen) == 1 and games["fault"].str.contains(cause).all()


def test_a_dry_run_allows_for_answers_that_are_sent_back(tmp_path, capsys):
    def aloud(request):
        return "It is hard. " * 70 + any_free_cell(request).rpartition("</think>")[2]

    with StandIn(aloud) as server:
        flags = f"play --base-url {server.url} --model a --model b --games 1 --max-tokens 300 --max-moves 12 --json"
        for more in (["--dry-run"], []):
            with pytest.raises(SystemExit):
                main([*flags.split(), "--out", str(tmp_path), *more])
    estimate = json.loads(capsys.readouterr().out.splitlines()[0])["estimate"]
    sent = sum(len(json.dumps(request["messages"])) // 3 for request in server.answered)
    assert estimate["requests"] == len(server.answered) == 12
    assert estimate["prompt_tokens"] == pytest.approx(sent, rel=0.1)


def test_replies_that_version_0_1_bought_for_a_judge_and_for_pruning_are_found(tmp_path):
    record = shutil.copy(Path(__file__).parent / "fixtures" / "study-replies-1.jsonl", tmp_path / "r")
    settings = {"record_as": "stand-in", "chat_template": "chatml", "max_tokens": 200}
    service = llmplan.Service(base_url="http://127.0.0.1:1/v1", model="m", **settings)
    trace = "If I play (1,3), they block at (1,2).\n\nSo I choose (1,3)."
    turn = llmplan.Turn(llmplan.Board.from_fen("9/4W4/4B4/9"), (1, 3), trace=trace)
    judge = llmplan.Judge(client := llmplan.Client(record, offline=True), service)
    assert judge.trees([turn])[0][0].tree.to_nested() == [["1,3", ["1,2"]]]
    outcomes = llmplan.prune_turns([turn], client, service, judge=judge)["outcome"]
    assert client.spent["replayed"] == 5 and Counter(outcomes)["same"] == 2
