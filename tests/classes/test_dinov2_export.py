import json
import os
import re

import numpy as np
import pytest

from classes.datasets import AWKWARD, LABELS, awkward, imagenet
from dsindex.jobs import JobError, exports
from dsindex.jobs.exports.request import Request
from shards.builders import REFERENCE, needs_reference, picture, write


def export(client, root, out, link_tree=None, force=False):
    return exports.export("dinov2", Request(client, root, out, force, link_tree=link_tree))


def loaded(folder):
    arrays = {path.name: np.load(path, mmap_mode="r") for path in folder.iterdir()}
    return {name: (array.dtype, array.tolist()) for name, array in arrays.items()}


@needs_reference
def test_the_export_and_the_order_equal_the_real_tools(serve, tmp_path):
    client = serve(REFERENCE / "dinov2").client
    export(client, REFERENCE / "dinov2/root", tmp_path / "extra")
    assert loaded(tmp_path / "extra") == loaded(REFERENCE / "dinov2/extra")
    expected = json.loads((REFERENCE / "dinov2/expected.json").read_text())
    cases = [("imagefolder", "imagefolder", expected["imagefolder"])]
    cases += [("root", f"root/{split.lower()}", expected["splits"][split]) for split in ("TRAIN", "VAL")]
    for base, name, true in cases:
        assert list(client.class_samples(REFERENCE / "dinov2" / name)) == [
            (str(REFERENCE / "dinov2" / base / row["path"]), row["class_index"], row["width"], row["height"])
            for row in true["samples"]
            if "/." not in row["path"]
        ]


def test_entries_hold_each_images_number_class_and_name(client, folder, tmp_path):
    write(folder, imagenet() | {"labels.txt": LABELS})
    export(client, folder, tmp_path)
    found = {name: values for name, (_, values) in loaded(tmp_path).items()}
    fish, shark = (0, "n1", "red fish"), (1, "n2", "shark, the big one")
    assert found["entries-TRAIN.npy"] == [(10, *fish), (100, *fish), (2, *fish), (7, *shark)]
    assert found["entries-VAL.npy"] == [(2, *fish), (1, *shark)]
    assert found["entries-TEST.npy"] == [(1, 2**32 - 1, "", ""), (2, 2**32 - 1, "", "")]
    assert (found["class-ids-VAL.npy"], len(found)) == (["n1", "n2"], 7)
    with pytest.raises(JobError, match="--force"):
        export(client, folder, tmp_path)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        *(
            (name, picture(3, 3))
            for name in [
                "train/n1/n1_3.jpg",
                "train/n1/n1_003.JPEG",
                "train/n1/other_3.JPEG",
                "train/n1/sub/n1_3.JPEG",
                "train/n1/n1_4294967296.JPEG",
                "val/n1/n1_3.JPEG",
                "test/cat.JPEG",
            ]
        ),
        ("train/n1/n1_3.JPEG", b""),
        ("test/ILSVRC2012_test_00000003.JPEG", b"no image"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_file_that_dinov2_could_not_read_back_is_named(client, folder, tmp_path, name, data):
    write(folder, imagenet() | {name: data})
    with pytest.raises(JobError, match=re.escape(str(folder / name))):
        export(client, folder, tmp_path / "extra")
    assert not (tmp_path / "extra").exists()


def test_a_link_tree_gives_any_class_folders_dinov2s_names(client, folder, tmp_path):
    write(folder, awkward() | {"apple/broken.png": b""})
    assert "left out: 1" in export(client, folder, tmp_path / "extra", tmp_path / "tree")
    entries = np.load(tmp_path / "extra/entries-TRAIN.npy").tolist()
    links = [tmp_path / f"tree/train/{name}/{name}_{number}.JPEG" for number, _, name, _ in entries]
    assert list(map(os.readlink, links)) == [str(folder / name) for name in AWKWARD]


def test_force_replaces_a_link_tree_but_never_a_real_file(client, folder, tmp_path):
    write(folder, imagenet())
    tree, out = tmp_path / "tree", tmp_path / "extra"
    export(client, folder, out, tree)
    (folder / "train/n2/n2_7.JPEG").unlink()
    export(client, folder, out, tree, force=True)
    assert len(list(tree.rglob("*.JPEG"))) == 7
    write(tree, {"train/mine.txt": b"mine"})
    with pytest.raises(JobError, match="is not a link"):
        export(client, folder, out, tree, force=True)
    assert (tree / "train/mine.txt").exists()
    for overlapping in (folder, folder / "train/links"):
        with pytest.raises(JobError, match="overlap"):
            export(client, folder, out, overlapping, force=True)


def test_nothing_is_written_when_labels_would_shift_between_splits(client, folder, tmp_path):
    write(folder, imagenet() | {"train/n0/n0_1.JPEG": picture(3, 3)})
    with pytest.raises(JobError, match="val lacks the class n0"):
        export(client, folder, tmp_path)
    assert not list(tmp_path.glob("*.npy"))
