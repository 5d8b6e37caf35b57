"""What goes over the wire: streams, the limit's name, proxies, keys, and prompts that a server cuts."""

import contextlib
import json
import os
from types import SimpleNamespace

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmplan
from llmplan.cli.app import main
from llmplan.llm.faults import TransientError
from llmplan.llm.standin import StandIn, any_free_cell, as_events, completion
from llmplan.llm.streams import decode

ASK = [{"role": "user", "content": "FEN: 9/4W4/9/9"}]
SDK = openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="unused")  # it only decodes


def chat(server, tmp_path, messages=ASK, retries=0, **settings):
    with llmplan.Client(tmp_path / "r.jsonl", retries=retries) as client:
        return client.chat(llmplan.Service(base_url=server.url, model="m", **settings), messages)


@given(st.text(), st.text(), st.floats(0, 1))
def test_a_stream_reads_as_the_whole_reply_or_as_a_fault(content, reasoning, share):
    body = completion(content)
    body["choices"][0]["message"]["reasoning_content"] = reasoning
    stream = as_events(body)
    assert decode(b": hello\n\n" + stream.replace(b"\n", b"\r\n"), SDK) == body
    try:
        assert decode(stream[: int(share * len(stream))], SDK)["choices"] == body["choices"]
    except TransientError:
        assert share < 1


def test_replies_are_streamed_unless_that_is_refused(tmp_path):
    def answer(request):
        return (400, {"error": "Unknown field stream_options"}) if "stream_options" in request else "Hello"

    with StandIn(answer) as server:
        assert chat(server, tmp_path)["message"]["content"] == "Hello"
        assert [request["stream"] for request in server.answered] == [True, True]
        assert chat(server, tmp_path, stream=False) and len(server.seen) == 2


def test_the_limit_goes_under_the_services_name_for_a_judge_too(tmp_path):
    def answer(request):
        refusal = {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}
        return (400, {"error": refusal}) if "max_tokens" in request else '{"lines": [["1,3"]]}'

    with StandIn(answer) as server, llmplan.Client(tmp_path / "r") as client:
        judge = llmplan.Judge(client, llmplan.Service(base_url=server.url, model="m", max_tokens=77))
        assert all(judge.tree(text, llmplan.Board()).size == 1 for text in ("(1,3)?", "(1,3)!"))
    assert [request.get("max_completion_tokens") for request in server.answered] == [None, 77, 77]
    assert {request["response_format"]["type"] for request in server.answered} == {"json_schema"}


@pytest.mark.parametrize(("name", "scheme"), [("http_proxy", "http"), ("ALL_PROXY", "socks")])
def test_loopback_is_reached_past_a_proxy(name, scheme, tmp_path, monkeypatch):
    for each in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(each)
    with StandIn() as proxy, StandIn() as server:
        monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{proxy.server_port}")
        assert chat(server, tmp_path) and not proxy.seen


@pytest.mark.parametrize("key", ["x", "k3y", "anything", "sk-a1/b2"])
def test_a_key_of_any_length_stays_out_of_errors_and_a_placeholder_alters_no_reply(
    key, tmp_path, monkeypatch
):
    monkeypatch.setenv("MY_KEY", key)
    text = "x marks anything that I can block."
    with StandIn(lambda _: (200, completion(text) | {"user": key})) as server:
        assert chat(server, tmp_path, key_env="MY_KEY")["message"]["content"] == text
        assert json.loads((tmp_path / "r.jsonl").read_text())["response"]["user"] == "[key]"
        server.answer = lambda _: (401, {"error": f"Wrong: {key}."})
        with pytest.raises(llmplan.ServiceError, match=r"Wrong: \[key\]\."):
            chat(server, tmp_path, [], key_env="MY_KEY")


