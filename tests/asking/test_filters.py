"""Filters give the same images wherever images are listed or counted."""

import csv
import json
import os
import random
import sqlite3
import subprocess
import tarfile
from collections import Counter
from contextlib import closing
from fnmatch import fnmatchcase
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsindex_client import BadRequest, BucketBatchSampler, DataChanged
from support.daemon import DSINDEX, Daemon, clean_env, wait_for
from support.files import write, write_image
from support.videos import write_video

SIZES = [(16, 9), (32, 18), (9, 16), (20, 20), (40, 30), (11, 10)]
TAGS = ["cat", "Cat girl", "100%", "a_b", "a.b", "猫", "Straße", "O'Neil", "[x]", "ΟΔΟΣ"]
PAGED = {"dsindex.queries.pages.IMAGES": 32, "dsindex.store.word_counts.MOST_IN_MEMORY": 4}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """A daemon with small pages, its root, and {path: (size, caption)}."""
    root, chance, images = tmp_path_factory.mktemp("root"), random.Random(0), {}
    for number in range(200):
        path = (
            root
            / chance.choice(["", "a", "a/b"])
            / f"{number}{chance.choice(['', '.x', '-'])}.{chance.choice(['png', 'jpg'])}"
        )
        caption = chance.choice([",", ", ", " ,"]).join(chance.choices(TAGS, k=chance.randrange(4)))
        size = chance.choice(SIZES)
        images[str(write_image(path, *size))] = size, caption
        if caption:
            write(path.with_suffix(".txt"), chance.choice(["", "\ufeff"]) + caption + chance.choice(["", "\r\n"]))
    daemon = Daemon(tmp_path_factory.mktemp("daemon"), root, limits=PAGED).wait_ready()
    yield daemon, root, images
    daemon.stop()
    assert "Traceback" not in daemon.log


def tags_of(caption):
    return {part.strip().casefold() for part in caption.split(",")} - {""}


def passes(filters, path, size, caption):
    (width, height), ratio = size, Fraction(*size)
    tests = {
        "min_width": lambda least: width >= least,
        "max_width": lambda most: width <= most,
        "min_height": lambda least: height >= least,
        "max_height": lambda most: height <= most,
        "min_ratio": lambda least: ratio >= Fraction(least.replace(":", "/")),
        "max_ratio": lambda most: ratio <= Fraction(most.replace(":", "/")),
        "tag": lambda tags: all(tag.casefold() in tags_of(caption) for tag in tags),
        "without_tag": lambda tags: not any(tag.casefold() in tags_of(caption) for tag in tags),
        "caption": lambda text: text.casefold() in caption.casefold(),
        "name": lambda pattern: fnmatchcase(os.path.basename(path), pattern),
    }
    return all(tests[name](value) for name, value in filters.items())


sides, ratios = st.sampled_from([9, 16, 20, 30]), st.sampled_from(["16:9", "9/16", "1", "1.1"])
some_tags = st.lists(st.sampled_from([*TAGS, "CAT", "STRASSE", "οδος", "a%b", "girl"]), min_size=1, max_size=2)
one_filter = st.one_of(
    st.tuples(st.sampled_from(["min_width", "max_width", "min_height", "max_height"]), sides),
    st.tuples(st.sampled_from(["min_ratio", "max_ratio"]), ratios),
    st.tuples(st.sampled_from(["tag", "without_tag"]), some_tags),
    st.tuples(st.just("caption"), st.sampled_from(["AT G", "%", "_", ".", "'", "猫", "[x", "ss"])),
    st.tuples(st.just("name"), st.sampled_from(["*.png", "1*", "?.*", "[12]?-.*", "%"])),
)


@given(st.lists(one_filter, min_size=1, max_size=3).map(dict))
@settings(max_examples=60)
def test_every_route_gives_the_images_that_pass(dataset, filters):
    daemon, root, images = dataset
    client, expected = daemon.client, sorted(path for path in images if passes(filters, path, *images[path]))
    assert sorted(image.path for image in client.images(root, filters=filters)) == expected
    assert sorted(image.path for image in client.assignments(root, filters=filters)) == expected
    batches = client.batches(root, filters=filters, batch_size=3)
    assert sorted(path for batch in batches for path in batch.paths) == expected
    assert client.buckets(root, filters=filters)["images"] == len(expected)
    counts = Counter(tag for path in expected for tag in tags_of(images[path][1]))
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    assert client.tags(root, filters=filters)["tags"] == [{"tag": tag, "images": n} for tag, n in commonest]


