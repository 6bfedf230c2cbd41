"""What gets indexed, and how the index follows the disk."""

import json
import os
import shutil
import unicodedata

import numpy as np
import pytest

from dsindex_client import NotFound
from support.daemon import wait_for
from support.files import write, write_image, write_npz, write_safetensors

ODD_NAMES = [
    "with space.png",
    "a.b.c.png",
    "[1].png",
    "100%25 %.png",
    "猫 и кот.png",
    "caf\udce9.png",
    'q"\\\n.png',
    "한.png",
]


def test_reference_images_are_served_with_their_expected_values(serve, shared):
    folder = shared / "reference" / "images"
    daemon = serve(folder)
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        record = daemon.client.image(folder / name)
        assert {key: record[key] for key in expected} == expected, name


@pytest.mark.parametrize("watch", ["events", "poll"])
def test_index_follows_every_kind_of_change_without_being_asked(serve, data, tmp_path, watch):
    write_image(data / "old.png", 1, 1)
    write_image(tmp_path / "outside/deep/c.png", 7, 8)
    daemon = serve(data, "--watch", watch, "--poll-interval", 0.05)
    assert daemon.root()["watch"] == watch
    steps = [
        (lambda: write_image(data / "a/b/x.jpg", 30, 20), {"old.png": (1, 1), "a/b/x.jpg": (30, 20)}),
        (lambda: write_image(data / "a/b/x.jpg", 20, 40), {"old.png": (1, 1), "a/b/x.jpg": (20, 40)}),
        (lambda: (data / "a/b/x.jpg").rename(data / "a/y.jpg"), {"old.png": (1, 1), "a/y.jpg": (20, 40)}),
        (lambda: (data / "old.png").unlink(), {"a/y.jpg": (20, 40)}),
        (lambda: (tmp_path / "outside").rename(data / "a/in"), {"a/y.jpg": (20, 40), "a/in/deep/c.png": (7, 8)}),
        (lambda: (data / "a").rename(data / "z"), {"z/y.jpg": (20, 40), "z/in/deep/c.png": (7, 8)}),
        (lambda: write_image(data / "z/in/deep/c.png", 9, 9), {"z/y.jpg": (20, 40), "z/in/deep/c.png": (9, 9)}),
        (lambda: (data / "z/in").rename(tmp_path / "out"), {"z/y.jpg": (20, 40)}),
        (lambda: shutil.rmtree(data / "z"), {}),
    ]

    def sizes():
        *pages, _ = daemon.get("/v1/images", dir=data).lines()
        rows = [
            (page["dir"], *row)
            for page in pages
            for row in zip(page["name"], page["width"], page["height"], strict=True)
        ]
        return {os.path.relpath(f"{folder}/{name}", data): (width, height) for folder, name, width, height in rows}

    for change, expected in steps:
        change()
        wait_for(lambda: sizes() == expected)  # noqa: B023
    assert daemon.wait_ready().root()["images"] == 0


def test_any_legal_name_works_on_every_route(serve, data):
    folder = data / "f\udcff [x] 100%"
    paths = [str(write_image(folder / name, 10 + index, 5)) for index, name in enumerate(ODD_NAMES)]
    client = serve(data).client
    assert client.sizes(paths) == [(10 + index, 5) for index in range(len(paths))]
    assert [image.path for image in client.images(folder)] == sorted(paths)
    assert [row.path for row in client.assignments(folder)] == sorted(paths)
    assert [client.image(path)["path"] for path in paths] == paths
    assert [entry.name for entry in client.entries(folder)] == sorted(ODD_NAMES)
    assert client.size_report([folder / "\udcfe.png"])["misses"] == {str(folder / "\udcfe.png"): "not in the index"}


