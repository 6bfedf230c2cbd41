"""The docs' commands run, and print what the docs show. Each page begins in a new copy of the example's folder."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from configs.datasets import age, ai_toolkit, captioned, diffusion_pipe, onetrainer
from support.daemon import clean_env, dsindex
from support.files import write, write_image, write_npz
from verdicts.simpletuner_cases import REQUIRED

TOP = Path(__file__).parents[1]
PAGES = {path.stem: path.read_text(encoding="utf-8") for path in (TOP / "README.md", *(TOP / "docs").glob("*.md"))}
SIZES = [(1024, 1024), (1200, 1600), (1500, 1000), (1920, 1080)]
TRAINERS = "accelerate", "deepspeed", "simpletuner", "python"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def examples(page):
    """Each command, with its output where that is shown. Those about another host's mount can't be run here."""
    shown = (each.split("\n", 1) for block in blocks(page, "console") for each in re.split(r"(?m)^\$ ", block)[1:])
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    lines += re.findall(r"(?<=\| )`(dsindex [^`]+ [^`]+)`(?= \|)", PAGES[page])
    return [*shown, *((line, None) for line in lines if line.startswith("dsindex ") and "/mnt/" not in line)]


def comparable(output):
    """A picture's length depends on the version of zlib."""
    return [re.sub(r"[\d.]+ kB", "kB", line.rstrip()) for line in output.splitlines()]


@pytest.fixture
def lora(tmp_path):
    """With a file of each trainer, and programs that stand for the trainers."""
    top, mountains = tmp_path / "lora", tmp_path / "lora/mountains"
    for number in range(20):
        write_image(mountains / f"{number:04}.png", *SIZES[number % 4])
        write(mountains / f"{number:04}.txt", "a mountain" + ", blurry" * (number == 7))
        write_npz(mountains / f"{number:04}_flux_te.npz")
    age(mountains)
    for name in "pets/cat/a.png", "pets/dog/b.png":
        write_image(top / name, 64, 64)
    captioned(top / "cats", "a.png")
    diffusion_pipe(top)
    (top / "data.toml").rename(top / "dataset.toml")
    write(top / "main.toml", (top / "main.toml").read_text().replace("data.toml", "dataset.toml"))
    write(top / "data.toml", blocks("getting-started", "toml")[0])
    write(top / "musubi.toml", '[[datasets]]\nresolution = 256\nimage_directory = "cats"\ncaption_extension = ".txt"')
    saved = {"dataset_config": "data.toml", "LoRA_type": "Standard", "train_data_dir": "", "train_batch_size": 1}
    write(top / "saved.json", json.dumps(saved))
    ai_toolkit(top), ai_toolkit(top, name="job.json"), onetrainer(top)
    write(top / "output/my_lora/.job_config.json", (top / "job.json").read_text())
    images = {"id": "cats", "type": "local", "instance_data_dir": str(top / "cats"), "cache_dir_vae": "vae"}
    texts = {"id": "texts", "type": "local", "dataset_type": "text_embeds", "default": True, "cache_dir": "texts"}
    write(top / REQUIRED["data_backend_config"], json.dumps([images, texts]))
    write(top / "config/config.json", json.dumps(REQUIRED | {"model_family": "flux", "train_batch_size": 1}))
    for name in TRAINERS:
        write(top / "bin" / name, "#!/bin/sh\n").chmod(0o755)
    return top


@pytest.mark.parametrize("page", sorted(page for page in PAGES if examples(page)))
def test_its_commands_work_as_shown(user, lora, page):
    path = os.pathsep.join([str(lora / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]])
    if page == "getting-started":
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", lora / "venv"], check=True)
        write(lora / "mountains/0003.txt", "a hill")
        os.utime(write(lora / "mountains/0011.txt", b"caf\xe9"), (0, 0))
    for command, shown in examples(page):
        if " | " in command or command.startswith("dsindex run"):
            env = clean_env(**user.env, PATH=path)
            result = subprocess.run(command, shell=True, cwd=lora, env=env, capture_output=True, text=True)
        else:
            result = dsindex(*shlex.split(command, comments=True)[1:], env=user.env, cwd=lora)
        assert shown is None or comparable(result.stdout.replace(str(lora), "/data/lora")) == comparable(shown), command
        assert result.returncode == ("1 error" in (shown or "")), (command, result.stdout, result.stderr)
        if command.startswith("dsindex clean") and shown:
            write(lora / "mountains/0011.txt", "a mountain")


def test_the_training_loop_runs(serve, data, tmp_path):
    pytest.importorskip("torch")
    captioned(data, "a.png", "b.png")
    command = [sys.executable, write(tmp_path / "loop.py", blocks("client", "python")[1]), data]
    printed = subprocess.check_output(command, env=clean_env(DSINDEX_URL=serve(data).url), text=True)
    assert printed == "0 4 512 512 3 4\n1 4 512 512 3 4\n"
