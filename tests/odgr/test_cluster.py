"""A real Dask scheduler and two worker processes on loopback, each with a disk of its own."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import pandas as pd
import psutil
import pytest

import odgr
from odgr.cli.train import train
from odgr.runtime.parallel import run_jobs

MANUAL = (Path(__file__).parents[2] / "docs/cluster.md").read_text()


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, the second worker's process, and the folder that holds the workers' disks."""
    folder, processes = tmp_path_factory.mktemp("cluster"), []

    def start(name, *arguments):
        own = {
            "ODGR_CACHE": str(folder / name / "cache"),
            "ODGR_SHIPPED": str(folder / name / "shipped"),
            "NODE": name,
        }
        # The manual's own flags, with a free port for the dashboard.
        flags = re.search(rf"(?m)^dask {arguments[0]} .*(--host 127\S+ --dashboard-address 127\S+:)", MANUAL)
        loopback = f"{flags[1]}0".split()
        with (folder / f"{name}.log").open("w") as log:
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            processes.append(
                subprocess.Popen(command, env=os.environ | own, cwd=folder, stdout=log, stderr=log)
            )

    try:
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "address.json")
        wait_for(
            lambda: (folder / "address.json").exists() and (folder / "address.json").read_text().endswith("}")
        )
        address = json.loads((folder / "address.json").read_text())["address"]
        for name in ("steady", "doomed"):
            start(name, "worker", address, "--nthreads", "1", "--no-nanny")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
        yield address, processes[-1], folder
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_manuals_commands_listen_on_loopback_alone(cluster):
    ours = [
        each for each in psutil.Process().children() if each.status() != "zombie" and "dask" in each.cmdline()
    ]
    sockets = [each for process in ours for each in process.net_connections() if each.status == "LISTEN"]
    assert len(ours) == 3 and {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_a_worker_is_killed_midway_and_the_rows_are_those_of_a_serial_run(cluster, tmp_path, monkeypatch):
    address, doomed, folder = cluster
    marker = str(tmp_path / "busy")

    class Stalling(odgr.SimpleRecognizer):
        """On the doomed worker it never finishes its first job. The other waits for that, or it might take all."""

        def on_adapt(self, goals):
            if os.environ.get("NODE") == "doomed":
                Path(marker).touch()
                time.sleep(600)
            for _ in range(1200):
                if not Path(marker).exists():
                    time.sleep(0.05)

        def score(self, trace, goals):
            return -self.domain.distance(trace.states[-1:], self.domain.goal_vectors(goals))

    lake = odgr.domain_from_env(
        "FrozenLake-v1",
        [(3, 0), (0, 2)],
        arguments={"desc": ["SFFF"] + ["FFFF"] * 2, "is_slippery": False},
        state=lambda cell: (cell % 4, cell // 4),
    )
    lake.tasks = {f"L{i}": lake.all_goals for i in range(1, 4)}

    def run(cache, **where):
        monkeypatch.setenv("ODGR_CACHE", str(tmp_path / cache))
        # GC-DRACO's agent for the grid exists only on the client.
        grid = odgr.run_benchmark(
            "lava-crossing", ["gc-draco", Stalling], "planner", traces=3, trace_seed=5, **where
        )
        own = odgr.run_benchmark(lake, "graql", "planner", traces=3, **where)
        return pd.concat([grid, own]).drop(columns=["learn_s", "adapt_s", "infer_s"])

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, "client", scheduler=address)
        try:
            wait_for(lambda: Path(marker).exists() or running.done())
            assert not running.done(), running.result()
        finally:
            doomed.kill()
        rows = running.result(timeout=180)
    pd.testing.assert_frame_equal(rows, run("serial", n_jobs=1), check_exact=True)
    built = [
        {path.name for path in (tmp_path / cache).rglob("*.safetensors")} for cache in ("client", "serial")
    ]
    # The trials of our two recognizers, and not the user's; two sets of traces, and an exploration.
    assert built[0] == built[1] and len(built[0]) == 2 + 3
    assert not list(folder.rglob("*.safetensors"))


def test_what_a_worker_trains_comes_back_to_the_client(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ODGR_CACHE", str(tmp_path))
    (tmp_path / "map.txt").write_text("#####\n#S..#\n#####\n")
    train("grid", ["3,1"], steps=8192, map_file=tmp_path / "map.txt", scheduler=cluster[0], as_json=True)
    (printed,) = json.loads(capsys.readouterr().out)
    monkeypatch.setattr("odgr.agents.library._train", lambda *_: pytest.fail("trained again"))
    agent = odgr.train_agent(
        odgr.make_domain("grid", map=tmp_path / "map.txt"), [(3, 1)], odgr.Training(steps=8192)
    )
    assert agent.info["success"] == printed["success"] == 1


def test_a_jobs_error_reaches_the_caller(cluster):
    with pytest.raises(odgr.InputError, match="unknown domain"):
        list(run_jobs(odgr.make_domain, ["parking", "nowhere"], "jobs", scheduler=cluster[0]))
    with pytest.raises(odgr.InputError, match="a worker cannot load the job"):
        list(run_jobs(wait_for, [None], "jobs", scheduler=cluster[0]))  # the workers lack this module


def test_a_job_that_its_client_has_left_frees_the_worker(cluster, tmp_path):
    def job(number):
        if number == 1:
            (tmp_path / "begun").touch()
            while not (tmp_path / "left").exists():
                time.sleep(0.02)
            odgr.train_agent(odgr.make_domain("lava-crossing"))
        return number

    results = run_jobs(job, [0, 1], "jobs", scheduler=cluster[0])
    assert next(results) == 0
    wait_for((tmp_path / "begun").exists)
    results.close()
    (tmp_path / "left").touch()
    with distributed.Client(cluster[0], set_as_default=False) as client:
        wait_for(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values()))
    assert list(run_jobs(abs, [-1, -2], "jobs", scheduler=cluster[0])) == [1, 2]


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("odgr_llmplan.parallel.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(odgr.InputError, match="no Dask scheduler answers"):
            list(run_jobs(len, ["a"], "jobs", scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}"))
