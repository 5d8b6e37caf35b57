"""The client against a stand-in on loopback: faults, caps, keys and the record."""

import json
import shutil
import socket
import threading
import time
from pathlib import Path

import pytest

from llmplan import InputError
from llmplan.llm.client import Client, in_threads
from llmplan.llm.service import Service, ServiceError
from llmplan.llm.standin import FAULTS, StandIn, completion
from llmplan.readers.replies import parse_reply

ASK = [{"role": "user", "content": "FEN: 9/4W4/9/9"}]
KEY = "sk-test/0123456789abcdef"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("llmplan.llm.sender.FIRST_WAIT", 0.001)


@pytest.fixture
def record(tmp_path):
    return tmp_path / "replies.jsonl"


def at(server, **settings):
    return Service(base_url=server.url, model="m", **settings)


def ask_many(client, service, count):
    def ask(sample):
        try:
            return client.chat(service, ASK, str(sample))
        except ServiceError:
            return None

    return [choice for choice in in_threads(client, ask, range(count), "request") if choice]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_retried_and_never_becomes_an_answer(fault, record):
    with StandIn(fault_rate=1, faults=[fault]) as server, Client(record, retries=2) as client:
        with pytest.raises(ServiceError):
            client.chat(at(server, max_tokens=500), ASK)
        assert len(server.seen) == client.spent["requests"] == 3
        server.fault_rate = 0
        assert parse_reply(client.chat(at(server, max_tokens=500), ASK)).move


def test_using_up_max_tokens_is_the_models_doing(record):
    with (
        StandIn(lambda _: (200, completion("<think>" + "hmm " * 99, "length"))) as server,
        Client(record) as client,
    ):
        assert not parse_reply(client.chat(at(server, max_tokens=100), ASK)).finished
    assert client.spent == {"requests": 1, "prompt_tokens": 100, "reply_tokens": 100, "replayed": 0}


@pytest.mark.parametrize("status", [401, 200])
def test_a_wrong_key_is_tried_once(status, record):
    refusal = status, {"error": {"code": 401, "message": "No such key"}}
    with StandIn(lambda _: refusal) as server, Client(record, concurrency=1) as client:
        assert ask_many(client, at(server), 5) == []
    assert len(server.seen) == 1


def test_a_reply_that_never_ends_times_out(record):
    def trickle(listener):
        connection, _ = listener.accept()
        with connection, pytest.raises(ConnectionError):
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            for _ in range(2000):
                connection.sendall(b"\n")
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener, Client(record, retries=0) as client:
        (thread := threading.Thread(target=trickle, args=(listener,))).start()
        service = Service(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", model="m", timeout=0.7)
        with pytest.raises(ServiceError, match="had not ended"):
            client.chat(service, ASK)
        thread.join()


def test_concurrency_is_reached_and_not_passed(record):
    together = threading.Barrier(4, timeout=30)
    with StandIn(lambda _: f"{together.wait()}") as server, Client(record, concurrency=4) as client:
        assert len(ask_many(client, at(server), 12)) == 12
    assert server.most_at_once == 4


def test_twins_are_paid_for_once_and_any_other_change_is_a_new_request(record):
    with StandIn(delay=0.02) as server, Client(record) as client:
        in_threads(client, lambda _: client.chat(at(server), ASK), range(8), "request")
        client.chat(at(server, timeout=5), ASK)
        assert len(server.seen) == 1
        for change in (
            {"temperature": 0},
            {"max_tokens": 9},
            {"extra": {"top_p": 0.5}},
            {"record_as": "mine"},
        ):
            client.chat(at(server, **change), ASK)
        assert len(server.seen) == 5
    with StandIn() as moved, Client(record) as client:
        assert client.chat(at(moved, record_as="mine"), ASK) and not moved.seen


def test_the_request_cap_counts_retries(record):
    with StandIn(fault_rate=0.5) as server, Client(record, max_requests=10) as client:
        assert 0 < len(ask_many(client, at(server), 30)) < 10
    assert len(server.seen) == 10


def test_the_token_cap_holds_with_many_under_way(record):
    with (
        StandIn(lambda _: "word" * 400, delay=0.01) as server,
        Client(record, max_total_tokens=2200) as client,
    ):
        assert len(ask_many(client, at(server, max_tokens=500), 30)) == 4
    assert client.spent["prompt_tokens"] + client.spent["reply_tokens"] == 2000


def test_only_the_named_key_is_sent_and_none_is_kept(record, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "someone-elses")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: someone-elses\nAuthorization: someone-elses")
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    with StandIn(lambda _: f"Your key is {KEY}") as server, Client(record) as client:
        client.chat(at(server), [])
        assert client.chat(at(server, key_env="MY_KEY"), ASK)["message"]["content"] == "Your key is [key]"
        server.answer = lambda _: (403, {"error": f"{KEY} is barred"})
        with pytest.raises(ServiceError, match=r"403.*\[key\] is barred"):
            client.chat(at(server, key_env="MY_KEY"), ASK, "again")
    assert [headers.get("Authorization") for _, headers in server.seen] == [None, *[f"Bearer {KEY}"] * 2]
    assert "someone-elses" not in str(server.seen)
    assert record.read_text().count(KEY) == 1  # the first request had no key to hide


@pytest.mark.parametrize(
    "wrong",
    [
        {"base_url": ""},
        {"base_url": "127.0.0.1:8000"},
        {"base_url": f"http://127.0.0.1/v1?key={KEY}"},
        {"base_url": "http://127.0.0.1:port/v1"},
        {"key_env": KEY},
        {"api_key": KEY},
        {"extra": {"api_key": KEY}},
        {"temperature": float("nan")},
    ],
)
def test_wrong_settings_are_named_but_not_repeated(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))) as error:
        Service.checked({"base_url": "http://127.0.0.1/v1", "model": "m"} | wrong, "here")
    assert KEY not in str(error.value)


def test_a_record_cut_at_any_byte_loses_only_its_last_reply(record):
    with StandIn() as server, Client(record) as client:
        ask_many(client, at(server), 2)
        whole = record.read_bytes()
        first = whole.index(b"\n") + 1
        for size in (3, 40, first - 1, first, first + 1, len(whole) - 2, len(whole) - 1):
            record.write_bytes(whole[:size])
            with Client(record) as again:
                assert len(ask_many(again, at(server), 2)) == 2
            assert again.spent["replayed"] == (size >= first - 1) + (size >= len(whole) - 1)
            assert len(ask_many(Client(record, offline=True), at(server), 2)) == 2


def test_clients_share_a_record(record):
    with StandIn() as server, Client(record) as one, Client(record) as other:
        assert ask_many(one, at(server), 5) == ask_many(other, at(server), 5)
    assert len(server.seen) == 5


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("My notes\n", "not a record"),
        ('{"format": 1, "fen": "9/9/9/9"}\n', "not a record"),
        (json.dumps({"format": 2}) + "\n", "upgrade"),
    ],
)
def test_another_file_is_left_alone(content, cause, record):
    record.write_text(content)
    with pytest.raises(InputError, match=cause):
        Client(record)
    assert record.read_text() == content


def test_a_record_of_format_1_still_answers(record):
    shutil.copy(Path(__file__).parent / "fixtures" / "replies-1.jsonl", record)
    service = Service(base_url="http://127.0.0.1:1/v1", model="m", max_tokens=100, record_as="stand-in")
    assert parse_reply(Client(record, offline=True).chat(service, ASK)).move == (2, 4)
