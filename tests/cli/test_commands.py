"""What people see at the terminal, and what operators see from outside."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
from contextlib import suppress
from importlib.metadata import version

import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from dsindex.cli.main import COMMANDS, build_app
from support.daemon import DSINDEX, clean_env, dsindex, wait_for
from support.files import write_image


def test_reports_print_tables_or_json_and_names_stay_text(serve, data):
    path = write_image(data / "[red]a\x1b[2J\udcff.png", 1920, 1080)
    daemon = serve(data)
    sizes = daemon.run("sizes", path.name, "none.png", cwd=data)
    assert (sizes.stdout, sizes.returncode) == ("1920x1080\t[red]a\\x1b[2J\\xff.png\n", 1)
    assert sizes.stderr == "none.png: not in the index\n"
    assert json.loads(daemon.run("sizes", "--json", "/m/" + path.name, "--map", f"/m={data}").stdout)["sizes"] == [
        [1920, 1080]
    ]
    assert re.search(r"1360x768 +1 +█+ +0.4%", daemon.run("buckets", data).stdout)
    assert json.loads(daemon.run("buckets", data, "--json", "--policy", "sd-scripts").stdout)["step"] == 64
    assert re.search(r"ready +events +1 ", daemon.run("status", "--sync", "exact").stdout)


def test_reports_see_added_and_removed_files_and_are_flagged_while_the_drive_is_away(serve, slow_drive):
    drive = slow_drive()
    write_image(drive.backing / "cats/a.png", 64, 64)
    daemon = serve(drive.path, "--poll-interval", 3600)
    (drive.backing / "cats/a.png").unlink()
    for name in "bc":
        write_image(drive.backing / f"cats/{name}.png", 64, 64)
    assert "2 images in" in daemon.run("buckets", drive.path).stdout
    drive.unmount()
    for command, code, said in ("buckets", 0, "2 images in"), ("classes", 0, "2 images in 1 class"), ("check", 1, ""):
        result = daemon.run(command, drive.path)
        assert (result.returncode, said in result.stdout, "last known" in result.stderr) == (code, True, True)
    assert daemon.run("buckets", drive.path, "--sync", "folders").returncode == 1


def test_a_dash_for_out_is_the_standard_output_or_an_error_but_never_a_file(serve, data):
    path, daemon = write_image(data / "a.png", 1, 2), serve(data)
    listed = daemon.run("export", "jsonl", data, "--out", "-", cwd=data)
    assert (json.loads(listed.stdout)["path"], "Wrote 1 image " in listed.stderr) == (str(path), True)
    for command in ("export", "dinov2"), ("pack", "webdataset"):
        assert "can't go to the standard output" in daemon.run(*command, data, "--out", "-", cwd=data).stderr
    assert os.listdir(data) == ["a.png"]


@pytest.mark.parametrize("command", ["", "roots add", *COMMANDS])
def test_help_shows_no_type_beside_a_plain_flag(command):
    text = CliRunner().invoke(build_app(), [*command.split(), "--help"]).output
    assert "--help" in text and "bool" not in text.lower()


def test_mistakes_get_one_line_with_a_next_step(serve, data, tmp_path):
    daemon, other = serve(data), tmp_path / "other.db"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        results = {
            "Check the path": dsindex("serve", tmp_path / "typo", "--port", 0, "--db", other),
            "another --port": dsindex("serve", data, "--port", daemon.port, "--db", other),
            "its own --db": dsindex("serve", data, "--port", 0, "--db", daemon.db),
            "dsindex serve DIR": dsindex("status", "--url", f"127.0.0.1:{unused.getsockname()[1]}"),
            "max_side": daemon.run("buckets", data, "--policy", "sd-scripts", "--resolution", 2048),
        }
    for next_step, result in results.items():
        assert (result.returncode, result.stderr.count("\n"), next_step in result.stderr) == (1, 1, True), result.stderr


def test_status_wait_shows_a_bar_and_blocks_until_ready(serve, slow_drive):
    drive = slow_drive("hdd")
    for n in range(20):
        write_image(drive.backing / f"{n}.png", 1, 1)
    drive.hang()
    daemon = serve(drive.path, ready=False)
    assert "Still indexing" in daemon.run("status", "--wait", "--timeout", 0).stderr
    screen, terminal = pty.openpty()
    command = [*DSINDEX, "status", "--wait", "--json", "--url", daemon.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=clean_env(TERM="xterm")) as waiting:
        os.close(terminal)
        shown = b""
        while b"to go" not in shown:
            shown += os.read(screen, 4096)
        drive.resume()
        with suppress(OSError):
            while os.read(screen, 4096):
                pass
        assert json.load(waiting.stdout)["roots"][0]["images"] == 20
    os.close(screen)


def test_version_and_completion_work():
    assert dsindex("--version").stdout == f"dsindex {version('dsindex')}\n"
    typed = {"_DSINDEX_COMPLETE": "complete_bash", "COMP_WORDS": "dsindex bu", "COMP_CWORD": "1"}
    assert dsindex(env=typed).stdout.split() == ["buckets"]


def test_json_log_is_quiet_and_sigterm_lets_a_request_finish(serve, data):
    write_image(data / "a.png", 1, 2)
    daemon = serve(data, "--log-json")
    body = json.dumps({"paths": [str(data / "a.png")]}).encode()
    with socket.create_connection(("127.0.0.1", daemon.port)) as connection:
        connection.sendall(
            b"POST /v1/sizes HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n"
            b"Authorization: Bearer %b\r\n\r\n" % (len(body), daemon.token.encode())
        )
        assert b"100 Continue" in connection.recv(100)
        daemon.process.send_signal(signal.SIGTERM)

        def refuses_connections():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", daemon.port))

        wait_for(refuses_connections)
        connection.sendall(body)
        assert b'"sizes":[[1,2]]' in connection.makefile("rb").read()
    assert daemon.process.wait(5) == 0
    entries = [json.loads(line) for line in daemon.log.splitlines()]
    assert {entry["level"] for entry in entries} == {"info"}
    assert len(entries) <= 4


def test_metrics_parse_and_name_no_file(serve, data):
    root = data / 'a "root"\udcff'
    write_image(root / "secret-name.png", 1, 2)
    daemon = serve(root)
    daemon.get("/v1/image", path=root / "secret-name.png")
    daemon.get("/secret-name")
    text = daemon.get("/metrics").body.decode()
    samples = {
        (sample.name, *(value for key, value in sorted(sample.labels.items()) if key != "root")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert "secret-name" not in text
    assert samples["dsindex_files", "images"] == samples["dsindex_root_state", "ready"] == 1
    assert (
        samples["dsindex_drive_operations_total", "open"] == samples["dsindex_request_seconds_count", "/v1/image"] == 1
    )
    assert samples["dsindex_backlog",] == samples["dsindex_events_lost_total",] == 0
    assert min(samples["dsindex_index_bytes",], samples["dsindex_last_check_age_seconds",]) > 0
