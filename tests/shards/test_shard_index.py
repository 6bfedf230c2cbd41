import gzip
import json
import os
import shutil

import pytest

from dsindex.formats.shards.tfrecord import records as tfrecord
from dsindex_client import BadRequest, NotFound
from shards.builders import LAYOUTS, chunk_set, picture, records, sizes, write


def shard(count):
    return b"".join(records(count))


def only_set(client, folder):
    (found,) = client.shards(folder, sync="exact")["sets"]
    return found


def states(found):
    return [(one["state"], one["samples"]) for one in found["shards"]]


def faults(client, folder):
    problems = client.problems(folder, sync="exact")["problems"]
    return sorted((problem["kind"], os.path.basename(problem["path"])) for problem in problems)


def test_redo_names_the_shards_of_killed_writers_until_they_are_written_again(client, folder):
    flipped = shard(4)[:-9] + b"!" + shard(4)[-8:]
    parts = {0: shard(4), 2: b"", 3: shard(4)[:-1], 4: flipped, 5: shard(2), 6: shard(4)}
    write(folder, {f"train{number:08d}.tfrecords": data for number, data in parts.items()})
    found = only_set(client, folder)
    assert (found["name"], found["samples"], found["next_number"], found["redo"]) == ("train", 16, 7, [1, 2, 3, 4])
    assert faults(client, folder) == [
        ("shard_corrupt", "train00000004.tfrecords"),
        ("shard_empty", "train00000002.tfrecords"),
        ("shard_missing", "train00000001.tfrecords"),
        ("shard_short", "train00000005.tfrecords"),
        ("shard_truncated", "train00000003.tfrecords"),
    ]
    write(folder, {f"train{number:08d}.tfrecords": shard(4) for number in [*found["redo"], 5]})
    assert states(only_set(client, folder)) == [("ok", 4)] * 7
    assert faults(client, folder) == []


def test_an_evenly_split_series_has_no_short_shards(client, folder):
    write(folder, {f"t-0000{n}-of-00004": shard(count) for n, count in enumerate([3, 2, 3, 1])})
    assert faults(client, folder) == []


