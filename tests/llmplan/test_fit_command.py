"""`llmplan fit` as a user runs it, on the local cores and on a real Dask cluster."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import pandas as pd
import pytest

from llmplan import simulate_turns, write_turns
from llmplan.cli.app import main

QUICK = ["--starts", "1", "--draws", "3", "--jobs", "1"]


@pytest.fixture
def file(tmp_path):
    turns = simulate_turns("myopic", 30) + [
        replace(turn, model="=1+1 $^$") for turn in simulate_turns("deep", 30)
    ]
    write_turns(turns, tmp_path / "turns.jsonl")
    return str(tmp_path / "turns.jsonl")


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["fit", *arguments])
    return stop.value.code, *capsys.readouterr()


def test_tables_and_figures(file, tmp_path, capsys):
    code, printed, _ = run(capsys, file, *QUICK, "--json", "--out", str(tmp_path / "out"))
    folder = tmp_path / "out/llmplan"
    assert code == 0 and [row["source"] for row in json.loads(printed)["verdicts"]] == ["simulated"] * 2
    assert pd.read_csv(folder / "verdicts_fit.csv")["group"][0] == "'=1+1 $^$"
    record = (folder / "runs/fit.json").read_text()
    assert {"figure2_fit.png", "figure3_fit.png"} <= set(json.loads(record)["files"])
    assert str(tmp_path) not in record and list(json.loads(record)["inputs"]) == ["turns.jsonl"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "name a file"), (["absent.csv"], "no such file"), (["--simulated", "depe"], "Did you mean 'deep'")],
)
def test_a_fault_is_one_line(capsys, arguments, message):
    code, printed, error = run(capsys, *arguments)
    assert (code, printed, error.count("\n")) == (2, "", 1) and message in error


@pytest.fixture
def scheduler(tmp_path):
    """A scheduler and two workers on loopback, in a folder that does not hold the input."""
    pytest.importorskip("distributed")
    (folder := tmp_path / "cluster").mkdir()
    contact, processes = folder / "scheduler.json", []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", str(contact)]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
        processes.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        deadline = time.monotonic() + 120
        while not (contact.exists() and contact.read_text().rstrip().endswith("}")):
            assert time.monotonic() < deadline and processes[0].poll() is None
            time.sleep(0.1)
        yield json.loads(contact.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_rows_of_a_serial_run(file, scheduler, capsys):
    from distributed import Client

    arguments = [file, *QUICK, "--recovery", "2", "--json"]
    serial = run(capsys, *arguments)
    with Client(scheduler, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        assert run(capsys, *arguments, "--scheduler", scheduler)[:2] == serial[:2]
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(done.values()) >= 6 and len(json.loads(serial[1])["recovery"]) == 4
