"""`dsindex attach`, a GUI's children, and the check beside a trainer. This file also runs on Windows."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import dsindex_client
from configs.datasets import ai_toolkit, captioned, diffusion_pipe, onetrainer
from dsindex.trainers.commands import files_in, folders_in
from dsindex_client import boot
from support.daemon import clean_env
from support.files import write
from support.user import User

TRAIN = "import glob, sys; print([open(name).read() for name in glob.glob('cats/*.txt')])"
CAPTIONS, SAVED = "['a cat', 'a cat']\n", "Saved train.py 2 trips to the drive: 2 captions."
SD = '[[datasets]]\nresolution = 256\n[[datasets.subsets]]\nimage_dir = "cats"\n'
COMMANDS = [
    "train.py --dataset_config=sd.toml",
    "train.py --config_file main-sd",
    "train.py --train_data_dir cats",
    "train.py job.yaml",
    "train.py --config-path config.json",
    "train.py --deepspeed --config main.toml",
]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    (someone := User(tmp_path_factory.mktemp("user") / "home")).env["DSINDEX_ANSWER"] = "always"
    yield someone
    someone.leave()


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    captioned((work := tmp_path / "work") / "cats", "a.png", "b.png")
    ai_toolkit(work), onetrainer(work), diffusion_pipe(work)
    write(work / "sd.toml", SD + 'caption_extension = ".txt"')
    write(work / "main-sd.toml", 'dataset_config = "sd.toml"')
    write(work / "train.py", TRAIN)
    monkeypatch.chdir(work)
    return work


@pytest.fixture
def venv(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", top := tmp_path / "my énv"], check=True)
    return top


@pytest.fixture
def python(user, venv):
    """Runs the attached environment's, with nothing of ours in its variables."""
    assert user.run("attach", venv).returncode == 0
    program = venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8", "timeout": 200}
    return lambda *words, **env: subprocess.run([program, *words], env=clean_env(**user.env | env), **options)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_that_names_a_config_is_answered(python, command):
    result = python("-I", *command.split(), DSINDEX_HOOKS_OFF="check")
    assert (result.stdout, SAVED in result.stderr) == (CAPTIONS, True), result.stderr


@pytest.mark.parametrize("words", ["simpletuner train", "python simpletuner/train.py", "python run.py job"])
def test_a_trainer_with_no_path_in_its_command_is_noticed(work, words):
    (work / "toolkit").mkdir()
    assert boot.signs_in(words.split())


def test_other_programs_are_left_alone_and_can_import_the_client(python, work):
    write(work / "other.json", '{"dataset": "of something else"}')
    look = "import os, sys; print(sorted(name for name in sys.modules if 'dsindex' in name), type(os.stat).__name__)"
    assert python("-c", look, "cats/a.png", "missing.toml").stdout == "[] builtin_function_or_method\n"
    result = python("-c", look, "other.json")
    assert (result.stdout.split()[-1], result.stderr) == ("builtin_function_or_method", "")
    assert python("-c", "import dsindex_client as c; print(c.__file__)").stdout == f"{dsindex_client.__file__}\n"


def test_detach_leaves_no_trace(user, venv):
    before = sorted(venv.rglob("*"))
    python = venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    for _ in range(2):
        assert user.run("attach", python).returncode == 0
    assert user.run("attach").stdout.splitlines().count(str(venv)) == 1
    assert user.run("detach", venv).stdout.startswith("Detached")
    assert (sorted(venv.rglob("*")), str(venv) in user.run("attach").stdout) == (before, False)
    assert "was not attached" in user.run("detach", venv).stdout
    assert "holds no Python" in user.run("attach", "cats").stderr


@pytest.mark.parametrize("fate", ["removed", "client broken", "Python gone", "moved to another Python"])
def test_whatever_becomes_of_dsindex_the_trainer_runs(user, venv, python, tmp_path, fate):
    copy = tmp_path / "ours/python3.11/site-packages/dsindex_client"
    shutil.copytree(Path(dsindex_client.__file__).parent, copy)
    ours = "nowhere" if fate == "Python gone" else sys.executable
    attach = f"import sys; from dsindex.own.attaching import attach; sys.executable = {ours!r}; attach({str(venv)!r})"
    subprocess.run([sys.executable, "-c", attach], env=clean_env(**user.env, PYTHONPATH=str(copy.parent)), check=True)
    if fate == "removed":
        shutil.rmtree(copy)
    elif fate == "client broken":
        write(copy / "hooks/run.py", "(")
    elif fate == "moved to another Python":
        copy.parents[1].rename(tmp_path / "ours/python3.12")
    result = python("train.py", "job.yaml", DSINDEX_HOOKS_OFF="check")
    assert result.stdout == CAPTIONS
    assert SAVED in result.stderr if fate.startswith("moved") else result.stderr == ""


def test_each_trainer_that_a_gui_starts_under_run_is_served_and_has_its_line(user, work):
    start = "subprocess.run([sys.executable, 'train.py', '--config_file', 'main-sd.toml'])"
    write(work / "gui.py", f"import subprocess, sys; {start}; {start}")
    result = user.run("run", "--", sys.executable, "gui.py")
    assert (result.stdout, result.stderr.count(SAVED)) == (2 * CAPTIONS, 2), result.stderr