@pytest.mark.parametrize(
    ("route", "query", "complaint"),
    [
        ("/v1/images", "min_widht=5", "Did you mean `min_width`"),
        ("/v1/buckets", "tags=", "Did you mean `tag`"),
        ("/v1/status", "verbose=1", "no such parameter"),
        ("/v1/problems", "tag=cat", "no such parameter"),
        ("/v1/images", "tag=", "tag"),
        ("/v1/images", "min_width=", "min_width"),
        ("/v1/images", "tag=a,b", "not one tag"),
        ("/v1/images", "name=a&name=b", "twice"),
        ("/v1/images", "name=a/*", "file names alone"),
        ("/v1/tags", "min_ratio=16:0", "min_ratio: '16:0' is not a ratio"),
        ("/v1/buckets", "shards=true&tag=cat", "by size and ratio only"),
    ],
)
def test_what_would_silently_give_other_images_is_refused(dataset, route, query, complaint):
    daemon, root, _ = dataset
    reply = daemon.get(f"{route}?{query}&dir={root}&sync_id=")
    assert (reply.status, complaint in reply.json()["error"]["message"]) == (422, True), reply.body


def test_a_route_refuses_the_parameters_of_another_with_a_code(served, folder):
    assert served.get("/v1/images", dir=folder, batch_size=2).json()["error"]["code"] == "bad_parameter"
    assert served.get("/v1/images", dir=folder, sync="").status == served.get("/healthz", nonce=1).status == 200
    with pytest.raises(BadRequest, match="seed") as refusal:
        served.client.problems(folder, seed=1)
    assert refusal.value.code == "bad_parameter"


def test_filters_cost_no_drive_operation(serve, slow_drive):
    drive = slow_drive()
    write_image(drive.backing / "a.png", 8, 8)
    write(drive.backing / "a.txt", "cat")
    daemon = serve(drive.path, "--poll-interval", 3600)
    with drive.counting() as used:
        assert (
            len(
                list(
                    daemon.client.images(drive.path, sync="none", filters={"tag": "cat", "caption": "c", "name": "a*"})
                )
            )
            == 1
        )
        assert daemon.client.tags(drive.path, sync="none")["distinct"] == 1
    assert used["open"] + used["list"] + used["read"] + used["stat"] == 0


def test_sheets_are_made_unasked_and_never_outlive_an_edit(serve, data):
    for number in range(50):
        write_image(data / f"{number}.jpg", 20, 10, orientation=6 if number < 5 else None)
        write(data / f"{number}.txt", "cat")
    daemon = serve(data)
    with closing(sqlite3.connect(daemon.db)) as index:
        wait_for(
            lambda: (
                index.execute("SELECT length(value) > 50 FROM folder_results WHERE topic = 'tag blocks'").fetchall()
                == [(1,)]
            )
        )
    tall = {"tag": "cat", "max_ratio": 1}
    assert daemon.client.buckets(data, {"exif": "apply"}, filters=tall)["images"] == 5
    daemon.stop()
    write(data / "0.txt", "dog")
    assert daemon.start().client.buckets(data, sync="exact", filters={"tag": "cat"})["images"] == 49


def test_all_captions_of_an_image_count_and_one_that_cannot_be_read_passes_no_filter(served, folder, tmp_path):
    for name in "both.png", "long.png", "outside.png", "bare.png", "cafe\u0301.png":
        write_image(folder / name, 8, 8)
    for name, text in {"both.txt": "cat", "both.caption": "Cafe\u0301\xa0noir, cat", "README.txt": "cat"}.items():
        write(folder / name, text)
    write(folder / "long.txt", "cat, " * 20_000)
    (folder / "outside.txt").symlink_to(write(tmp_path / "private.txt", "cat, secret"))

    def found(**filters):
        return [os.path.basename(each.path) for each in served.client.images(folder, sync="exact", filters=filters)]

    assert found(tag=["cat", "café noir"]) == ["both.png"]
    assert found(without_tag="cat") == ["bare.png", "cafe\u0301.png"]
    assert found(name="café.*") == ["cafe\u0301.png"]
    answer = served.client.tags(folder)
    assert (answer["tags"], answer["unread_captions"]) == (
        [{"tag": tag, "images": 1} for tag in ("café noir", "cat")],
        2,
    )
    assert "2 captions can't be read" in served.run("find", folder, "--without-tag=cat").stderr


