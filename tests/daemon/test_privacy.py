"""Nobody else learns of a user's datasets, and no stranger is believed."""

import http.server
import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.daemon import clean_env, wait_for
from support.files import write, write_image, write_safetensors

DOCS = Path(__file__).parents[2] / "docs"


def shown_to_others(folder):
    return [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]


def python(user, program, **env):
    command = [sys.executable, "-c", f"from dsindex_client import Client\n{program}"]
    return subprocess.run(command, env=clean_env(**user.env, **env), capture_output=True, text=True)


@contextmanager
def stranger(port):
    """It answers anything, and gives the requests that it has heard."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_error(418)

    with http.server.HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield heard
        finally:
            server.shutdown()


def test_serve_makes_a_token_that_only_its_user_has_and_needs_no_more_from_them(serve, user, data):
    write_image(data / "a.png", 64, 64)
    daemon = serve(data, env=user.env)
    assert daemon.get("/v1/status", authorized=False).status == daemon.get("/", authorized=False).status == 401
    assert daemon.token not in daemon.log
    assert shown_to_others(user.home / "dsindex") == []
    assert [path for path in daemon.db.parent.glob("*index.db*") if shown_to_others(path)] == []
    for url in [], ["--url", daemon.url], ["--url", f"localhost:{daemon.port}"]:
        assert user.json("buckets", data, *url)["images"] == 1
    assert python(user, f"print(Client().buckets({str(data)!r})['images'])").stdout == "1\n"
    assert user.run("dashboard").stdout == f"http://dsindex:{daemon.token}@127.0.0.1:{daemon.port}/\n"
    assert not user.state.exists()
    assert "token is missing or wrong" in daemon.run("status").stderr, "That is a command of another user's."
    assert daemon.token == daemon.restart().token


def test_no_auth_is_the_way_out(serve, data):
    assert serve(data, "--no-auth").get("/v1/status", authorized=False).status == 200


def test_an_earlier_releases_index_is_made_private(serve, data):
    (daemon := serve(data)).stop(signal.SIGKILL)
    for path in (files := list(daemon.db.parent.glob("index.db*"))):
        path.chmod(0o644)
    daemon.start()
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}


def test_a_stranger_at_the_port_of_a_dead_daemon_is_sent_no_token_and_is_asked_only_by_name(serve, user, data):
    write_image(data / "a.png", 64, 64)
    (daemon := serve(data, env=user.env)).stop(signal.SIGKILL)
    usual = {"dsindex_client.own.DEFAULT_PORT": daemon.port}
    with stranger(daemon.port) as heard:
        assert "Unreachable" in python(user, "Client().status()", DSINDEX_TOKEN="secret").stderr
        for command in ["status"], ["buckets", data, "--map", "/a=/b"], ["run", "--", sys.executable, "-c", ""]:
            user.run(*command, env={"DSINDEX_TOKEN": "secret"}, limits=usual)
        assert user.json("buckets", data, env={"DSINDEX_TOKEN": "secret"}, limits=usual)["images"] == 1
        assert heard == []
        user.run("status", "--url", daemon.url)
        assert len(heard) == 1 and "Authorization" not in heard[0]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl on PATH")
def test_the_curl_commands_of_the_log_and_the_docs_work_as_printed(serve, user, data):
    write_image(data / "a.jpg", 64, 48)
    daemon = serve(data, env=user.env)
    commands = [wait_for(lambda: re.search("curl .*", daemon.log))[0]]
    for page in DOCS.glob("*.md"):
        commands += re.findall(r"^curl (?:.*\\\n)*.*", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(commands) > 2
    for command in commands:
        command = command.replace(":8473", f":{daemon.port}").replace("/data/portraits", str(data))
        printed = subprocess.check_output(command, shell=True, env=clean_env(**user.env, no_proxy="*"), text=True)
        assert json.loads(printed.splitlines()[-1])["offline"] is False


def test_forget_leaves_no_caption_on_disk(user, data, tmp_path):
    kept = write(tmp_path / "kept/a.txt", "a caption that stays").parent
    for number in range(50):
        write_image(data / f"{number}.png", 8, 8)
        write(data / f"{number}.txt", f"private earlier, tag{number}")
        write_safetensors(data / f"{number}_qi_te.safetensors", caption1="private text")
    user.run("roots", "add", kept)
    user.json("check", data)
    for number in range(50):
        write(data / f"{number}.txt", "private later " * 40 * number)
    assert user.json("tags", data)["distinct"] > 1
    write(user.state / "index.db.damaged-1", "private")
    for command in ["roots", "remove", data], ["forget", data]:
        assert user.run(*command).returncode == 0
    held = b"".join(path.read_bytes() for path in user.home.rglob("*") if path.is_file())
    assert (b"private" in held, b"a caption that stays" in held) == (False, True)