def test_a_window_that_trains_in_a_thread_is_served_each_time(python, work):
    trainer = f"class GenericTrainer:\n def start(self): pass\n def end(self): pass\n def train(self): {TRAIN}"
    write(work / "modules/trainer/GenericTrainer.py", trainer)
    window = """
import json, os, threading, types
from modules.trainer.GenericTrainer import GenericTrainer
os.path.exists("icon.png")
for _ in range(2):
    trainer = GenericTrainer()
    trainer.config = types.SimpleNamespace(to_dict=lambda: json.load(open("config.json")))
    (thread := threading.Thread(target=lambda: (trainer.start(), trainer.train(), trainer.end()))).start()
    thread.join()
"""
    result = python(write(work / "train_ui.py", window).name)
    assert (result.stdout, result.stderr.count("Saved OneTrainer 2 trips")) == (2 * CAPTIONS, 2), result.stderr
    assert "warning" not in result.stderr


def test_an_error_in_the_dataset_is_named_before_the_crash_and_stops_only_a_strict_run(user, python, work):
    (work / "cats/b.txt").write_bytes(b"caf\xe9")
    write(work / "train.py", "open('cats/b.txt', encoding='utf-8').read()")
    errors = python("train.py", "--dataset_config", "sd.toml").stderr
    assert 0 <= errors.find(f"dsindex: error: {work / 'cats/b.txt'}") < errors.find("Traceback"), errors
    write(work / "train.py", "import threading; threading.Event().wait()")
    strict = user.run("run", "--strict", "--", sys.executable, "train.py", "--config_file", "main-sd.toml")
    assert strict.returncode == 1 and "main-sd.toml has 1 error that would stop" in strict.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs a drive that is sure to be fast")
def test_on_a_fast_disk_no_call_is_replaced_and_the_config_is_still_checked(user, python, work):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        captioned(Path(in_memory), "a.png")
        write(work / "sd.toml", SD.replace("cats", in_memory) + 'caption_extension = ".txt"')
        write(work / "train.py", f"import os; print(type(os.stat).__name__); open('{in_memory}/a.txt').read()")
        command, auto = ("train.py", "--dataset_config", "sd.toml"), {"DSINDEX_ANSWER": "auto"}
        for result in python(*command, **auto), user.run("run", "--", sys.executable, *command, env=auto):
            assert result.stdout == "builtin_function_or_method\n"
            assert result.stderr.endswith("Left train.py to read its dataset itself, since it is on a fast disk.\n")
        Path(in_memory, "a.txt").write_bytes(b"caf\xe9")
        errors = python(*command, **auto).stderr
        assert 0 <= errors.find(f"dsindex: error: {in_memory}/a.txt") < errors.find("Traceback"), errors
        user.run("roots", "remove", in_memory)


def test_the_flags_of_a_command_count_in_its_check(user, work):
    write(work / "sd.toml", SD.replace("resolution = 256", ""))
    command = "run", "--strict", "--", sys.executable, "train.py", "--dataset_config", "sd.toml", "--enable_bucket"
    assert user.run(*command, "--resolution", "256,256", "--max_train_steps", "9").returncode == 0
    assert "resolution" in user.run(*command).stderr


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("accelerate launch --num_processes 2 train.py --config_file main-sd", ["main-sd.toml"]),
        ("python wan_cache_latents.py --dataset_config sd.toml", None),
        ("python train_text_to_image.py --train_data_dir cats", None),
        ("python run.py job.yaml", ["job.yaml"]),
        ("python train.py --config-path config.json", ["config.json"]),
        ("python train.py --config-path config.json --config-value batch_size=9", None),
        ("deepspeed train.py --config main.toml", ["main.toml"]),
    ],
)
def test_a_command_is_checked_by_its_files_only_where_they_say_it_all(tmp_path, command, files):
    assert folders_in(command.split()) == ["cats"]
    assert files_in(command.split(), str(tmp_path / "scratch")) == ([files] if files else [])


@pytest.mark.skipif(os.name != "nt", reason="for Windows' embedded Python")
def test_an_embedded_python_is_attached_and_gets_its_own_file_back(user, tmp_path):
    (top := tmp_path / "python_embeded").mkdir()
    for file in (
        file for name in ("*.dll", "Library/bin/ffi*.dll", "python.exe") for file in Path(sys.base_prefix).glob(name)
    ):
        shutil.copy(file, top)
    paths = f"{sys.base_prefix}/Lib\r\n{sys.base_prefix}/DLLs\r\n.\r\n\r\n#import site\r\n".encode()
    (listed := top / f"python3{sys.version_info.minor}._pth").write_bytes(paths)
    before = sorted(top.rglob("*"))
    assert user.run("attach", top).returncode == 0
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "env": clean_env(**user.env)}
    assert SAVED in subprocess.run([top / "python.exe", "train.py", "job.yaml"], **options).stderr
    assert user.run("detach", top).returncode == 0
    assert (sorted(top.rglob("*")), listed.read_bytes()) == (before, paths)
