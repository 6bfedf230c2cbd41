"""What differs on Windows. This file needs only pytest: run it with `--noconftest`."""

import asyncio
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from dsindex.indexer.drive.disk import Disk
from dsindex.indexer.drive.mounts import Mounts
from dsindex_client import Client, Unauthorized
from support.daemon import clean_env, wait_for
from support.files import write, write_image, write_safetensors
from support.stepping import rigged
from support.user import User

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="for Windows; test_under_wine.py runs these elsewhere")
TRAIN = Path(__file__).parents[1] / "trainers/standin/train.py"
ECHO = "import json, sys; print(json.dumps([sys.executable, *sys.argv[1:]]))"
AS_TYPED = ["$OS ~y 50%%", "%OS%", "*.py", "a&b", "", "C:\\a b\\", "猫"]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    yield (someone := User(tmp_path_factory.mktemp("user") / "home"))
    someone.leave()


@pytest.fixture
def train(tmp_path):
    for stem in "Img0", "猫":
        write_image(tmp_path / f"Train/{stem}.jpg", 640, 480)
        write(tmp_path / f"Train/{stem}.txt", f"of {stem}")
    return tmp_path / "Train"


def client_of(user, folder):
    assert user.run("roots", "add", folder).returncode == 0
    return Client(user.card["url"], token=user.card["token"])


def test_run_starts_the_python_that_the_shell_would_with_arguments_as_typed(user, tmp_path):
    (tmp_path / "env").mkdir()
    shutil.copy(sys._base_executable, theirs := tmp_path / "env/python.exe")
    env = {"PATH": os.pathsep.join([str(theirs.parent), sys.base_prefix, os.environ["PATH"]])}
    result = user.run("run", "--", "python", "-c", ECHO, *AS_TYPED, env=env | {"PYTHONHOME": sys.base_prefix})
    assert json.loads(result.stdout) == [str(theirs), *AS_TYPED], result.stderr


def test_run_starts_a_batch_file_and_gives_its_exit_code(user, tmp_path):
    write(tmp_path / "echo.py", ECHO)
    write(tmp_path / "train.bat", f'@"{sys.executable}" echo.py %*\r\n@exit /b 3\r\n')
    typed = ["two words", "a&b", "*.py", "--rate=1e-4"]
    result = user.run("run", "train", *typed, cwd=tmp_path)
    assert (result.returncode, json.loads(result.stdout)[1:]) == (3, typed), result.stderr
    assert user.run("run", "--", "no-such-program").returncode == 127


def test_a_known_trainer_and_any_other_program_are_answered(user, train):
    write_safetensors(train / "猫_0640x0480_qi.safetensors")
    write_safetensors(train / "猫_qi_te.safetensors")
    command = sys.executable, TRAIN, "musubi", train
    stock = json.loads(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout)
    result = user.run("run", "--strict", "--root", train, "--", *command)
    assert json.loads(result.stdout) == stock | {"read": [], "syncs": ["exact"]}, result.stderr
    program = "import PIL.Image; print(PIL.Image.open('Img0.jpg').size)"
    other = user.run("run", "--root", train, "--", sys.executable, "-c", program, cwd=train)
    assert (other.stdout, "1 image size" in other.stderr) == ("(640, 480)\n", True), other.stderr


@pytest.mark.parametrize(
    "change",
    [
        "(file := open('Img0.txt', 'w')).write('new'); file.flush()",
        "open('new', 'w').write('new'); os.replace('new', 'IMG0.TXT')",
        "subprocess.run([sys.executable, '-I', '-c', 'open(`Img0.txt`, `w`).write(`new`)'])",
        "os.system('echo new> Img0.txt')",
        "child.stdin.write(b'\\n'); child.stdin.flush()\nwhile open('Img0.txt').read() != 'new': time.sleep(0.001)",
    ],
    ids=["still open", "another case", "a child", "the shell", "a child that goes on"],
)
def test_a_programs_own_writes_and_its_childrens_are_seen(user, train, change):
    program = f"""
import os, subprocess, sys, time
from dsindex_client.hooks import snapshot
snapshot.LIFE_S = 3600
writer = "input(); open('Img0.txt', 'w').write('new'); input()"
child = subprocess.Popen([sys.executable, "-I", "-S", "-c", writer], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
print(open("Img0.txt").read(), os.path.getsize("Img0.txt"), os.path.isfile("Img0.txt"))
{change.replace("`", '"')}
print(open("Img0.txt").read().strip())
child.kill()
"""
    result = user.run("run", "--root", train, "--", sys.executable, write(train.parent / "p.py", program), cwd=train)
    assert (result.stdout, "2 file look-ups" in result.stderr) == ("of Img0 7 True\nnew\n", True), result.stderr


def test_every_command_works_into_a_pipe(user, train, tmp_path):
    write_image(train / "犬.png", 64, 64)
    for said, *command in (
        ("█", "buckets", train),
        ("犬.png", "check", train, "--deep"),
        ("640x480\t猫.jpg", "sizes", "猫.jpg"),
        ("*.jpg: not in the index", "sizes", "*.jpg"),
        ("3 images in 1 class", "classes", tmp_path),
        ("of 猫", "export", "csv", train, "--out", "-"),
        ("Packed 3 images", "pack", "webdataset", train, "--out", tmp_path / "shards"),
        ("3 samples", "shards", tmp_path),
        ("is ready", "status", "--wait"),
        ("http://dsindex:", "dashboard"),
        ("No longer serving", "roots", "remove", tmp_path),
        ("Forgot 3 images", "forget", tmp_path),
        ("Stopped", "stop"),
    ):
        result = user.run(*command, cwd=train)
        assert said in result.stdout + result.stderr, (command, result.stdout, result.stderr)


