"""The download of the reaching data, against a server on loopback."""

import hashlib
import runpy
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "fetch_reaching.py"))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address and the path of an archive."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(path := tmp_path / "people.zip", "w") as archive:
        for name in (
            "all/p01_h_complete_data.csv",
            "p02_h_complete_data.csv",
            "__MACOSX/._p02_h_complete_data.csv",
        ):
            archive.writestr(name, name)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/people.zip", path
        server.shutdown()


def test_it_unpacks_each_person_and_downloads_once(served, tmp_path):
    url, path = served
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    files = TOOL["fetch"](tmp_path / "data", url, sha256)
    assert [file.read_text() for file in files] == ["all/p01_h_complete_data.csv", "p02_h_complete_data.csv"]
    assert files[0] == tmp_path / "data/reaching/p01_h_complete_data.csv"
    path.unlink()
    assert TOOL["fetch"](tmp_path / "data", url, sha256) == files


@pytest.mark.parametrize("suffix, message", [("", "does not match"), (".absent", "404")])
def test_a_wrong_download_leaves_nothing(served, tmp_path, monkeypatch, capsys, suffix, message):
    monkeypatch.setattr(
        "sys.argv", ["fetch_reaching.py", str(tmp_path / "data"), "--url", served[0] + suffix]
    )
    assert TOOL["main"]() == 2
    assert message in capsys.readouterr().err
    assert not list((tmp_path / "data/reaching").iterdir())
