"""`llmplan fetch` against a loopback server that stands in for GitHub and the Hugging Face Hub."""

import gzip
import hashlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from llmplan import read_turns
from llmplan.cli.app import main
from llmplan.readers import downloads as datasets
from llmplan.readers.downloads import SOURCES

CONTENT, COMMIT = b'{"first": 1}\n{"second": 2}\n', "c" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.asked.append(path)
        body = self.server.files.get(path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if body and self.command == "GET":
            self.wfile.write(body[:5] if path in self.server.cut else body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    checked = hashlib.sha256(CONTENT).hexdigest()
    monkeypatch.setattr(
        datasets, "SOURCES", [replace(s, sha256=s.sha256 and checked) for s in datasets.SOURCES[:7]]
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.cut = {f"/{s.path}": CONTENT for s in datasets.SOURCES}, [], set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def fetch(server, folder, *options):
    with pytest.raises(SystemExit) as stop:
        main(["fetch", "--out", str(folder), "--mirror", server.url, *options])
    return stop.value.code


def test_each_file_is_downloaded_once(server, tmp_path, capsys):
    assert fetch(server, tmp_path) == fetch(server, tmp_path, "--json") == 0
    assert sorted(server.asked) == sorted(server.files)
    assert (tmp_path / "four_in_a_row_humans/opt_hvh.txt").read_bytes() == CONTENT
    assert json.loads((tmp_path / "fiar/labelled_trace.json").read_text()) == {"first": 1}
    assert capsys.readouterr().out.count('"present"') == 7
    (game,) = (tmp_path / "chess/games").glob("*_results.json.gz")
    assert gzip.decompress(game.read_bytes()) == CONTENT


def test_the_listed_chess_games_are_those_of_the_study(data):
    listed = {s.name: s.sha256 for s in datasets.SOURCES if s.name.startswith("chess/")}
    assert len(listed) == 138
    for name in list(listed)[::15]:
        assert hashlib.sha256(gzip.decompress(data(name).read_bytes())).hexdigest() == listed[name]


@pytest.mark.parametrize("fault", ["absent", "cut off", "web page", "wrong hash"])
def test_a_failure_leaves_no_file_and_the_next_run_resumes(server, tmp_path, capsys, fault):
    source = datasets.SOURCES[3 if fault == "wrong hash" else 0]
    path = f"/{source.path}"
    server.files[path] = {"absent": None, "web page": b"<!DOCTYPE html>", "wrong hash": b"other"}.get(
        fault, CONTENT
    )
    server.cut = {path} if fault == "cut off" else set()
    assert fetch(server, tmp_path) == 2 and "1 of 7 downloads failed" in capsys.readouterr().err
    assert len([file for file in tmp_path.rglob("*") if file.is_file()]) == 6
    server.files[path], server.cut, server.asked = CONTENT, set(), []
    assert fetch(server, tmp_path) == 0 and server.asked == [path]


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_file_without_a_sha256_is_checked_against_its_commit(server, tmp_path, monkeypatch, is_sound):
    monkeypatch.setattr(datasets, "GITHUB", server.url)
    monkeypatch.setattr(datasets, "GITHUB_API", server.url)
    blob = subprocess.run(["git", "hash-object", "--stdin"], input=CONTENT, capture_output=True).stdout
    for source in datasets.SOURCES:
        owner, repository, _, path = source.path.split("/", 3)
        listing = [{"path": path, "sha": blob.decode().strip() if is_sound else "0" * 40}]
        server.files[f"/repos/{owner}/{repository}/contents/{path.rpartition('/')[0]}"] = json.dumps(
            listing
        ).encode()
    assert fetch(server, tmp_path) == (0 if is_sound else 2)
    assert (tmp_path / "fiar/traces.jsonl").exists() == is_sound


def test_the_game_logs(server, tmp_path):
    pytest.importorskip("huggingface_hub")

    def fetch_logs():  # in a process of its own, because the Hub's client reads its address on import
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {
            "HF_ENDPOINT": server.url,
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        command = [sys.executable, "-c", "from llmplan.cli.app import main; main()", "fetch", "--logs"]
        command += ["--out", str(tmp_path), "--mirror", server.url]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    for source in SOURCES:
        (tmp_path / source.name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / source.name).touch()
    refused = fetch_logs()
    assert refused.returncode == 2 and "cannot download" in refused.stderr
    name = "four_in_a_row-fen/a_vs_b/1/game_log.json"
    events = [{"type": "turn", "player": 0, "extracted_move": "m 1 4"}, {"type": "move_success"}]
    log = json.dumps({"players": [{"name": "White", "model": "a"}], "events": events}).encode()
    names = [name, name.replace("-fen", "-standard"), "data/game_trees.pkl"]
    api = f"/api/datasets/{datasets.LOGS}"
    info = json.dumps(
        {"id": datasets.LOGS, "sha": COMMIT, "siblings": [{"rfilename": n} for n in names]}
    ).encode()
    listing = [
        {"type": "file", "path": n, "size": len(log), "oid": hashlib.sha1(log).hexdigest()} for n in names
    ]
    server.files |= {f"{api}/revision/main": info, f"{api}/revision/{COMMIT}": info}
    server.files[f"{api}/tree/{COMMIT}"] = json.dumps(listing).encode()
    server.files[f"/datasets/{datasets.LOGS}/resolve/{COMMIT}/{name}"] = log
    assert fetch_logs().returncode == 0
    assert [turn.move for turn in read_turns(tmp_path / "fiar_logs")] == [(1, 4)]
    assert not any(path.endswith(".pkl") or "-standard" in path for path in server.asked)


def test_the_whole_table_of_trees_is_downloaded_on_request_and_not_opened(server, tmp_path):
    server.files[f"/{datasets.ALL_TREES.path}"] = b"\x80\x04 no pickle that would load"
    assert fetch(server, tmp_path, "--trees") == 0
    assert (tmp_path / "fiar/game_trees.pkl").read_bytes().endswith(b"would load")
