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

import numpy as np
import safetensors.numpy
from PIL import Image

chance = random.Random(int(sys.argv[1]))
other = subprocess.Popen(["sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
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
    other.stdin.write(f"{command}; echo\n".encode())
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
        by_other(f"printf rewritten > {name}")
    elif way == "touch":
        by_other(f"touch {name}")
    elif way.startswith("other"):
        by_other(f"touch -r {name} new/{name}; mv new/{name} {name}" if way == "other replaces" else f"rm {name}")
    return way.startswith("other")


for name in sorted(name for name in os.listdir() if "." in name):
    ending = name.rpartition(".")[2]
    held, may_be_gone = OPENERS[ending](name), change(name, ending)
    for use in chance.choices(USES[ending], k=3):
        try:
            answer = use(held)
        except (OSError, TypeError) as error:
            answer = "gone" if "after it was opened" in str(error) else type(error).__name__
        print(json.dumps([name, may_be_gone, answer]))
other.communicate()