def test_names_are_found_in_any_case_and_count_as_they_do_for_the_trainers(user, train):
    write_image(train / "a.Jpg", 640, 480)
    write(train / "a.TXT", "mixed")
    client, lower = client_of(user, train.parent), Path(str(train).lower())
    assert client.sizes([lower / "img0.jpg"], sync="exact") == [(640, 480)]
    assert client.buckets(lower)["images"] == 3
    assert client.problems(train)["problems"] == []
    config = f"[[datasets]]\nimage_directory = '{lower}'\ncaption_extension = '.txt'"
    assert user.json("buckets", "--dataset-config", write(train.parent / "set.toml", config))["steps_per_epoch"] == 3


def test_the_daemon_of_the_stores_python_is_found_in_its_private_copy_of_the_state_folder(tmp_path, train):
    package = tmp_path / "home/Packages/PythonSoftwareFoundation.Python.3.12_qbz5n2kfra8p0/LocalCache"
    trainer = User(tmp_path / "home")
    package.mkdir(parents=True)
    store = User(package / "Local")
    try:
        store.run("roots", "add", train)
        assert [root["path"] for root in trainer.json("status")["roots"]] == [str(train)]
    finally:
        store.leave()


def test_each_edit_is_seen_though_the_clock_is_coarse(user, train):
    client = client_of(user, train)
    for number in range(50):
        write(train / "猫.txt", caption := b"%02d" % number)
        assert caption in [entry.caption for entry in client.entries(train, sync="exact")]


def test_clients_that_abort_while_connecting_leave_the_daemon_listening(user, train):
    client = client_of(user, train)
    for _ in range(200):
        with socket.create_connection(("127.0.0.1", urlsplit(user.card["url"]).port)) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("hh", 1, 0))
    assert client.buckets(train)["images"] == 2


def test_a_dead_daemon_is_replaced(user, train):
    client_of(user, train)
    (process := psutil.Process(user.card["pid"])).kill()
    wait_for(lambda: not process.is_running())
    assert user.json("buckets", train)["images"] == 2


def test_a_file_can_be_deleted_while_the_daemon_reads_it(train):
    with open(Disk().open(str(train / "Img0.txt"), follow=False), "rb") as file:
        (train / "Img0.txt").unlink()
        assert file.read() == b"of Img0"
    assert "Img0.txt" not in os.listdir(train)


def test_only_a_drive_in_use_is_asked_for_its_volume(train, monkeypatch):
    asked = []
    monkeypatch.setattr("dsindex.indexer.drive.windows.volume_type", lambda letter: asked.append(letter) or "ntfs")
    mounts = Mounts()
    for _ in range(3):
        mounts.refresh()
        assert mounts.of(str(train)).fstype == "ntfs"
    assert asked == [train.anchor]


def test_a_junction_to_a_folder_above_is_not_entered(user, train):
    subprocess.run(["cmd", "/c", "mklink", "/J", train / "loop", train], capture_output=True)
    if not getattr(os.path.lexists(train / "loop") and os.lstat(train / "loop"), "st_reparse_tag", 0):
        pytest.skip("Wine 8 has no junctions")
    assert user.json("buckets", train)["images"] == 2


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_folder_that_the_observer_cannot_open_is_polled(train, tmp_path, monkeypatch):
    monkeypatch.setattr("watchdog.observers.winapi.CreateFileW", refuse)

    async def index():
        async with rigged(tmp_path) as rig:
            await rig.serve(train)
            assert len(await rig.sizes(train, "exact")) == 2
            assert "is polled, not watched" in str(rig.indexer.status().warnings)

    asyncio.run(index())


def refuse(*_):
    raise PermissionError(13, "Access is denied")


def test_clean_can_be_undone_and_overwrites_nothing(user, train):
    orphans = [write(train / f"{stem}_0640x0480_flux.npz", "latents") for stem in ("gone", "去")]
    assert user.json("clean", train, "--yes")["removed"] == list(map(str, orphans))
    write(orphans[0], "made anew")
    assert user.run("undo").returncode == 1
    assert (orphans[0].read_text(), orphans[1].exists()) == ("made anew", True)
    assert user.run("trash", "empty", "--yes").stdout.startswith("Deleted 1 file")
    assert not list(train.glob(".*"))


def test_a_caption_pairs_with_its_image_in_any_letter_case(user, train):
    (train / "Img0.txt").rename(train / "IMG0.txt")
    assert user.json("check", train)["counts"] == {}
    assert user.run("find", train, "--tag", "of Img0").stdout == f"{train / 'Img0.jpg'}\n"


def test_serve_makes_a_token_that_its_users_commands_find(train, tmp_path):
    someone = User(tmp_path / "home")
    command = someone.command("serve", train, "--port", 0, "--db", tmp_path / "index.db")
    with subprocess.Popen(
        command, env=clean_env(**someone.env), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as serve:
        try:
            url = serve.stderr.readline().split()[-1].decode()
            assert (
                someone.json("buckets", train)["images"] == someone.json("buckets", train, "--url", url)["images"] > 0
            )
            with pytest.raises(Unauthorized):
                Client(url).status()
        finally:
            serve.kill()
    assert not someone.state.exists()
