"""A real `dsindex serve` on a free loopback port."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from dsindex_client import Client

from . import forked

# Daemons keep their tokens and cards in the state folder, which is not to be the developer's own.
_STATE = tempfile.TemporaryDirectory(prefix="dsindex-state-", ignore_cleanup_errors=True)
os.environ["XDG_STATE_HOME"] = os.environ["LOCALAPPDATA"] = _STATE.name
DSINDEX = [sys.executable, "-m", "dsindex"]
UNPRIVILEGED = (
    ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.name == "posix" and os.geteuid() == 0 else []
)


def wait_for(condition, timeout_s=60, every_s=0.02):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout_s} s: {condition}"
        time.sleep(every_s)
    return value


def clean_env(**more):
    return {key: value for key, value in os.environ.items() if not key.startswith("DSINDEX_")} | more


def dsindex(*arguments, env=None, **options):
    """Run a command to its end."""
    if forked.is_possible(env) and arguments[:1] != ("run",) and options.keys() <= {"cwd"}:
        return forked.run(arguments, env=clean_env(**env or {}), timeout=200, **options)
    command = [*DSINDEX, *map(str, arguments)]
    return subprocess.run(command, env=clean_env(**env or {}), capture_output=True, text=True, timeout=200, **options)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def lines(self):
        return [json.loads(line) for line in self.body.splitlines()]


class Daemon:
    """`limits` gives other values to some of its constants; `prefix` is a command to run it under."""

    def __init__(self, home, *arguments, db=None, env=None, token=None, limits=None, prefix=()):
        home.mkdir(exist_ok=True)
        self.db, self.token, self._log = Path(db or home / "index.db"), token, home / "log"
        self._given_token = token
        self.arguments, self._prefix = arguments, prefix
        self._env = clean_env(**env or {}) | ({"DSINDEX_TOKEN": token} if token else {})
        self._program = (
            [sys.executable, Path(__file__).with_name("with_limits.py"), json.dumps(limits)] if limits else DSINDEX
        )
        self._is_forked = forked.is_possible(env) and not (limits or prefix)
        self.start()

    def start(self):
        arguments = ["serve", "--port", 0, "--db", self.db, *self.arguments]
        with self._log.open("ab") as log:
            seen = log.tell()
            if self._is_forked:
                self.process = forked.Forked(arguments, env=self._env, stdout=self._log, stderr=self._log)
            else:
                command = list(map(str, [*self._prefix, *self._program, *arguments]))
                self.process = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)

        def port():
            assert self.process.poll() is None, self.log
            return re.search(rb" at http://\S+:(\d+)", self._log.read_bytes()[seen:])

        self.port = int(wait_for(port, every_s=0.005)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        if not (self._given_token or "--no-auth" in self.arguments):
            self.token = Path(self._env["XDG_STATE_HOME"], "dsindex/token").read_text().strip()
        self.client = Client(self.url, token=self.token, path_map={}, wait=120)
        self.authorization = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return self

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def stop(self, number=signal.SIGTERM, timeout_s=20):
        self.process.send_signal(number)
        try:
            return self.process.wait(timeout_s)
        finally:
            self.process.kill()

    def restart(self, *arguments):
        self.stop()
        self.arguments = arguments or self.arguments
        return self.start()

    def request(self, method, route, body=None, headers=None, authorized=True, **query):
        headers = (self.authorization if authorized else {}) | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=200)
        try:
            payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, f"{route}?{urlencode(query, errors='surrogateescape')}", payload, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, route, **query):
        return self.request("GET", route, **query)

    def post(self, route, body=None, **query):
        return self.request("POST", route, body, **query)

    def root(self, index=0):
        return self.client.status()["roots"][index]

    def wait_ready(self, timeout_s=60):
        wait_for(lambda: self.client.status()["state"] == "ready", timeout_s)
        return self

    def sizes(self, folder, sync="none"):
        """Path relative to `folder` -> (width, height), as far as it can be read."""
        client = Client(self.url, token=self.token, path_map={}, wait=120, allow_unreadable=True)
        return {os.path.relpath(image.path, folder): image[1:3] for image in client.images(folder, sync=sync)}

    def run(self, *arguments, env=None, **options):
        """A command that talks to this daemon."""
        token = {"DSINDEX_TOKEN": self._given_token} if self._given_token else {}
        return dsindex(*arguments, env={"DSINDEX_URL": self.url, **token, **(env or {})}, **options)
