import json
import os

import pytest

from classes.datasets import AWKWARD, LABELS, awkward, imagenet
from dsindex_client import Incomplete
from shards.builders import picture, write
from support.daemon import wait_for


def summary(answer):
    return [(found["index"], found["id"], found["name"], found["images"]) for found in answer["classes"]]


def test_classes_and_samples_come_in_imagefolders_order(client, folder):
    write(folder, awkward() | {"apple/._a.png": picture(3, 3)})
    ids = ["Zebra", "apple", "apple pie", "class10", "class2"]
    counts = [2, 6, 1, 1, 1]
    assert summary(client.classes(folder, sync="exact")) == list(zip(range(5), ids, ids, counts, strict=True))
    assert list(client.class_samples(folder)) == [
        (str(folder / name), ids.index(name.partition("/")[0]), 10 + number, 9) for number, name in enumerate(AWKWARD)
    ]


@pytest.mark.parametrize("hidden", [".ipynb_checkpoints", "@eaDir", "__MACOSX"])
def test_a_hidden_folder_that_imagefolder_would_number_is_refused_by_name(daemon, client, folder, hidden):
    write(folder, {f"{name}/a.png": picture(3, 3) for name in ("cat", "dog", hidden)} | {".DS_Store": b""})
    for ask in client.classes, lambda dir: list(client.class_samples(dir)):
        with pytest.raises(Incomplete, match=hidden):
            ask(folder)
    result = daemon.run("classes", folder)
    assert (result.returncode, result.stdout, hidden in result.stderr) == (1, "", True)
    assert summary(client.classes(folder, skip_hidden=True)) == [(0, "cat", "cat", 1), (1, "dog", "dog", 1)]


def test_a_new_class_renumbers_and_an_empty_one_keeps_its_index(client, folder):
    write(folder, {"b/1.png": picture(3, 3)})
    assert summary(client.classes(folder, sync="exact")) == [(0, "b", "b", 1)]
    (folder / "a").mkdir()
    answer = client.classes(folder, sync="exact")
    assert summary(answer) == [(0, "a", "a", 0), (1, "b", "b", 1)]
    assert "no image" in answer["warnings"][0]


def test_linked_class_folders_and_any_name_count(client, folder):
    odd = os.fsdecode(b"caf\xe9")
    write(folder, {"store/1.png": picture(3, 4), f"set/{odd}/{odd}.png": picture(5, 6)})
    (folder / "set/linked").symlink_to(folder / "store")
    assert list(client.class_samples(folder / "set", sync="exact")) == [
        (str(folder / "set" / odd / f"{odd}.png"), 0, 5, 6),
        (str(folder / "set/linked/1.png"), 1, 3, 4),
    ]


def test_unreadable_files_are_left_out_and_named(client, folder):
    write(folder, {"a/good.png": picture(3, 3), "a/empty.png": b"", "a/bad.gif": b""})
    (folder / "a/link.png").symlink_to("nowhere")
    answer = client.classes(folder, sync="exact")
    assert (answer["unreadable"], answer["unreadable_examples"]) == (2, ["a/empty.png", "a/link.png"])
    assert summary(answer) == [(0, "a", "a", 1)]


def test_names_follow_the_nearest_labels_file(client, folder):
    def names():
        answer = client.classes(folder / "train", sync="exact")
        return [found["name"] for found in answer["classes"]], answer["warnings"]

    write(folder, imagenet() | {"labels.txt": LABELS})
    assert names() == (["red fish", "shark, the big one"], [])
    write(folder, {"train/labels.txt": b"n2 shark"})
    assert names() == (["n1", "shark"], [f"{folder}/train/labels.txt has no name for: n1."])
    for data, cause in [("n2,crème".encode("cp1252"), "line 1 is not UTF-8"), (b"fish\nshark", "no class")]:
        write(folder, {"train/labels.txt": data})
        shown, (warning,) = names()
        assert shown == ["n1", "n2"] and cause in warning


def test_a_class_that_one_split_lacks_is_reported_until_its_folder_exists(client, folder):
    def missing():
        problems = client.problems(folder, sync="exact")["problems"]
        return [problem["path"] for problem in problems if problem["kind"] == "class_missing"]

    write(folder, imagenet() | {"train/n0/n0_1.JPEG": picture(3, 3)})
    assert missing() == [str(folder / "val/n0")]
    for split in ("train", "val"):
        assert "n0" in client.classes(folder / split)["warnings"][0]
    (folder / "val/n0").mkdir()
    assert missing() == []


def test_the_command_shows_names_as_they_are(client, folder, dsindex):
    write(folder, {"a/1.png": picture(3, 3), "labels.txt": b"a,[red]fish"})
    assert "[red]fish" in dsindex("classes", folder, "--sync", "exact")
    assert json.loads(dsindex("classes", folder, "--json")) == client.classes(folder)


def test_an_exact_answer_has_labels_that_changed_without_an_event(serve, data):
    write(data, {"train/a/1.png": picture(3, 3), "labels.txt": b"a,old"})
    client = serve(data, "--watch", "poll", "--poll-interval", "3600").client
    for path, name in [("labels.txt", "new"), ("train/labels.txt", "near"), ("train/labels.txt", "nearer")]:
        write(data, {path: f"a,{name}".encode()})
        assert summary(client.classes(data / "train", sync="exact")) == [(0, "a", name, 1)]


def test_retries_with_the_sync_id_come_to_an_end(daemon, folder):
    write(folder, imagenet() | {"labels.txt": LABELS})
    query = {"dir": folder / "train", "sync": "exact", "timeout": 0}

    def retry():
        answer = daemon.get("/v1/classes", **query).json()
        query["sync_id"] = answer.get("error", {}).get("sync_id")
        return answer.get("classes")

    assert wait_for(retry, 20)[0]["name"] == "red fish"
