"""What every test shares: no screen, one thread, private caches, and the folder of public data."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.update(MPLBACKEND="Agg", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", SDL_VIDEODRIVER="dummy")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test that reaches the real Panda skips without it, except in CI: pybullet has wheels for few systems."""
    try:
        return (yield)
    except ImportError as error:
        if "panda_gym" not in str(error) or os.environ.get("REQUIRE_DATA"):
            raise
        pytest.skip('needs the real Panda, and so pybullet: pip install ".[panda]"')


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ODGR_CACHE"] = str(tmp_path_factory.mktemp("odgr-cache"))
    os.environ["LLMPLAN_CACHE"] = str(tmp_path_factory.mktemp("llmplan-cache"))


@pytest.fixture(scope="session")
def data():
    """`data("fiar/traces.jsonl")` is that file under $DATA. Without it the test skips, except in CI."""
    folder = Path(os.environ.get("DATA", Path(__file__).resolve().parents[1] / "data" / "external"))

    def find(name):
        if not (folder / name).exists():
            stop = pytest.fail if os.environ.get("REQUIRE_DATA") else pytest.skip
            stop(f"{folder / name} is absent: run `make data`, or set DATA")
        return folder / name

    return find