@pytest.fixture
def pets(folder):
    for name, caption in {"train/cat/a": "cat", "train/cat/b": "cat, blurry", "train/dog/c": "dog"}.items():
        write_image(folder / f"{name}.png", 64, 64)
        write(folder / f"{name}.txt", caption)
    return folder


def test_the_sampler_trains_on_a_subset_and_notices_when_a_caption_changes_it(served, pets):
    sampler = BucketBatchSampler(served.client, pets, batch_size=4, filters={"without_tag": "blurry"})
    assert (len(sampler), sorted(os.path.basename(path) for path, _ in next(iter(sampler)))) == (1, ["a.png", "c.png"])
    write(pets / "train/dog/c.txt", "dog, blurry")
    served.client.sync(pets)
    with pytest.raises(DataChanged):
        BucketBatchSampler(
            served.client, pets, batch_size=4, filters={"without_tag": "blurry"}, fingerprint=sampler.fingerprint
        )


def test_export_and_pack_take_a_subset(served, pets, dsindex, tmp_path):
    subset = "--tag=cat", "--without-tag=blurry"
    rows = csv.DictReader(dsindex("export", "csv", ".", "--out=-", *subset, cwd=pets).splitlines())
    assert [row["caption"] for row in rows] == ["cat"]
    dsindex("pack", "webdataset", "train", "--out", tmp_path / "shards", *subset, cwd=pets)
    with tarfile.open(next((tmp_path / "shards").glob("*.tar"))) as shard:
        assert [shard.extractfile(each).read() for each in shard if each.name.endswith(".txt")] == [b"cat"]
    dsindex("export", "dinov2", ".", "--out", tmp_path, "--link-tree", tmp_path / "tree", "--tag=dog", cwd=pets)
    assert np.load(tmp_path / "entries-TRAIN.npy")["class_index"].tolist() == [1]
    assert json.loads(dsindex("buckets", ".", "--json", *subset, cwd=pets))["images"] == 1
    for arguments, complaint in (("csv", "--tag=emu"), "passes the filters"), (("wids", "--tag=cat"), "no filters"):
        assert complaint in served.run("export", arguments[0], pets, "--out", tmp_path / "x", arguments[1]).stderr


def test_find_prints_images_and_videos_for_pipes(served, folder, dsindex):
    names = ["caf\udce9.png", "two\nlines.png", "clip.mp4"]
    for name in names[:2]:
        write_image(folder / name, 64, 48)
    write_video(folder / "clip.mp4", 3, caption="walk")
    write_image(folder / "small.png", 8, 8)
    command = [*DSINDEX, "find", folder, "--min-width=64", "-0", "--url", served.url]
    assert subprocess.check_output(command, env=clean_env()) == b"".join(os.fsencode(folder / n) + b"\0" for n in names)
    assert dsindex("find", ".", "--tag=walk", cwd=folder) == f"{folder}/clip.mp4\n"
    (record,) = json.loads(dsindex("find", ".", "--max-height=8", "--json", cwd=folder))
    assert record == {"path": f"{folder}/small.png", "width": 8, "height": 8, "orientation": 1}
    assert json.loads(dsindex("find", ".", "--tag=none", "--json", cwd=folder)) == []


def test_tags_shows_bars_and_counts_videos_where_there_are_no_images(pets, dsindex):
    lines = dsindex("tags", ".", cwd=pets).splitlines()
    assert lines[2].split() == ["cat", "2", "█" * 24, "67%"]
    assert lines[-1] == "3 tags in 3 images."
    write_video(pets / "clips/a.mp4", 3, caption="[red]walk")
    assert json.loads(dsindex("tags", "clips", "--json", cwd=pets))["tags"] == [{"tag": "[red]walk", "videos": 1}]
    assert "[red]walk" in dsindex("tags", "clips", cwd=pets)