@pytest.mark.parametrize(
    "toml",
    [
        '[defaults]\nbase_url = "HOME"\nkey_env = "MY_KEY"\n[players.a]',
        '[defaults]\nbase_url = "HOME"\n[players.a]\nkey_env = "MY_KEY"',
        '[defaults]\nkey_env = "MY_KEY"\n[players.a]\nbase_url = "HOME"',
        '[defaults]\nkey_env = "MY_KEY"\n[players.a]',
    ],
)
def test_a_files_key_does_not_follow_base_url(toml, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MY_KEY", "sk-for-home")
    with StandIn() as home, StandIn() as other, pytest.raises(SystemExit) as stop:
        (tmp_path / "t.toml").write_text(toml.replace("HOME", home.url))
        flags = f"--base-url {other.url} --model b --games 1 --max-moves 2"
        main(["play", str(tmp_path / "t.toml"), *flags.split(), "--out", str(tmp_path)])
    assert stop.value.code == 0 and "gets no key" in capsys.readouterr().err
    assert other.seen and "sk-for-home" not in str(other.seen)
    assert all(headers["Authorization"] == "Bearer sk-for-home" for _, headers in home.seen)


@pytest.mark.parametrize(("counted", "is_cut"), [(2048, True), (1500, True), (3300, False)])
def test_a_count_shows_that_the_prompt_was_cut(counted, is_cut, tmp_path):
    body = completion("<next_move>m 0 0</next_move>") | {"usage": {"prompt_tokens": counted}}
    messages = [{"role": "user", "content": "The centre is contested. " * 550}]
    with StandIn(lambda _: (200, body)) as server:
        if is_cut:
            with pytest.raises(llmplan.ServiceError, match="cut the prompt"):
                chat(server, tmp_path, messages)
            body["usage"]["prompt_tokens"] = 3300  # the user has raised the context
        assert chat(server, tmp_path, messages) and len(server.seen) == 1 + is_cut


@pytest.mark.parametrize(
    "refusal",
    [
        (400, {"error": "the input length exceeds the context length"}),
        (400, {"error": "request (1130 tokens) exceeds the available context size (1024 tokens)"}),
        (500, {"error": "words that no release has used"}),
        (200, {"error": "no room"}),
    ],
)
def test_ollamas_own_route_tells_when_its_chat_route_drops_early_messages(refusal, tmp_path):
    def ollama(request):
        if request.get("truncate") is not False:
            return 200, completion(any_free_cell(request)) | {"system_fingerprint": "fp_ollama"}
        fits = len(request["messages"]) < 5
        return (200, {"done": True}) if fits else refusal

    with StandIn(ollama) as server, llmplan.Client(tmp_path / "r") as client:
        players = {"a": llmplan.Service(base_url=server.url, model="m"), "b": "myopic"}
        result = llmplan.play_tournament(players, client, games=1)
    assert result.games.loc[0, ["ending", "moves"]].tolist() == ["unfinished", 4]
    assert "OLLAMA_CONTEXT_LENGTH" in result.games.loc[0, "fault"]


def test_another_address_follows_the_proxy_and_an_unusable_one_is_named(tmp_path, monkeypatch):
    for each in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(each)
    far = SimpleNamespace(url="http://model.invalid/v1")  # only our own proxy ever sees this name
    with StandIn() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        assert chat(far, tmp_path) and proxy.seen[0][0] == f"{far.url}/chat/completions"
        monkeypatch.setenv("http_proxy", f"gopher://127.0.0.1:{proxy.server_port}")
        with pytest.raises(llmplan.InputError, match="http_proxy"):
            chat(far, tmp_path, [])


@pytest.mark.parametrize(
    ("status", "headers", "error", "waits"),
    [
        (
            429,
            {"Retry-After": "Sat, 02 Jan 2027 09:00:07 GMT", "Date": "Sat, 02 Jan 2027 09:00:00 GMT"},
            "Slow",
            [7],
        ),
        (503, {"Retry-After": "Sun Nov  6 08:49:37 1994"}, "Busy", [0]),
        (429, {"Retry-After": "soon"}, "Slow", [0]),
        (400, {"x-should-retry": "true", "retry-after-ms": "1500"}, "Odd", [1.5]),
        (500, {"x-should-retry": "false"}, "Broken", []),
        (402, {"Retry-After": "2"}, "Insufficient credits for now", [2]),
        (200, {}, {"code": 402, "metadata": {"reason": "in_flight_budget_exhausted"}}, [0]),
        (402, {}, "Insufficient credits", []),
    ],
)
def test_a_service_says_whether_and_when_to_ask_again(status, headers, error, waits, tmp_path, monkeypatch):
    def send_response(handler, code):
        handler.send_response_only(code)
        for name, value in headers.items():
            handler.send_header(name, value)

    asked, replies = [], iter([(status, {"error": error}), "<next_move>m 1 4</next_move>"])
    monkeypatch.setattr("llmplan.llm.standin._Handler.send_response", send_response)
    monkeypatch.setattr("llmplan.llm.sender._pause", lambda tries, wait: asked.append(wait) or 0)
    with StandIn(lambda _: next(replies)) as server, contextlib.suppress(llmplan.ServiceError):
        chat(server, tmp_path, retries=1)
    assert asked == waits and len(server.seen) == 1 + len(waits)


def test_a_reply_that_vllm_ends_for_repetition_is_a_failed_try_and_is_bought_once(tmp_path):
    looped = completion("<think>Maybe <next_move>m 0 0</next_move>? Again. Again.", "repetition")
    with StandIn(lambda _: (200, looped)) as server, llmplan.Client(tmp_path / "r") as client:
        for limit in (500, 900):
            service = llmplan.Service(base_url=server.url, model="m", max_tokens=limit)
            games = llmplan.play_tournament({"a": service, "b": "myopic"}, client, games=1).games
            assert games.loc[0, ["ending", "moves"]].tolist() == ["forfeit", 0] and len(server.seen) == 3
