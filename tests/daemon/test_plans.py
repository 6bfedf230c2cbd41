"""Bucket summaries and batch plans."""

import os
from collections import Counter

import pytest

from dsindex_client import BucketBatchSampler, DataChanged
from support.files import write_image

SHAPES = [(64, 64), (96, 64), (64, 96), (200, 20), (70, 64)]
# Small blocks and windows, so that a hundred images are planned as millions are.
SMALL_WINDOWS = {"dsindex.queries.batches.BLOCK_IMAGES": 4, "dsindex.queries.batches.WINDOW_BLOCKS": 5}


@pytest.fixture
def paths(data):
    return [str(write_image(data / f"{n % 3}/{n}.png", *SHAPES[n * n % 7 % 5])) for n in range(101)]


def test_summary_gives_crop_upscaling_and_batches_for_each_bucket(serve, data):
    for n, size in enumerate([(200, 200), (200, 200), (40, 20), (400, 100)]):
        write_image(data / f"{n}.png", *size)
    summary = serve(data).client.buckets(data, {"policy": "custom", "sizes": "64x64,128x64,16x128"}, batch_size=2)
    assert [tuple(bucket.values()) for bucket in summary["buckets"]] == [
        (16, 128, 0, 0, 0, 0, 0, 0),
        (64, 64, 2, 0, 0, 0, 1, 0),
        (128, 64, 2, 0.25, 0.5, 1, 1, 0),
    ]
    assert (summary["images"], summary["mean_crop"], summary["batches"], summary["step"]) == (4, 0.125, 2, 16)
    assert summary["trainer_default"]["buckets"] == 65


def test_image_with_no_bucket_is_null_and_the_rest_go_on(serve, data):
    write_image(data / "a.png", 63, 500)
    write_image(data / "b.png", 500, 300)
    client, policy = serve(data).client, {"policy": "sd-scripts", "no_upscale": True}
    assert [row[4:] for row in client.assignments(data, policy)] == [(None,) * 6, (448, 256, 500, 300, 26, 22)]
    assert client.buckets(data, policy)["unassigned"] == client.batch_plan(data, policy)["unassigned"] == 1


def test_summary_agrees_with_assignments_in_every_scope_however_sizes_are_counted(serve, data, paths):
    write_image(data / "top.png", 10, 90)
    client = serve(data, limits={"dsindex.store.sizes._IMAGES_PER_QUERY": 20}).client
    os.rename(data / "2", data / "0/2")  # leaves rows that belong to no folder for a while
    for folder, recursive in ((data, True), (data, False), (data / "0", True), (data / "1", True)):
        for policy in ({}, {"policy": "optimal", "count": 3}):
            summary = client.buckets(folder, policy, recursive=recursive, sync="exact")
            counted = Counter(row[4:6] for row in client.assignments(folder, policy, recursive=recursive))
            assert {(b["width"], b["height"]): b["images"] for b in summary["buckets"] if b["images"]} == counted


@pytest.mark.parametrize("limits", [None, SMALL_WINDOWS])
def test_ranks_get_equally_many_batches_that_cover_the_data(serve, data, paths, limits):
    client = serve(data, limits=limits).client
    bucket_of = {row.path: row[4:6] for row in client.assignments(data)}
    for world_size, batch_size, drop_last in [
        (1, 4, False),
        (3, 4, False),
        (4, 7, False),
        (11, 500, False),
        (3, 4, True),
        (5, 60, True),
    ]:
        plan = {"world_size": world_size, "batch_size": batch_size, "drop_last": drop_last}
        ranks = [list(client.batches(data, rank=rank, **plan)) for rank in range(world_size)]
        figures = client.batch_plan(data, **plan)
        assert {len(batches) for batches in ranks} == {figures["batches"]}
        dealt = [batch for batches in ranks for batch in batches]
        assert all({bucket_of[path] for path in batch.paths} == {batch.bucket} for batch in dealt)
        distinct = {tuple(batch.paths) for batch in dealt}
        seen = [path for batch in distinct for path in batch]
        assert len(seen) == len(set(seen)) == len(paths) - figures["dropped"]
        assert len(dealt) - len(distinct) == figures["repeated"] < world_size
        assert all(len(batch) == batch_size for batch in distinct) if drop_last else figures["dropped"] == 0


def test_plan_is_fixed_by_seed_and_epoch_across_daemons_and_a_change_is_a_409(serve, data, paths):
    first, second = serve(data), serve(data)
    plan = {"batch_size": 4, "seed": 1, "epoch": 2, "fingerprint": first.client.batch_plan(data)["fingerprint"]}
    batches = list(first.client.batches(data, **plan))
    (data / "0/0.txt").write_text("a caption changes no batch")
    assert list(second.client.batches(data, sync="exact", **plan)) == batches
    assert list(first.client.batches(data, **plan | {"epoch": 3})) != batches
    assert list(first.client.batches(data, **plan | {"seed": 2})) != batches
    write_image(paths[0], 65, 64)
    assert first.get("/v1/batches", dir=data, sync="exact", **plan).status == 409
    assert first.get("/v1/batches", dir=data, rank=1).status == 422


def test_sampler_yields_keys_or_indices_and_notices_a_change(serve, data, paths):
    client = serve(data).client
    keyed, indexed = (BucketBatchSampler(client, data, batch_size=8, paths=each) for each in (None, paths))
    assert [[paths[index] for index in batch] for batch in indexed] == [[path for path, _ in batch] for batch in keyed]
    first_epoch = list(keyed)
    keyed.set_epoch(1)
    assert len(first_epoch) == len(keyed)
    assert list(keyed) != first_epoch
    with pytest.raises(DataChanged):
        list(BucketBatchSampler(client, data, batch_size=8, paths=paths[1:]))
