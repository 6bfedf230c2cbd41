"""What shards cost in drive operations, and what they leave to images."""

import gzip
import random

import pytest

from dsindex.formats.shards.tfrecord import records as tfrecord
from shards.builders import chunk_set, records, write
from support.daemon import wait_for


def big_shard(megabytes):
    return b"".join(tfrecord.frame(random.Random(number).randbytes(1 << 20)) for number in range(megabytes))


@pytest.mark.parametrize("wrap", [bytes, lambda data: gzip.compress(data, 1)], ids=["plain", "gzip"])
def test_a_growing_shard_is_not_read_again_from_its_start(slow_drive, serve, wrap):
    drive, data = slow_drive(), wrap(big_shard(24))
    write(drive.backing, {"t0.tfrecord": data[:-1000]})
    with drive.counting() as whole:
        client = serve(drive.path).client
    with (drive.backing / "t0.tfrecord").open("ab") as file:
        file.write(data[-1000:])
    with drive.counting() as rest:
        (found,) = client.shards(drive.path, sync="exact")["sets"]
    assert (found["samples"], found["redo"]) == (24, [])
    assert rest["read"] <= 6 < 24 <= whole["read"]


def test_unchanged_shards_are_never_opened_again_even_after_a_restart(slow_drive, serve):
    drive = slow_drive()
    write(drive.backing, chunk_set([2, 3]) | {"t0.tfrecord": b"".join(records(2))})
    daemon = serve(drive.path)
    before = daemon.client.shards(drive.path)
    with drive.counting() as used:
        assert daemon.restart().client.shards(drive.path, sync="exact") == before
    assert used["open"] == 0
    write(drive.backing, {"t1.tfrecord": b"".join(records(2))})
    with drive.counting() as used:
        assert daemon.client.shards(drive.path, sync="exact")["sets"][0]["samples"] == 4
    assert used["open"] == 1


def test_shards_are_remembered_while_their_drive_is_away(slow_drive, serve):
    drive = slow_drive()
    write(drive.backing, {"t0.tfrecord": b"".join(records(2))})
    daemon = serve(drive.path, "--poll-interval", "0.1")
    before = daemon.client.shards(drive.path)["sets"]
    drive.unmount()
    wait_for(lambda: daemon.root()["state"] == "offline")
    answer = daemon.client.shards(drive.path)
    assert (answer["sets"], answer["offline"]) == (before, True)


def test_a_shard_that_cannot_be_opened_is_not_listed_to_redo(client, folder):
    (folder / "t0.tfrecord").symlink_to("nowhere")
    (found,) = client.shards(folder, sync="exact")["sets"]
    assert (found["shards"][0]["state"], found["redo"]) == ("unreadable", [])
