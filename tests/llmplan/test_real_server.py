"""`play`, the judge and `prune` against `transformers serve` on loopback.

The model cannot play. These tests show that real replies, bad ones too, are handled and recorded.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pandas as pd
import pytest

import llmplan
from llmplan.cli.app import main

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRACE = "What if I play (1,3)? It makes a pair.\n\nI could also play (0,4).\n\nI will play (1,3)."


def model_folder():
    hub = pytest.importorskip("huggingface_hub")
    if not isinstance(weights := hub.try_to_load_from_cache(MODEL, "model.safetensors"), str):
        stop = pytest.fail if os.environ.get("REQUIRE_DATA") else pytest.skip
        stop(f"{MODEL} is absent: run `hf download {MODEL} --include '*.json' --include model.safetensors`")
    return Path(weights).parent


@pytest.fixture
def server(tmp_path):
    folder = model_folder()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--dtype", "float32"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (tmp_path / "server.log").open("w") as log:
        process = subprocess.Popen(command, env=os.environ | offline, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 300
        while not is_up(port):
            assert process.poll() is None and time.monotonic() < deadline, (
                tmp_path / "server.log"
            ).read_text()
            time.sleep(0.3)
        yield f"http://127.0.0.1:{port}/v1", folder
    finally:
        process.kill()
        process.wait()


def is_up(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_whole_study(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    url, folder = server
    live = ["--base-url", url, "--max-tokens", 8, "--concurrency", 1]

    play = ["play", *live, "--model", folder, "--simulated", "myopic", "--games", 2, "--attempts", 1]
    assert run(*play, "--temperature", 0) == 0
    games, replies = pd.read_csv("tournament/games.csv"), entries(Path("tournament/replies.jsonl"))
    assert games["ending"].tolist() == ["forfeit"] * 2 and len(replies) == 2
    assert all(entry["response"]["usage"]["prompt_tokens"] > 100 for entry in replies)
    assert all(entry["response"]["object"].endswith("chunk") for entry in replies)  # they were streamed
    assert run(*play, "--temperature", 0, "--offline") == 0
    assert pd.read_csv("tournament/games.csv").equals(games)

    llmplan.write_turns([llmplan.Turn(llmplan.Board.from_fen("9/4W4/4B4/9"), (1, 3), trace=TRACE)], "t.jsonl")
    assert (
        run("extract", "t.jsonl", *live, "--judge", folder, "--record", "judge.jsonl", "--out", "o.jsonl")
        == 2
    )
    assert "the judge" in capsys.readouterr().err
    assert entries(Path("judge.jsonl"))[0]["request"]["response_format"]["type"] == "json_schema"

    # This server takes a last assistant message for a finished turn, which the probe has to notice.
    assert run("prune", "t.jsonl", *live, "--model", folder, "--continuation", "prefill") == 2
    assert "does not go on from prefilled reasoning" in capsys.readouterr().err
    assert run("prune", "t.jsonl", *live, "--model", folder, "--chat-template", folder, "--screen", 0) == 0
    trials, last = pd.read_csv("pruning/trials.csv"), entries(Path("pruning/replies.jsonl"))[-1]
    assert len(trials) == 12 and trials["outcome"].isin(["unfinished", "no_target"]).sum() <= 1
    assert (
        last["request"]["prompt"].endswith("</think>\n\n") and last["response"]["usage"]["completion_tokens"]
    )
    # By raw completion the model does read the reasoning: it gives the probe's next word.
    assert entries(Path("pruning/replies.jsonl"))[1]["response"]["choices"][0]["text"].startswith(" stone")