@pytest.mark.parametrize(("stored", "asked"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_path_in_another_unicode_form_is_found(serve, data, stored, asked):
    path = write_image(unicodedata.normalize(stored, f"{data}/rôôt/été/café.png"), 3, 4)
    client = serve(path.parent.parent).client
    other = unicodedata.normalize(asked, str(path))
    assert client.sizes([other]) == [(3, 4)]
    assert client.image(other)["path"] == str(path)
    assert [image.path for image in client.images(os.path.dirname(other))] == [str(path)]


def test_two_files_that_differ_only_in_unicode_form_keep_their_own_sizes(serve, data):
    paths = [write_image(data / "caf\u00e9.png", 1, 2), write_image(data / "cafe\u0301.png", 3, 4)]
    assert serve(data).client.sizes(paths) == [(1, 2), (3, 4)]


def test_unreadable_files_are_misses_and_the_rest_is_indexed(serve, data):
    write_image(data / "good.png", 4, 4)
    write(data / "empty.png", b"")
    write(data / "text.jpg", "BM, but not a bitmap")
    os.mkfifo(data / "fifo.png")
    (data / "dangling.png").symlink_to("nowhere")
    write_image(data / "folder.png/in.png", 2, 2)
    daemon = serve(data)
    assert daemon.sizes(data) == {"good.png": (4, 4), "folder.png/in.png": (2, 2)}
    assert daemon.root()["unreadable"] == 4
    misses = daemon.client.size_report([data / "empty.png", data / "fifo.png", data / "folder.png"])["misses"]
    assert list(misses.values()) == ["unreadable: it is empty", "unreadable: it is not a regular file", "not an image"]


def test_record_pairs_captions_and_caches_by_exact_stem(serve, data):
    for stem in ("img1", "img10", "img1_b"):
        write_image(data / f"{stem}.png", 8, 6)
        for suffix in (".txt", ".tags", "_0008x0006_flux.npz", "_flux_te.npz", "_qi_te.safetensors"):
            write(data / f"{stem}{suffix}", "x")
    record = serve(data, "--caption-extensions", "tags").client.image(data / "img1.png")
    assert [os.path.basename(path) for path in record["captions"] + record["caches"]] == [
        *("img1.tags", "img1.txt"),
        *("img1_0008x0006_flux.npz", "img1_flux_te.npz", "img1_qi_te.safetensors"),
    ]


def test_exif_apply_swaps_the_sides_on_every_route(serve, data):
    path = write_image(data / "a.jpg", 300, 200, orientation=6)
    client = serve(data).client
    assert client.sizes([path]) == [(300, 200)]
    assert client.sizes([path], exif="apply") == [(200, 300)]
    assert list(client.images(data, exif="apply")) == [(str(path), 200, 300, 6)]
    (row,) = client.assignments(data, {"exif": "apply"})
    used = [bucket for bucket in client.buckets(data, {"exif": "apply"})["buckets"] if bucket["images"]]
    assert (row.bucket_width, row.bucket_height) == (used[0]["width"], used[0]["height"]) == (832, 1248)


def test_ignored_names_are_listed_but_never_entered_and_new_rules_apply_after_a_restart(serve, data):
    for name in (".hidden.png", "@eaDir/a.png", "raw/a.png", "keep/a.png", "keep/a_mask.png"):
        write_image(data / name, 2, 2)
    daemon = serve(data, "--ignore", "raw/", "--ignore", "*_mask.png")
    assert list(daemon.sizes(data)) == ["keep/a.png"]
    assert [entry.name for entry in daemon.client.entries(data)] == [".hidden.png", "@eaDir", "keep", "raw"]
    with pytest.raises(NotFound):
        list(daemon.client.images(data / "raw"))
    daemon.restart(data, "--ignore", "keep/a.png")
    assert list(daemon.sizes(data)) == ["keep/a_mask.png", "raw/a.png"]


def test_ignore_pattern_matches_in_either_unicode_form(serve, data):
    for name in ("e\u0301te\u0301/a.png", "no\u00ebl/b.png", "c.png"):
        write_image(data / name, 2, 2)
    assert list(serve(data, "--ignore", "\u00e9t\u00e9/", "--ignore", "noe\u0308l/").sizes(data)) == ["c.png"]


def test_folder_facts_hold_what_trainers_open_files_for(serve, data):
    write(data / "a.txt", b"\xef\xbb\xbfcaf\xe9\r\n")
    write_npz(data / "a_flux_te.npz", t5_out=np.zeros(3), apply_t5_attn_mask=True)
    write_safetensors(data / "a_qi_te.safetensors", ["b", "a"], caption1="café")
    write(data / "cut.npz", b"PK\3\4")
    write(data / "long.txt", "x" * 70_000)
    client = serve(data).client
    entries = {entry.name: entry for entry in client.entries(data)}
    assert entries["a.txt"].caption == b"\xef\xbb\xbfcaf\xe9\r\n"
    assert entries["a_flux_te.npz"][-2:] == (("t5_out", "apply_t5_attn_mask"), {"apply_t5_attn_mask": True})
    assert entries["a_qi_te.safetensors"][-2:] == (("b", "a"), {"caption1": "café"})
    assert entries["cut.npz"].keys is entries["long.txt"].caption is None
    write_npz(data / "a_flux_te.npz", other=np.zeros(3))
    assert list(client.entries(data, sync="exact"))[1].keys == ("other",)
    assert [entry.caption for entry in client.entries(data, kinds=())] == [None] * 5


def test_several_roots_share_one_daemon_and_a_root_answers_to_its_resolved_path(serve, tmp_path):
    write_image(tmp_path / "one/sub/a.png", 1, 2)
    write_image(tmp_path / "two/b.png", 3, 4)
    (tmp_path / "link").symlink_to("two")
    daemon = serve(tmp_path / "one", tmp_path / "link", tmp_path / "one/sub")
    assert [root["images"] for root in daemon.client.status()["roots"]] == [1, 1]
    assert daemon.client.sizes([tmp_path / "one/sub/a.png", tmp_path / "link/b.png", tmp_path / "two/b.png"]) == [
        (1, 2),
        (3, 4),
        (3, 4),
    ]


def test_big_folder_is_streamed_in_pages_by_code_point(serve, data):
    first = write_image(data / "0.png", 2, 3)
    names = ["0.png", *(f"{prefix}{n}.png" for n in range(1500) for prefix in "aBé")]
    for name in names[1:]:
        os.link(first, data / name)
    *pages, end = serve(data).get("/v1/images", dir=data).lines()
    assert len(pages) > 1
    assert [name for page in pages for name in page["name"]] == sorted(names)
    assert end == {
        "end": True,
        "images": 4501,
        "unverified": 0,
        "offline": False,
        "unreadable_folders": 0,
        "unreadable_images": 0,
        "unreadable_videos": 0,
        "skipped_videos": 0,
        "changed": False,
    }
