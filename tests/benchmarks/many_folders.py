"""What a dataset file with many folders costs."""

import resource
import statistics

import psutil

from support.daemon import wait_for
from support.files import write, write_image
from support.user import User

from .common import report, scratch

_PARTS = "the first command", "the daemon until then", "a later command", "the daemon's next start"


def _spent_s(process):
    return sum(process.cpu_times()[:2])


def _costs(home, folders):
    """Seconds of processor time for each of _PARTS, and the daemon's threads."""
    subsets = ""
    for number in range(folders):
        for stem in "ab":
            write(write_image(home / f"set/{number}/{stem}.png", 512, 512).with_suffix(".txt"), "a cat")
        subsets += f'[[datasets.subsets]]\nimage_dir = "set/{number}"\ncaption_extension = ".txt"\n'
    write(home / "data.toml", f"[[datasets]]\nresolution = 512\n{subsets}")
    user = User(home / "user")

    def check_s():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        assert user.json("check", "--dataset-config", "data.toml", cwd=home)["problems"] == []
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    try:
        first_s, daemon = check_s(), psutil.Process(user.card["pid"])
        costs, threads = [first_s, _spent_s(daemon), check_s()], daemon.num_threads()
        user.run("stop")
        wait_for(lambda: {root["state"] for root in user.json("roots")["roots"]} == {"ready"})
        return *costs, _spent_s(psutil.Process(user.card["pid"])), threads
    finally:
        user.leave()


def many_folders():
    runs = {50: [], 500: []}
    for _ in range(3):
        for folders, costs in runs.items():
            with scratch() as home:
                costs.append(_costs(home, folders))
    few, many = ([statistics.median(column) for column in zip(*costs, strict=True)] for costs in runs.values())
    for part, few_s, many_s in zip(_PARTS, few, many, strict=False):
        figures = f"{many_s:.2f} s against {few_s:.2f} s, {many_s / few_s:.1f} times"
        report(f"500 folders against 50: {part}", figures, "10 times", many_s <= 10 * few_s)
    report("500 folders against 50: threads", f"{many[-1]} against {few[-1]}", "no more", many[-1] <= few[-1] + 2)
