import io
import json
import os
import signal
import struct
import subprocess
import sys

import pytest
from filelock import FileLock
from PIL import Image

from dsindex.formats.shards.litdata import FIELDS
from dsindex.jobs import JobError
from dsindex.jobs.pack import Options, pack
from dsindex.jobs.pack.plan import parse_bytes
from shards.builders import picture, write

FORMATS = pytest.mark.parametrize("format", ["tfrecord", "litdata", "webdataset"])


def run(client, source, out, format="litdata", *, samples=None, size_bytes=10**6, by_bucket=False, writers=3):
    options = Options(format, {}, samples, size_bytes, by_bucket, writers)
    return pack(client, source, out, options, sync="exact", progress=lambda *_: None)


def photos(folder, count=12):
    return write(folder, {f"c{n % 2}/{n:02}.jpg": picture(20 + n % 3 * 20, 40, "JPEG") for n in range(count)})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def unpacked(client, out):
    for sample in client.samples(out, sync="exact")["samples"]:
        item = io.BytesIO((out / sample["shard"]).read_bytes()[sample["offset"] :])
        values = map(item.read, struct.unpack(f"<{len(FIELDS)}I", item.read(4 * len(FIELDS))))
        yield {
            key: struct.unpack("<q", value)[0] if kind == "int" else value
            for (key, kind), value in zip(FIELDS.items(), values, strict=True)
        }


def test_samples_carry_unchanged_bytes_and_their_facts(client, folder):
    files = {
        "loose.png": picture(40, 40),
        "cat/a.jpg": picture(60, 30, "JPEG"),
        "cat/a.txt": "\ufeffun café\r\nnoir\r\n".encode(),
        "cat/broken.jpg": b"no image",
        os.fsdecode(b"dog/deep/\xff.tif"): picture(30, 60, "TIFF"),
    }
    run(client, write(folder / "in", files), folder / "out")
    loose, cat, dog = unpacked(client, folder / "out")
    assert (loose["image"], loose["label"], loose["caption"]) == (files["loose.png"], -1, b"")
    assert cat == {
        "image": files["cat/a.jpg"],
        "width": 60,
        "height": 30,
        "caption": "un café\nnoir".encode(),
        "label": 0,
        **dict(zip(["bucket_width", "bucket_height"], client.assign([(60, 30)])[0], strict=False)),
        "path": b"cat/a.jpg",
    }
    converted = Image.open(io.BytesIO(dog["image"]))
    assert (converted.format, dog["label"], dog["path"]) == ("PNG", 1, rb"dog/deep/\xff.tif")
    assert converted.tobytes() == Image.open(io.BytesIO(picture(30, 60))).tobytes()


@FORMATS
def test_shards_close_at_a_count_or_before_a_size(client, folder, format):
    limit = 35_000 if format == "webdataset" else 4000  # a tar is padded to 10,240 bytes
    source = photos(folder / "in")
    run(client, source, folder / "count", format, samples=5)
    run(client, source, folder / "size", format, size_bytes=limit)
    by_count, by_size = client.shards(folder, sync="exact")["sets"]
    assert [shard["samples"] for shard in by_count["shards"]] == [5, 5, 2]
    assert by_size["samples"] == 12
    assert all(limit / 2 < shard["size_bytes"] <= limit for shard in by_size["shards"][:-1])
    assert client.problems(folder)["counts"].keys().isdisjoint({"shard_short", "shard_corrupt", "shard_missing"})


@FORMATS
def test_grouped_shards_hold_one_bucket_each(client, folder, format):
    run(client, photos(folder / "in"), folder / "out", format, samples=3, by_bucket=True)
    widths = {}
    for one in client.shards(folder, sync="exact")["sets"]:
        for sample in client.samples(one["dir"], name=one["name"])["samples"]:
            widths.setdefault(sample["shard"], []).append(sample["width"])
    assert sorted(widths.values()) == [[width] * count for width in (20, 40, 60) for count in (1, 3)]


KILLED_AT_THE_EIGHTH_SAMPLE = """
import os, signal, sys
from pathlib import Path
from dsindex.jobs.pack import Options, pack
from dsindex_client import Client
url, format, source, out = sys.argv[1:]
pack(Client(url), Path(source), Path(out), Options(format, {}, 3, 0, False, 1), sync="exact",
     progress=lambda done, _: done == 8 and os.kill(os.getpid(), signal.SIGKILL))
"""


