"""Files that the real writers made, against what the real readers found in them."""

import json

import pytest

from dsindex.formats.shards.litdata import chunks
from shards.builders import REFERENCE, needs_reference
from support.daemon import Daemon

pytestmark = needs_reference


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    running = Daemon(tmp_path_factory.mktemp("daemon"), REFERENCE / "tfrecord", REFERENCE / "litdata")
    yield running.wait_ready()
    running.stop()


def expected(kind):
    return json.loads((REFERENCE / kind / "expected.json").read_text())


def pick(rows, *keys):
    return [[row.get(key) for key in keys] for row in rows]


def test_every_tfrecord_file_has_tensorflows_records(client):
    found = {}
    for one in client.shards(REFERENCE / "tfrecord")["sets"]:
        samples = client.samples(one["dir"], name=one["name"])["samples"]
        for shard in one["shards"]:
            if shard["state"] != "missing":
                own = [sample for sample in samples if sample["shard"] == shard["name"]]
                found[f"{one['dir'].rpartition('/')[2]}/{shard['name']}"] = one, shard, own
    files = expected("tfrecord")["files"]
    assert found.keys() == files.keys()
    for path, true in files.items():
        one, shard, samples = found[path]
        assert pick([shard], "state", "samples", "good_bytes", "size_bytes") == pick(
            [true], "state", "record_count", "good_bytes", "file_bytes"
        )
        assert shard["layout"] == (true["compression"] or "plain")
        assert one["fields"] == true.get("features", one["fields"])
        keys = "offset", "length", "width", "height"
        assert pick(samples, *keys) == pick(true["records"], *keys)


def test_series_say_where_to_resume_and_what_to_redo(client):
    def resume(folder):
        return pick(client.shards(REFERENCE / "tfrecord" / folder)["sets"], "name", "next_number", "redo")

    assert resume("numbered") == [["test", 1, []], ["train", 6, [2, 3, 5]]]
    assert resume("encoded") == [["train", 3, [1]]]


def test_idx_files_are_those_of_the_tfrecord_package(client, dsindex, tmp_path):
    result = dsindex("export", "tfrecord-index", REFERENCE / "tfrecord/numbered", "--out", tmp_path)
    name = "train00000000.idx"
    assert (tmp_path / name).read_bytes() == (REFERENCE / "tfrecord/idx" / name).read_bytes()
    assert len((tmp_path / "train00000003.idx").read_text().splitlines()) == 6
    assert "train00000003.tfrecords is truncated" in result


def test_every_litdata_folder_has_litdatas_samples(client):
    folders = expected("litdata")["folders"]
    sets = {one["name"]: one for one in client.shards(REFERENCE / "litdata")["sets"]}
    assert sets.keys() == folders.keys()
    for name, true in folders.items():
        one = sets[name]
        assert pick([one], "samples", "fields", "data_format", "index_files") == pick(
            [true], "sample_count", "keys", "data_format", "index_files"
        )
        assert pick(one["shards"], "name", "samples", "size_bytes") == pick(
            true["chunks"], "filename", "samples", "file_bytes"
        )
        for shard in one["shards"]:
            is_missing = shard["name"] in true["missing_chunks"]
            assert (shard["state"], shard["layout"]) == (("missing", None) if is_missing else ("ok", true["layout"]))
        is_opaque = true["layout"] in chunks.OPAQUE
        assert bool(one["notes"]) == (is_opaque or name == "unmerged_two_rank")
        samples = client.samples(one["dir"])["samples"]
        assert pick(samples, "index", "shard") == pick(true["samples"], "index", "chunk")
        known = [{} if is_opaque or s["chunk"] in true["missing_chunks"] else s for s in true["samples"]]
        keys = "offset", "length", "width", "height"
        assert pick(samples, *keys) == pick(known, *keys)
