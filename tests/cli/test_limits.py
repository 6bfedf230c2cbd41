"""A file past its limit is refused at once, and in little memory. Many folders need no more threads than a few."""

import os
import resource

import psutil
import pytest

from support.files import write, write_image
from trainers.fixtures import folder, served  # noqa: F401

LIST = '[[datasets]]\nimage_jsonl_file = "list.jsonl"\ncache_directory = "cache"'
FOLDER = '[[datasets]]\nimage_directory = "."\ncaption_extension = ".txt"'


def within_2_gb():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


@pytest.mark.parametrize(
    ("huge", "size_bytes", "config", "command"),
    [
        ("data.toml", 6 << 30, "", ["check", "--dataset-config", "data.toml"]),
        ("data.toml", 6 << 30, "", ["serve", ".", "--config", "data.toml"]),
        ("list.jsonl", 6 << 30, LIST, ["buckets", "--dataset-config", "data.toml"]),
        ("list.jsonl", 400 << 20, LIST, ["check", "--dataset-config", "data.toml"]),
        ("a.txt", 6 << 30, "", ["export", "jsonl", ".", "--out", "-"]),
        ("a.txt", 6 << 30, FOLDER, ["check", "--dataset-config", "data.toml"]),
        ("a.png", 6 << 30, "", ["pack", "webdataset", ".", "--out", "../never"]),
    ],
)
def test_a_file_past_its_limit_is_named_with_that_limit(served, folder, huge, size_bytes, config, command):  # noqa: F811
    write_image(folder / "a.png", 960, 544)
    write(folder / "data.toml", config)
    (folder / huge).touch()
    os.truncate(folder / huge, size_bytes)
    result = served.run(*command, cwd=folder, preexec_fn=within_2_gb)
    (line,) = (line for line in (result.stdout + result.stderr).splitlines() if huge in line)
    assert (result.returncode, "MiB" in line or "1,048,576" in line, "Traceback" in result.stderr) == (1, True, False)


def test_two_hundred_folders_share_their_drives_threads(user, data):
    subsets = ""
    for number in range(200):
        write_image(data / f"{number}/a.png", 512, 512)
        subsets += f'[[datasets.subsets]]\nimage_dir = "{number}"\n'
    write(data / "data.toml", f"[[datasets]]\nresolution = 512\n{subsets}")
    assert user.json("buckets", "--dataset-config", "data.toml", cwd=data)["images"] == 200
    assert psutil.Process(user.card["pid"]).num_threads() < 50  # 32 of them read events.