@FORMATS
def test_a_rerun_after_kill_writes_only_the_rest_and_gives_the_same_bytes(client, daemon, folder, format):
    source, out = photos(folder / "in"), folder / "out"
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_EIGHTH_SAMPLE, daemon.url, format, source, out])
    assert killed.returncode == -signal.SIGKILL
    assert list(out.glob(".*.partial"))
    finished = {path: path.stat().st_ino for path in out.glob("[!.]*")}
    assert len(finished) == 2 and not (out / "index.json").exists()
    assert "earlier run: 2" in run(client, source, out, format, samples=3)
    assert {path: path.stat().st_ino for path in finished} == finished
    run(client, source, folder / "whole", format, samples=3)
    assert contents(out) == contents(folder / "whole")


@pytest.mark.parametrize(
    "change",
    [{"c0/00.jpg": picture(20, 40, "JPEG", quality=9)}, {"c0/00.txt": b"new"}, {"c1/z.png": picture(5, 5)}],
    ids=["image", "caption", "added"],
)
def test_a_resume_after_the_source_changed_is_refused(client, folder, change):
    source, out = photos(folder / "in"), folder / "out"
    run(client, source, out, samples=5)
    (out / "chunk-0-2.bin").unlink()
    before = contents(out)
    write(source, change)
    with pytest.raises(JobError, match="source or the options changed"):
        run(client, source, out, samples=5)
    assert contents(out) == before


@pytest.mark.parametrize("name", ["notes.txt", "chunk-0-0.bin", "index.json"])
def test_a_folder_with_other_data_is_left_untouched(client, folder, name):
    out = write(folder / "out", {name: b"mine"})
    with pytest.raises(JobError, match="holds other data"):
        run(client, photos(folder / "in"), out)
    assert contents(out) == {name: b"mine"}


def test_a_size_that_the_index_has_not_caught_up_with_is_never_packed(serve, data, tmp_path):
    write(data, {"a.png": picture(4, 4)})
    client = serve(data, "--watch", "poll", "--poll-interval", "3600").client
    write(data, {"a.png": picture(9, 9)})
    with pytest.raises(JobError, match="--sync exact"):
        pack(client, data, tmp_path / "out", Options("litdata", {}, 1, 0, False, 1), sync="none", progress=print)
    assert "Packed 1 image into" in run(client, data, tmp_path / "out")


def test_two_packs_never_share_a_folder(client, folder):
    with FileLock(folder / "out/.dsindex-pack.lock"), pytest.raises(JobError, match="Another"):
        run(client, photos(folder / "in"), folder / "out")


@pytest.mark.parametrize(
    ("files", "out", "message"),
    [
        ({"a.png": picture(4, 4)}, "in/packed", "is inside"),
        ({"a.txt": b"no image"}, "out", "no readable images"),
        ({"a.png": picture(4, 4), "a.txt": b"caf\xe9"}, "out", "a.txt is not UTF-8"),
        ({"a.ppm": picture(40, 40, "PPM")[:99]}, "out", "a.ppm is cut short"),
    ],
)
def test_bad_input_is_named_and_leaves_no_shard(client, folder, files, out, message):
    with pytest.raises(JobError, match=message):
        run(client, write(folder / "in", files), folder / out)
    assert not list((folder / out).glob("[!.]*"))


def test_sizes_are_decimal_unless_written_as_binary():
    texts = ["64MB", "64mb", " 1.5 GB ", "2k", "1MiB", "900B"]
    assert list(map(parse_bytes, texts)) == [64_000_000, 64_000_000, 1_500_000_000, 2000, 2**20, 900]
    for text in ["64", "0MB", "1,5GB", "-1MB", "big"]:
        with pytest.raises(JobError, match="like 64MB"):
            parse_bytes(text)


def test_the_command_packs_with_the_buckets_asked_for(client, folder, dsindex):
    command = "pack", "litdata", photos(folder / "in"), "--out", folder / "out", "--shard-samples", "5"
    assert "not both" in dsindex(*command, "--shard-size", "1MB", fails=True)
    assert "12 images into 3 shards" in dsindex(*command, "--resolution", "256")
    assert len(json.loads((folder / "out/index.json").read_text())["chunks"]) == 3
    assert {s["bucket_width"] for s in unpacked(client, folder / "out") if s["width"] == 40} == {256}
