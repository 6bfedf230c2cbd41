"""What the layer costs a program: memory for a million files, and time for paths that it doesn't serve."""

import subprocess
import sys

from support.daemon import DSINDEX
from support.files import image_bytes

from .common import kept, report, scratch, serving, until_ready

PEAK = "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024)"
WALK = f"""
import os, sys
def walk(top):
    for entry in os.scandir(top):
        if entry.is_dir(): walk(entry.path)
        elif entry.name.endswith(".txt"): open(entry.path).read()
        else: entry.stat()
walk(sys.argv[1])
{PEAK}
"""
CALLS = """
import os, pathlib, sys, timeit
os.chdir(sys.argv[1])
for name in "a.png", "a.txt", "a.py": open(name, "w").close()
png, txt, py = (os.path.abspath(name) for name in ("a.png", "a.txt", "a.py"))
path = pathlib.Path(png)
for call in sys.argv[2:]:
    print(min(timeit.repeat(call, number=5000, repeat=20, globals=globals())) / 5000 * 1e6)
"""
OUTSIDE = [
    "os.stat(py)",
    "os.stat(png)",
    "os.stat('a.png')",
    "os.path.exists(png)",
    "os.path.exists('a.png')",
    "path.is_file()",
    "open(txt).close()",
    "open(txt, 'a').close()",
    "os.listdir(sys.argv[1])",
]


def stock_and_layered(daemon, source, *arguments, options=()):
    program = [sys.executable, "-c", source, *arguments]
    commands = program, [*DSINDEX, "run", "--url", daemon.url, *options, "--", *program]
    return [list(map(float, subprocess.check_output(command).split())) for command in commands]


def layer_memory():
    for folders in 1, 1000:

        def make(top, folders=folders):
            image = image_bytes(40, 30, "PNG")
            for number in range(500_000):
                (folder := top / f"{number % folders}").mkdir(exist_ok=True)
                (folder / f"{number:032x}.png").write_bytes(image)
                (folder / f"{number:032x}.txt").write_text(f"tag {number}, " * 25)

        with serving(top := kept(f"captioned-in-{folders}", make)) as daemon:
            until_ready(daemon)
            (stock_mb,), (layered_mb,) = stock_and_layered(daemon, WALK, top, options=["--strict"])
        figures = f"{layered_mb - stock_mb:.0f} MB more than stock's {stock_mb:.0f} MB"
        report(f"a million files answered, in {folders:,} folder(s)", figures, "150 MB", layered_mb - stock_mb <= 150)


def layer_calls():
    with scratch() as root, scratch() as outside, serving(root) as daemon:
        for call, stock, layered in zip(OUTSIDE, *stock_and_layered(daemon, CALLS, outside, *OUTSIDE), strict=True):
            figures = f"{layered - stock:.1f} µs more than stock's {stock:.1f} µs"
            report(f"{call} outside the roots", figures, "3 µs", layered - stock <= 3)
