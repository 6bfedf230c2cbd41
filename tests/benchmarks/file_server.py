"""The daemon on the file server, and the trainer on NFS or SMB with `--map`. The guest is that of `shares`."""

import re
import sys
from collections import Counter
from pathlib import Path
from statistics import median

from trainers import real

from .common import Skipped, report, scratch, serving
from .shares import EXPORT, IMAGES, MOUNTS, ROUNDS, add_delay, from_cold, hooked, run_in_guest

TRAINERS = "sd_scripts", "musubi"


def nfs_requests():
    """So far, as the kernel's client counts them."""
    mounts = Path("/proc/self/mountstats").read_text().split("device ")
    ours = next(text for text in mounts if f" on {MOUNTS['NFS']} " in text).partition("per-op")[2]
    counts = {name: int(count) for name, count in re.findall(r"(\w+): (\d+)", ours)}
    return Counter(all=sum(counts.values()), listing=counts["READDIR"])


def smb_requests():
    text = Path("/proc/fs/cifs/Stats").read_text()
    total, listing = (sum(map(int, re.findall(rf"{name}: (\d+)", text))) for name in ("SMBs", "QueryDirectories"))
    return Counter(all=total, listing=listing)


REQUESTS = {"NFS": nfs_requests, "SMB": smb_requests}


def counted(launch, share):
    def count(folder):
        before = REQUESTS[share]()
        seconds, dataset = launch(folder)
        used = REQUESTS[share]() - before
        return seconds, used["all"] - used["listing"], used["listing"], dataset

    return count


def in_the_guest(name):
    folders = {share: mount / share / "images" for share, mount in MOUNTS.items()}
    maps = [f"--map={mount}={EXPORT}" for mount in MOUNTS.values()]
    with scratch() as home, hooked(name, home) as stock:
        for share, folder in folders.items():
            real.plain_images(EXPORT / share / "images", IMAGES)
            stock(folder)  # The first launch makes the caches.
        add_delay()
        with serving(EXPORT) as daemon, hooked(name, home, "--url", daemon.wait_ready(600).url, *maps) as layered:
            for share, folder in folders.items():
                stock_s, stock_requests, _, expected = from_cold(counted(stock, share), folder)
                *figures, datasets = zip(
                    *(from_cold(counted(layered, share), folder) for _ in range(ROUNDS)), strict=True
                )
                assert all(dataset == expected for dataset in datasets), "the dataset is not the stock one"
                seconds, requests, listing = map(median, figures)
                figures = f"{requests} requests and {listing} for listings, {seconds:.2f} s; "
                figures += f"stock {stock_requests:,} requests, {stock_s:.1f} s; {stock_s / seconds:.1f} times"
                report(f"{name} set-up on {share}, daemon on the file server", figures, "40 requests", requests <= 40)


def file_server():
    for name in TRAINERS:
        if reason := real.missing(name):
            raise Skipped(reason)
    run_in_guest(__name__, TRAINERS)


if __name__ == "__main__":
    in_the_guest(sys.argv[1])
