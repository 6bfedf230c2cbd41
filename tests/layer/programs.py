"""Run a few lines of Python that dsindex knows nothing about, with the layer and without."""

import json
import os
import re
import subprocess
import sys
import textwrap
from collections import Counter

import numpy as np
from safetensors.numpy import save_file

from support.files import write_image

# `opened` gets the name of each file that Python really opens in the working folder.
PRELUDE = """
import glob, io, json, os, pathlib, subprocess, sys
opened = []
def hear(event, args):
    if event == "open" and not isinstance(args[0], int) and not os.path.isabs(args[0]): opened.append(str(args[0]))
sys.addaudithook(hear)
def show(*values): print(json.dumps(values, default=repr), flush=True)
def attempt(call, *args, **options):
    try: return call(*args, **options)
    except Exception as error: return type(error).__name__, str(error)
"""
SUBJECTS = {
    "image size": "size", "cache header": "cache", "file look-up": "stat", "folder listing": "listing",
    "opened file": "other read",
}  # fmt: skip
ENDINGS = ("png", "jpg", "webp")


def fill(folder, count=3):
    for number in range(count):
        write_image(folder / f"{number}.{ENDINGS[number % 3]}", 30 + number, 20)
        (folder / f"{number}.txt").write_text(f"caption {number}")
        np.savez(folder / f"{number}.npz", latents=np.arange(number + 1), apply_mask=bool(number % 2))
        tensors = {"b": np.zeros(1, "f8"), "a": np.ones(2, "f4")}
        save_file(tensors, folder / f"{number}.safetensors", {"of": str(number)} if number else None)
    return folder


def command(source, url=None, options=(), python=sys.executable):
    launcher = (
        [sys.executable, "-m", "dsindex_client", "run", "--url", url, "--answer=always", *options, "--"] if url else []
    )
    return [*launcher, python, "-c", PRELUDE + textwrap.dedent(source)]


def run(source, cwd, *arguments, env=None, **options):
    """With a `url`, under `dsindex run`. The result has what was `shown`, and the closing line's counts."""
    environment = os.environ | (env or {})
    result = subprocess.run(command(source, *arguments, **options), cwd=cwd, env=environment, capture_output=True)
    result.stderr = result.stderr.decode(errors="replace")
    result.shown = [json.loads(line) for line in result.stdout.splitlines()]
    result.index, result.drive, result.ahead = (
        counts(result.stderr, lead) for lead in ("to the drive", "From the drive", "before it asked")
    )
    return result


def counts(text, lead):
    part = re.search(rf"{lead}: ([^.]*)", text)
    found = re.findall(r"(\d[\d,]*) ([a-z -]+?)s?(?:,|$)", part[1]) if part else []
    return Counter({SUBJECTS.get(subject, subject): int(number.replace(",", "")) for number, subject in found})


def same(source, cwd, url, **options):
    """Check that a program that writes nothing shows the same with the layer, and that --verify agrees."""
    python = {key: value for key, value in options.items() if key in ("python", "env")}
    stock, result = run(source, cwd, **python), run(source, cwd, url, **options)
    assert stock.returncode == 0 and stock.shown, stock.stderr
    assert result.returncode == 0, result.stderr
    assert result.shown == stock.shown, [
        each for each in zip(result.shown, stock.shown, strict=False) if each[0] != each[1]
    ]
    verified = run(source, cwd, url, ["--verify"], **python)
    assert (verified.shown, "Differences: none." in verified.stderr) == (stock.shown, True), verified.stderr
    return result
