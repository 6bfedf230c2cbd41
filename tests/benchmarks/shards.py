"""How much a shard that is being read slows the indexing of images."""

import statistics
import tempfile
import time
from pathlib import Path

from dsindex.formats.shards.tfrecord import example
from dsindex.formats.shards.tfrecord import records as tfrecord
from support.daemon import Daemon
from support.files import image_bytes, write

from .common import scratch

IMAGES = 5000
ROUNDS = 9


def index_images(daemon, root, home):
    """Seconds from moving a folder of images into the root until all their sizes are known."""
    folder = Path(tempfile.mkdtemp(dir=home))
    for number in range(IMAGES):
        write(folder / f"{number}.png", image_bytes(20, 30))
    started = time.perf_counter()
    assert len(daemon.sizes(folder.rename(root / folder.name), sync="exact")) == IMAGES
    return time.perf_counter() - started


def measure(home):
    (root := home / "root").mkdir()
    # Tiny records keep the reader in Python, which is the worst case for its neighbours.
    records = tfrecord.frame(example.encode({"image": image_bytes(20, 30)})) * 10_000
    with (home / "shard").open("wb") as shard:
        shard.writelines([records] * 500)
    daemon = Daemon(home / "daemon", root).wait_ready()
    try:
        alone, beside = [], []
        for number in range(ROUNDS):
            alone.append(index_images(daemon, root, home))
            (folder := root / f"shards{number}").mkdir()
            (folder / "big.tfrecord").symlink_to(home / "shard")
            beside.append(index_images(daemon, root, home))
            assert daemon.root()["state"] == "indexing", "the shard was done too soon"
            (folder / "big.tfrecord").unlink()
            folder.rmdir()
            daemon.wait_ready()
    finally:
        daemon.stop()
    alone_s, beside_s = statistics.median(alone), statistics.median(beside)
    figures = f"{alone_s:.2f} s alone; {beside_s:.2f} s beside a shard; {beside_s / alone_s:.2f} times"
    print(f"     | {IMAGES:,} new images while a shard is read | {figures}", flush=True)


def shards():
    with scratch() as home:
        measure(home)
