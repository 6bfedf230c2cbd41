"""`held_files.py SEED`: open files, hold them while they change, and use them at random. Prints what each use gave.

The other process is started first and told what to do by a pipe, so that nothing warns the layer of its writes.
"""

import copy
import json
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import safetensors.numpy
from PIL import Image

OTHER = """
import contextlib, os, pathlib, sys
for line in sys.stdin:
    with contextlib.suppress(PermissionError):
        exec(line)
    print(flush=True)
"""
chance = random.Random(int(sys.argv[1]))
other = subprocess.Popen(
    [sys.executable, "-I", "-S", "-c", OTHER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
)
sys.setswitchinterval(1e-5)
OPENERS = {
    "png": Image.open,
    "txt": open,
    "npz": np.load,
    "safetensors": lambda path: safetensors.safe_open(path, "np"),
}
USES = {
    "png": [
        lambda image: image.size,
        lambda image: (image.size, image.convert("L").getpixel((0, 0))),
        lambda image: list(ThreadPoolExecutor(4).map(lambda _: image.mode, range(4))),
        lambda image: (image.thumbnail((9, 9)), image.size),
        lambda image: pickle.loads(pickle.dumps(image)).size,
        lambda image: copy.copy(image).size,
        hash,
    ],
    "txt": [lambda file: file.read(), lambda file: os.fstat(file.fileno()).st_size, pickle.dumps],
    "npz": [
        lambda cache: (list(cache), len(cache), "latents" in cache),
        lambda cache: cache["latents"].tolist(),
        lambda cache: (cache.files.reverse(), cache.files),
        hash,
    ],
    "safetensors": [lambda cache: cache.keys(), lambda cache: cache.get_tensor("a").tolist(), pickle.dumps],
}


def by_other(command):
    other.stdin.write(f"{command}\n".encode())
    other.stdout.readline()


def change(name, ending):
    """Gives whether the file that was opened may be gone without our having heard of it beforehand."""
    way = chance.choice(["none", "replace", "remove", "own way", "touch", "other replaces", "other removes"])
    if way == "replace":
        os.replace(f"new/{name}", name)
    elif way == "remove":
        os.remove(name)
    elif way == "own way" and ending == "safetensors":
        safetensors.numpy.save_file({"a": np.zeros(2, "f4"), "b": np.zeros(1, "f8")}, name)
    elif way == "own way" and ending == "txt":
        by_other(f"pathlib.Path({name!r}).write_text('rewritten')")
    elif way == "touch":
        by_other(f"os.utime({name!r})")
    elif way == "other replaces":
        by_other(f"os.utime('new/{name}', ns=(os.stat({name!r}).st_mtime_ns,) * 2); os.replace('new/{name}', {name!r})")
    elif way == "other removes":
        by_other(f"os.remove({name!r})")
    return way.startswith("other") or (way == "touch" and os.name == "nt")  # There it looks like a write.


for name in sorted(name for name in os.listdir() if "." in name):
    ending = name.rpartition(".")[2]
    held, may_be_gone = OPENERS[ending](name), False
    with suppress(PermissionError, safetensors.SafetensorError):  # Windows lets no open file be replaced.
        may_be_gone = change(name, ending)
    for use in chance.choices(USES[ending], k=3):
        try:
            answer = use(held)
        except (OSError, TypeError) as error:
            answer = "gone" if "after it was opened" in str(error) else type(error).__name__
        print(json.dumps([name, may_be_gone, answer]))
other.communicate()
