"""The download of odgr's public data, against a server on loopback."""

import hashlib
import runpy
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "fetch_odgr_data.py"))
PINNED = dict(TOOL["SOURCES"])
PEOPLE = ["all/p01_h_complete_data.csv", "p02_h_complete_data.csv", "__MACOSX/._p02_h_complete_data.csv"]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A served folder with an archive and a map, which the tool is set to fetch into `data`."""
    (served := tmp_path / "served (copy)").mkdir()
    (served / "a.map").write_text("...")
    with zipfile.ZipFile(served / "people.zip", "w") as archive:
        for name in PEOPLE:
            archive.writestr(name, name)
    sources = {
        f"{folder}/{name}": (
            f"{served.name}/{name}",
            hashlib.sha256((served / name).read_bytes()).hexdigest(),
        )
        for folder, name in [("maps", "a.map"), ("reaching", "people.zip")]
    }
    monkeypatch.setitem(TOOL["main"].__globals__, "SOURCES", sources)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr("sys.argv", ["fetch", "data", "--url", f"http://127.0.0.1:{server.server_port}"])
        yield served
        server.shutdown()


def test_it_unpacks_each_person_downloads_once_and_replaces_nothing(mirror, capsys):
    assert TOOL["main"]() == 0
    assert [file.read_text() for file in sorted(Path("data/reaching").glob("*.csv"))] == PEOPLE[:2]
    (mirror / "people.zip").unlink()
    Path("data/maps/a.map").write_text("mine")
    assert TOOL["main"]() == 0 and Path("data/maps/a.map").read_text() == "mine"
    assert "a.map is not the published file" in capsys.readouterr().err


@pytest.mark.parametrize(
    "spoil, message", [(Path.unlink, "404"), (lambda path: path.write_text("@"), "does not match")]
)
def test_a_wrong_download_leaves_nothing_and_stops_no_other(mirror, capsys, spoil, message):
    spoil(mirror / "a.map")
    assert TOOL["main"]() == 2 and message in capsys.readouterr().err
    assert not list(Path("data/maps").iterdir()) and Path("data/reaching/people.zip").exists()


def test_the_pinned_checksums_are_those_of_the_data(data):
    for name, (_, sha256) in PINNED.items():
        if not name.endswith(".zip"):  # a data folder may hold its contents alone
            assert TOOL["checksum"](data(name)) == sha256