def test_samples_are_numbered_across_shards_and_pages(client, folder):
    many = b"".join(tfrecord.frame(b"x" * (number % 3)) for number in range(9000))
    write(folder, {"a-0-of-3": shard(2), "a-2-of-3": many, "b.tfrecord": shard(1)})
    client.sync(folder)
    page = client.samples(folder, name="a", start=1, limit=9000)["samples"]
    assert [sample["index"] for sample in page] == list(range(1, 9001))
    assert (page[0]["shard"], page[0]["width"], page[1]["width"]) == ("a-0-of-3", sizes(2)[1][0], None)
    assert [sample["length"] for sample in page[1:]] == [16 + number % 3 for number in range(8999)]
    assert client.samples(folder, name="a", start=5000, limit=3)["samples"] == page[4999:5002]
    assert client.samples(folder, name="a", start=9002)["samples"] == []
    with pytest.raises(BadRequest, match="a, b"):
        client.samples(folder)
    with pytest.raises(NotFound, match="a, b"):
        client.samples(folder, name="c")


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_a_shard_is_followed_as_it_grows_is_rewritten_and_goes(client, folder, wrap):
    path, data = folder / "t0.tfrecord", wrap(shard(30))
    for start in range(0, len(data), len(data) // 3 + 1):
        with path.open("ab") as file:
            file.write(data[start : start + len(data) // 3 + 1])
        assert only_set(client, folder)["redo"] == ([] if path.stat().st_size == len(data) else [0])
    assert [(s["width"], s["height"]) for s in client.samples(folder)["samples"]] == sizes(30)
    path.write_bytes(wrap(b"".join(reversed(records(40)))))
    assert [(s["width"], s["height"]) for s in client.samples(folder, sync="exact")["samples"]] == sizes(40)[::-1]
    path.unlink()
    assert client.shards(folder, sync="exact")["sets"] == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_litdata_samples_keep_their_numbers_past_missing_and_short_chunks(client, folder, layout):
    files = chunk_set([2, 2, 2, 3], layout)
    _, second, third, *_ = files
    del files[second]
    write(folder, files | {third: files[third][:10]})
    assert states(only_set(client, folder)) == [("ok", 2), ("missing", 2), ("truncated", 2), ("ok", 3)]
    widths = [sample["width"] for sample in client.samples(folder)["samples"]]
    assert widths == [10, 11, None, None, None, None, 10, 11, 12]
    assert faults(client, folder) == [("shard_missing", second), ("shard_truncated", third)]


def test_a_litdata_folder_is_followed_from_first_chunk_to_merge(client, folder):
    ranks = {rank: chunk_set([count], rank=rank) for rank, count in [(2, 1), (10, 3)]}
    indexes = {rank: files.pop("index.json") for rank, files in ranks.items()}
    write(folder, ranks[2] | ranks[10])
    assert faults(client, folder) == [("shard_unindexed", "chunk-10-0.bin")]
    write(folder, {f"{rank}.index.json": data for rank, data in indexes.items()})
    assert states(only_set(client, folder)) == [("ok", 1), ("ok", 3)]
    assert faults(client, folder) == [("shard_unmerged", "10.index.json")]
    merged = json.loads(indexes[2])
    merged["chunks"] += json.loads(indexes[10])["chunks"]
    write(folder, {"index.json": json.dumps(merged).encode()})
    for rank in ranks:
        (folder / f"{rank}.index.json").unlink()
    assert (faults(client, folder), only_set(client, folder)["samples"]) == ([], 4)
    write(folder, {"index.json": indexes[2][:-9]})
    assert ("shard_bad_index", "index.json") in faults(client, folder)


def test_a_chunk_that_litdata_decompressed_in_place_is_not_missing(client, folder):
    plain, packed = chunk_set([2]), chunk_set([2], "zstd-chunk")
    write(folder, {"index.json": packed["index.json"], "chunk-0-0.bin": plain["chunk-0-0.bin"]})
    assert (states(only_set(client, folder)), faults(client, folder)) == ([("ok", 2)], [])


def test_parquet_files_in_an_index_give_counts(client, folder):
    chunks = [{"filename": f"{name}.parquet", "chunk_size": 5, "chunk_bytes": 3} for name in "ab"]
    index = {"chunks": chunks, "config": {"item_loader": "ParquetLoader", "data_format": []}}
    write(folder, {"index.json": json.dumps(index).encode(), "a.parquet": b"PAR"})
    found = only_set(client, folder)
    assert (states(found), len(found["notes"])) == ([("ok", 5), ("missing", 5)], 1)


def test_another_programs_index_json_is_no_set(client, folder):
    write(folder, {"index.json": b'{"shards": []}'})
    assert (client.shards(folder, sync="exact")["sets"], faults(client, folder)) == ([], [])


def test_buckets_count_samples_only_on_request(client, folder):
    write(folder, chunk_set([2, 3]) | {"a.png": picture(8, 8), "sub/t.tfrecord": shard(4)})
    assert client.buckets(folder, sync="exact")["images"] == 1
    assert client.buckets(folder, shards=True)["images"] == 10


def test_a_moved_folder_keeps_its_sets_under_any_name(client, folder):
    name = os.fsdecode(b"caf\xe9 [b]")
    write(folder, {f"old/{name}-0-of-1": shard(2)})
    client.shards(folder, sync="exact")
    shutil.move(folder / "old", folder / name)
    found = only_set(client, folder)
    assert (found["dir"], found["name"], found["samples"]) == (str(folder / name), name, 2)


def test_the_command_shows_each_set_and_what_to_redo(client, folder, dsindex):
    write(folder, {"train00.tfrecords": shard(2), "train02.tfrecords": shard(2)[:-1]})
    text = dsindex("shards", folder, "--sync", "exact")
    assert "train02.tfrecords" in text and "truncated" in text and "Redo 1-2" in text
    assert json.loads(dsindex("shards", folder, "--json")) == client.shards(folder)


def test_idx_files_list_each_sound_record_and_replace_nothing_unasked(client, folder, dsindex, tmp_path):
    first, second = map(len, records(2))
    write(folder, {"a/t-0-of-1": shard(2), "t0.tfrecord": shard(2)[:-1]})
    command = "export", "tfrecord-index", folder, "--out", tmp_path
    assert "t0.tfrecord is truncated" in dsindex(*command)
    assert (tmp_path / "a/t-0-of-1.idx").read_text() == f"0 {first}\n{first} {second}\n"
    assert (tmp_path / "t0.idx").read_text() == f"0 {first}\n"
    assert "--force" in dsindex(*command, fails=True)
