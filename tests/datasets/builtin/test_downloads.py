"""Downloads, against a server on loopback."""

import hashlib
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchkit import BadInput
from benchkit_datasets.builtin import downloads
from benchkit_datasets.builtin.downloads import Remote, fetch

CONTENT = bytes(range(256)) * 400
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("BENCHKIT_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if self.path == "/absent.mat":
                return self.send_error(404)
            body = b"<html>Please log in</html>" if self.path == "/portal.mat" else CONTENT
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:1000])
            if self.path == "/together.mat":
                server.both_arrived.wait(30)
            if self.path != "/cut.mat":
                self.wfile.write(body[1000:])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.both_arrived = [], threading.Barrier(2)
        server.remote = lambda name: Remote(f"http://127.0.0.1:{server.server_port}/{name}", SHA256)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once(server, cache, capsys):
    assert fetch(server.remote("a.mat")) == fetch(server.remote("a.mat")) == [cache / "a.mat"]
    assert (cache / "a.mat").read_bytes() == CONTENT and server.asked == ["/a.mat"]
    assert not capsys.readouterr().out


def test_a_damaged_cache_is_downloaded_again(server, cache):
    cache.mkdir()
    (cache / "a.mat").write_bytes(b"half")
    assert fetch(server.remote("a.mat"))[0].read_bytes() == CONTENT


@pytest.mark.parametrize(("name", "cause"), [("absent", "404"), ("portal", "SHA-256"), ("cut", "broke off")])
def test_a_failed_download_leaves_nothing(name, cause, server, cache):
    with pytest.raises(BadInput, match=cause):
        fetch(server.remote(f"{name}.mat"))
    assert not list(cache.iterdir())


def test_a_proxy_that_requests_cannot_use_is_not_taken_for_a_wrong_file(server, cache, monkeypatch):
    import requests

    def refuse(*arguments, **options):
        raise requests.exceptions.InvalidSchema("Missing dependencies for SOCKS support.")

    monkeypatch.setattr(requests, "get", refuse)
    with pytest.raises(BadInput, match="SOCKS"):
        fetch(server.remote("a.mat"))


def test_offline_the_message_says_which_files_go_where(cache):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        remotes = [Remote(f"http://127.0.0.1:{closed.getsockname()[1]}/{n}.mat", SHA256) for n in "abc"]
        cache.mkdir()
        (cache / "b.mat").write_bytes(CONTENT)
        with pytest.raises(BadInput) as caught:
            fetch(*remotes)
    message = str(caught.value)
    assert [remote.url in message for remote in remotes] == [True, False, True]
    assert str(cache) in message and "BENCHKIT_DATA" in message


def test_benchkit_data_is_checked_and_never_written_to(server, tmp_path, cache, monkeypatch):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "a.mat").write_bytes(CONTENT)
    (folder / "wrong.mat").write_bytes(b"other")
    monkeypatch.setenv("BENCHKIT_DATA", str(folder))
    assert fetch(server.remote("a.mat"), server.remote("b.mat")) == [folder / "a.mat", cache / "b.mat"]
    with pytest.raises(BadInput, match=r"wrong\.mat is damaged"):
        fetch(server.remote("wrong.mat"))
    assert server.asked == ["/b.mat"] and len(list(folder.iterdir())) == 2


def test_files_of_one_name_are_kept_in_subfolders(server, tmp_path, cache, monkeypatch):
    (tmp_path / "data" / "one").mkdir(parents=True)
    (tmp_path / "data" / "one" / "a.mat").write_bytes(CONTENT)
    (tmp_path / "data" / "a.mat").write_bytes(b"of another set")
    monkeypatch.setenv("BENCHKIT_DATA", str(tmp_path / "data"))
    one, two = (replace(server.remote("a.mat"), folder=folder) for folder in ("one", "two"))
    assert fetch(one) + fetch(two) + fetch(two) == [tmp_path / "data/one/a.mat", *[cache / "two/a.mat"] * 2]
    assert server.asked == ["/a.mat"]
    with pytest.raises(BadInput, match="a subfolder two of any folder") as caught:
        fetch(replace(server.remote("absent.mat"), folder="two"))
    assert str(cache / "two") in str(caught.value)


def test_a_cache_that_cannot_be_made(server, cache):
    cache.touch()
    with pytest.raises(BadInput, match="BENCHKIT_DATA"):
        fetch(server.remote("a.mat"))


@pytest.mark.slow
def test_two_processes_download_at_once(server, cache):
    script = (
        "import pathlib, sys; from benchkit_datasets.builtin import downloads as d; "
        "d.cache_folder = lambda: pathlib.Path(sys.argv[1]); d.fetch(d.Remote(*sys.argv[2:]))"
    )
    command = [sys.executable, "-c", script, cache, server.remote("together.mat").url, SHA256]
    processes = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(2)]
    assert all(b"Downloading" in process.communicate(timeout=60)[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert [path.read_bytes() for path in cache.iterdir()] == [CONTENT]
