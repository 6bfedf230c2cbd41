"""What a training loop of one's own takes from the client: captions, and batches."""

import os
import pickle
from collections import Counter

import pytest

from dsindex_client import BadRequest, BucketBatchSampler, Client, DataChanged, DsindexWarning, Incomplete
from support.files import write, write_image
from support.videos import write_video


@pytest.fixture
def pets(folder):
    for number in range(7):
        write_image(folder / f"cats/{number}.png", 64, 64 if number % 2 else 32)
    for number in range(3):
        write_image(folder / f"dogs/{number}.png", 64, 64)
    return folder / "cats", folder / "dogs"


def test_each_image_comes_with_its_caption_as_an_export_has_it(served, folder):
    for stem in "abc":
        write_image(folder / f"{stem}.png", 8, 8)
    write(folder / "a.txt", "\ufeffA Cat\r\nasleep \r\n")
    write(folder / "a.caption", "another")
    write(folder / "b.caption", "猫")
    write_video(folder / "d.mp4", 3, caption="a walk")

    def texts(client=served.client, **options):
        return {os.path.relpath(path, folder): text for path, text in client.captions(folder, **options)}

    with pytest.warns(DsindexWarning, match="1 file has no caption"):
        assert texts() == {"a.png": "A Cat\nasleep", "b.png": "猫", "c.png": ""}
    assert texts(extension=".caption", filters={"name": "a.*"}) == {"a.png": "another"}
    assert texts(videos=True) == {"d.mp4": "a walk"}
    with pytest.raises(BadRequest, match="doesn't read 'tags'"):
        texts(extension="tags")
    write(folder / "c.txt", b"caf\xe9")
    with pytest.raises(Incomplete, match=r"c\.png"):
        texts()
    assert list(texts(Client(served.url, allow_unreadable=True))) == ["a.png", "b.png"]


@pytest.mark.parametrize("policy", [None, {"policy": "optimal", "count": 2}])
@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_share_out_several_folders_with_their_repeats(served, pets, policy, drop_last):
    cats, dogs = pets
    options = {"batch_size": 2, "world_size": 3, "drop_last": drop_last}
    ranks = [BucketBatchSampler(served.client, {cats: 1, dogs: 4}, policy, rank=rank, **options) for rank in range(3)]
    assert {len(each) for each in ranks} == {len(list(each)) for each in ranks} == {3 if drop_last else 4}
    batches = [batch for turn in zip(*ranks, strict=True) for batch in turn][:10]
    assert all(len({bucket for _, bucket in batch}) == 1 for batch in batches)
    seen = Counter(os.path.basename(os.path.dirname(path)) for batch in batches for path, _ in batch)
    assert seen.total() == 18 if drop_last else seen == {"cats": 7, "dogs": 12}
    assert len({bucket for batch in batches for _, bucket in batch}) == 2


def test_it_keeps_its_dataset_and_needs_no_daemon_once_it_is_made(serve, data):
    for number in range(9):
        write_image(data / f"{number}.png", 64, 64)
    daemon = serve(data)
    sampler = BucketBatchSampler(daemon.client, data, batch_size=2)
    first = list(sampler)
    assert sampler.fingerprint == daemon.client.batch_plan(data)["fingerprint"]
    write_image(data / "new.png", 64, 64)
    with pytest.raises(DataChanged):
        BucketBatchSampler(daemon.client, data, batch_size=2, fingerprint=sampler.fingerprint)
    daemon.stop()
    assert list(pickle.loads(pickle.dumps(sampler))) == first
    sampler.set_epoch(1)
    assert list(sampler) != first and sorted(sum(sampler, [])) == sorted(sum(first, []))  # noqa: RUF017


def test_a_folder_that_gives_no_batch_is_refused(served, folder, pets):
    cats, dogs = pets
    (folder / "birds").mkdir()
    for dirs, options, why in (
        ([cats, folder / "birds"], {}, "birds gives no batch: it has no readable image"),
        (dogs, {"drop_last": True}, "none of its buckets fills one of 4"),
        ([(dogs, 2)], {"drop_last": True, "world_size": 2}, "fewer full batches than the 2 ranks"),
        ({cats: 0}, {}, "a whole number from 1"),
        (cats, {"rank": 1}, "Ranks count from 0"),
    ):
        with pytest.raises(BadRequest, match=why):
            BucketBatchSampler(served.client, dirs, batch_size=4, **options)
