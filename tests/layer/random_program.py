"""`random_program.py SEED STEPS`: write in the working folder at random, and after each write read at random.

Each read goes through the layer, and then past it. Prints those that differ. Standard library only.
"""

import _io
import ctypes
import mmap
import os
import pathlib
import posix
import random
import shutil
import subprocess
import sys
import threading
from contextlib import suppress

chance = random.Random(int(sys.argv[1]))
FOLDERS = ["a", "a/deep", "b", "link", "b/../a"]
NAMES = [f"{number}.txt" for number in range(12)]
# It is running before the first question, and nothing that it does passes through this process.
rank = subprocess.Popen(["sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)


def path():
    return f"{chance.choice(FOLDERS)}/{chance.choice(NAMES)}"


def text():
    return f"text{chance.randrange(10 ** chance.randrange(1, 4))}"


def by_rank(command):
    rank.stdin.write(f"{command}; echo\n".encode())
    rank.stdout.readline()


def by_fork(name, content):
    if not (pid := os.fork()):
        with suppress(OSError):
            pathlib.Path(name).write_text(content)
        os._exit(0)
    os.waitpid(pid, 0)


def by_thread(name):
    thread = threading.Thread(target=attempt, args=(os.truncate, name, 2))
    thread.start()
    thread.join()


def by_map(name):
    with open(name, "r+b") as file:
        maps.append(mmap.mmap(file.fileno(), 0))
    maps[-1][0] = chance.randrange(65, 91)


def by_second_name(name):
    os.link(name, second := f"second{chance.random()}")
    pathlib.Path(second).write_text(text())


maps = []
WRITES = {
    lambda: pathlib.Path(path()).write_text(text()): 6,
    lambda: os.remove(path()): 2,
    lambda: os.replace(path(), path()): 2,
    lambda: os.utime(path(), (1, chance.randrange(10**9))): 2,
    lambda: os.chmod(path(), chance.choice([0o600, 0o644])): 2,
    lambda: shutil.copy(path(), path()): 2,
    lambda: os.symlink(chance.choice(NAMES), path()): 2,
    lambda: ctypes.CDLL(None).unlink(path().encode()): 2,
    lambda: subprocess.run(f"echo {text()} >> {path()}", shell=True, stderr=subprocess.DEVNULL): 2,
    lambda: by_rank(f"echo {text()} > {path()}"): 6,
    lambda: by_rank(f"mv {path()} {path()}"): 2,
    lambda: by_rank("mv a c; mv b a; mv c b"): 1,
    lambda: by_rank(f"ln -sfn {chance.choice('ab')} link"): 1,
    lambda: by_rank("rm -r a/deep; cp -r b/deep a/deep || mkdir a/deep"): 1,
    lambda: by_fork(path(), text()): 2,
    lambda: by_thread(path()): 2,
    lambda: by_map(path()): 1,
    lambda: by_second_name(path()): 1,
}


def attempt(call, *arguments):
    try:
        answer = call(*arguments)
    except (OSError, ValueError) as error:
        return type(error).__name__
    if isinstance(answer, os.stat_result):
        return *answer[:7], answer.st_mtime, answer.st_mtime_ns, answer.st_ctime_ns
    return answer


def read(open, name):
    with open(name) as file:
        return file.read()


def sizes(scandir, name):
    with scandir(os.path.dirname(name)) as entries:
        return [(entry.path, entry.stat(follow_symlinks=False).st_size) for entry in entries]


READS = [
    (os.stat, posix.stat),
    (os.lstat, posix.lstat),
    (os.path.exists, lambda name: posix.access(name, os.F_OK)),
    (lambda name: read(open, name), lambda name: read(_io.open, name)),
    (lambda name: sizes(os.scandir, name), lambda name: sizes(posix.scandir, name)),
]

for step in range(int(sys.argv[2])):
    attempt(*chance.choices(list(WRITES), list(WRITES.values())))
    for _ in range(30):
        name, calls = path(), chance.choice(READS)
        layered, real = (attempt(call, name) for call in calls)
        if layered != real:
            print(step, name, layered, real)
rank.communicate()
