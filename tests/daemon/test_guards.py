"""Who may ask, what they can reach, and how much they may send."""

import base64
import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from dsindex_client import Client, Unauthorized
from support.files import write, write_image, write_safetensors


def test_other_host_names_and_other_pages_posts_are_refused(serve, data):
    daemon = serve(data)
    hosts = {
        "localhost:1": 200,
        "127.0.0.1": 200,
        "[::1]:80": 200,
        "example.test": 400,
        "localhost.example.test": 400,
        "[": 400,
    }
    assert {host: daemon.get("/v1/status", headers={"Host": host}).status for host in hosts} == hosts
    assert daemon.post("/v1/sync", dir=data, headers={"Origin": "http://example.test"}).status == 400


def test_token_guards_all_but_the_probes_and_is_never_logged(serve, data):
    daemon = serve(data, "--log-level", "debug", token="s3cret-token")
    routes = daemon.get("/openapi.json").json()["paths"] | {"/openapi.json": {"get": 0}, "/": {"get": 0}}
    for headers in (
        {},
        {"Authorization": "Bearer wrong"},
        {"Authorization": "Bearer caf\xe9"},
        {"Authorization": "Basic !"},
    ):
        statuses = {
            path: daemon.request(next(iter(how)).upper(), path, headers=headers, authorized=False).status
            for path, how in routes.items()
        }
        assert {path for path, status in statuses.items() if status != 401} == {"/healthz", "/readyz"}
    basic = base64.b64encode(b"anyone:s3cret-token").decode()
    assert daemon.get("/v1/status", headers={"Authorization": f"Basic {basic}"}).status == 200
    with pytest.raises(Unauthorized):
        Client(daemon.url, token="wrong").status()
    assert "s3cret" not in daemon.log


def test_no_path_leads_outside_the_roots(serve, data, tmp_path):
    write_image(data / "in.png", 1, 1)
    secret = write_image(tmp_path / "data-private/a.png", 2, 2)
    daemon = serve(data)
    for path in (secret, f"{data}/../data-private/a.png", "data/in.png", f"{data}\0/in.png", ""):
        assert daemon.get("/v1/image", path=path, sync="exact").status in (404, 422)
        assert daemon.get("/v1/images", dir=os.path.dirname(path), sync="exact").status in (404, 422)
        assert daemon.post("/v1/sizes", {"paths": [str(path)]}, sync="exact").json()["misses"] == {
            str(path): "outside every root"
        }
    assert sorted(os.listdir(data)) == ["in.png"]


def test_content_of_a_file_that_resolves_outside_the_roots_is_withheld(serve, data, tmp_path):
    write(tmp_path / "outside/secret.txt", "password")
    write_safetensors(tmp_path / "outside/s.safetensors", caption1="password")
    write(data / "own.txt", "a cat")
    (data / "inside.txt").symlink_to("own.txt")
    (data / "leak.txt").symlink_to(tmp_path / "outside/secret.txt")
    (data / "folder").symlink_to(tmp_path / "outside")
    daemon = serve(data)
    assert {entry.name: entry.caption for entry in daemon.client.entries(data) if entry.caption} == {
        "own.txt": b"a cat",
        "inside.txt": b"a cat",
    }
    inside_link = daemon.get("/v1/facts", dir=data / "folder").body
    assert b"secret.txt" in inside_link
    assert b"password" not in inside_link


def test_large_requests_work_up_to_the_limits_and_are_refused_past_them(serve, data):
    path = str(write_image(data / "a.png", 1, 2))
    daemon = serve(data)
    assert daemon.post("/v1/sizes", {"paths": [path] * 100_000}).json()["sizes"] == [[1, 2]] * 100_000
    assert daemon.client.sizes([path] * 200_001) == [(1, 2)] * 200_001
    assert daemon.post("/v1/sizes", {"paths": ["/a"] * 200_001}).status == 413
    assert daemon.post("/v1/sizes", b"", headers={"Content-Length": str(2**30)}).status == 413
    assert daemon.post("/v1/assign", b"[" * 1_500_001).status == 413
    for body in (b"[" * 100_000, b"\xff", b"{}", b'{"sizes": [[1, -1]]}', b'{"sizes": [[1, 1e400]]}'):
        assert daemon.post("/v1/assign", body).json()["error"]["code"] == "bad_parameter"
    for bad in (
        {"resolution": "99999"},
        {"step": 0},
        {"policy": "optimal", "count": 9, "step": 1},
        {"policy": "other"},
    ):
        assert daemon.get("/v1/buckets", dir=data, **bad).status == 422


def test_client_that_stops_reading_holds_no_transaction(serve, data):
    first = write_image(data / "first.png", 1, 1)
    for n in range(30_000):
        os.link(first, data / f"{n:0200}.png")
    daemon = serve(data)
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", daemon.port))
        stalled.sendall(f"GET /v1/images?dir={data} HTTP/1.1\r\nHost: localhost\r\n".encode())
        stalled.sendall(f"Authorization: Bearer {daemon.token}\r\n\r\n".encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"
        write_image(data / "new/a.png", 2, 2)
        assert daemon.wait_ready().sizes(data / "new", "exact") == {"a.png": (2, 2)}
        with closing(sqlite3.connect(daemon.db, timeout=20)) as connection:
            assert connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        (data / "new").rename(data / "moved")
        daemon.sizes(data / "moved", "exact")
        received = b""
        while not received.endswith(b"\r\n0\r\n\r\n"):
            received = received[-500:] + stalled.recv(1 << 20)
    assert json.loads(received[received.rindex(b'{"end"') :].splitlines()[0])["changed"] is True


def test_schemathesis_finds_no_server_error(serve, data, tmp_path):
    write_image(data / "cat/a.png", 30, 20)
    daemon = serve(data)
    # Without a real folder, nearly every request would end at the 404.
    write(
        tmp_path / "schemathesis.toml",
        f'[parameters]\n"query.dir" = "{data}"\n"query.path" = "{data}/cat/a.png"\n'
        '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "4xx", 503]\n',
    )
    result = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{daemon.url}/openapi.json", "--seed", "1"),
            *("--checks", "not_a_server_error,response_schema_conformance", "--phases", "examples,fuzzing"),
            *("--header", f"Authorization: Bearer {daemon.token}"),
            *("--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "10"), "--suppress-health-check", "all"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-6000:]
