"""A user with nothing prepared: no daemon, and a state folder of their own."""

import json
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from .daemon import clean_env, dsindex


class User:
    def __init__(self, home):
        home.mkdir()
        self.home = home
        self.env = {"XDG_STATE_HOME": str(home), "LOCALAPPDATA": str(home)}
        self.state = home / "dsindex" / f"own-{socket.gethostname()}"

    def command(self, *arguments, limits=None):
        return [
            sys.executable,
            Path(__file__).with_name("with_limits.py"),
            json.dumps(limits or {}),
            *map(str, arguments),
        ]

    def run(self, *arguments, env=None, limits=None, **options):
        env = clean_env(**self.env | (env or {}))
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8", "timeout": 200} | options
        return subprocess.run(self.command(*arguments, limits=limits), env=env, **options)

    def json(self, *arguments, **options):
        result = self.run(*arguments, "--json", **options)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def roots(self):
        return sorted(root["path"] for root in self.json("roots")["roots"])

    @property
    def card(self):
        return json.loads((self.state / "daemon.json").read_text())

    def leave(self):
        """End their daemon. A traceback in its log is a fault."""
        with suppress(OSError, psutil.Error):
            psutil.Process(self.card["pid"]).resume()
        dsindex("stop", env=self.env)
        logs = [path for path in (self.state / "daemon.log", self.state / "stderr.txt") if path.exists()]
        text = "".join(path.read_text("utf-8") for path in logs)
        assert "Traceback" not in text, text
