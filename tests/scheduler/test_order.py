"""What is read first, and who goes ahead of whom."""

import asyncio

import pytest

from dsindex.errors import Unavailable
from dsindex.indexer.indexer import Want
from dsindex.indexer.need import HEADERS, NAMES, SHARDS
from dsindex.indexer.passes import WaitOptions
from shards.builders import records
from support.files import write, write_image, write_npz
from support.stepping import in_loop, rigged, until


@in_loop
async def test_first_index_lists_every_folder_then_reads_images_then_the_rest(tmp_path, data):
    for folder in ("a", "b", "b/c"):
        write(data / folder / "0.txt", "a cat")
        write_npz(data / folder / "0_flux_te.npz")
        write_image(data / folder / "z.png", 1, 1)
    async with rigged(tmp_path) as rig:
        rig.disk.hold("list", "c")
        rig.disk.hold("open", "z.png")
        await rig.serve(data, ready=False, io_threads=8)
        await until(lambda: "c" in rig.disk.names("list") and rig.root().folders == 4)
        assert rig.disk.names("open") == []
        rig.disk.release("list")
        await until(lambda: len(rig.disk.names("open")) == 3)
        assert (rig.disk.names("open"), len(rig.disk.names("list"))) == (["z.png"] * 3, 4)
        rig.disk.release()
        await until(lambda: rig.root().state == "ready")
        assert sorted(rig.disk.names("open")[3:]) == ["0.txt"] * 3 + ["0_flux_te.npz"] * 3


@in_loop
async def test_query_goes_ahead_of_a_first_index(tmp_path, data):
    for number in range(100):
        write_image(data / f"big/{number}.png", 1, 1)
    async with rigged(tmp_path) as rig:
        for number in range(100):
            rig.disk.hold("open", f"{number}.png")
        await rig.serve(data, ready=False, io_threads=1, watch="poll")
        await until(lambda: rig.disk.names("open"))
        write_image(data / "small/wanted.png", 2, 3)
        asking = asyncio.create_task(rig.sizes(data / "small", "folders"))
        with pytest.raises(Unavailable):
            await rig.scope(data / "small", "folders", timeout_s=0.05)
        rig.disk.release()
        assert await asking == {"wanted.png": (2, 3)}
        # The one in hand, and one more as the trickle that keeps background work alive.
        assert rig.disk.names("open").index("wanted.png") <= 2


@in_loop
async def test_images_are_indexed_while_a_shard_beside_them_is_being_read(tmp_path, data):
    write(data / "t0.tfrecord", b"".join(records(2)))
    async with rigged(tmp_path) as rig:
        rig.disk.hold("open", "t0.tfrecord")
        await rig.serve(data, ready=False, io_threads=1)
        await until(lambda: rig.disk.names("open"))
        write_image(data / "a.png", 5, 6)
        assert await rig.sizes(data, "exact") == {"a.png": (5, 6)}
        with pytest.raises(Unavailable):
            await rig.scope(data, need=SHARDS, timeout_s=0.05)
        assert rig.root().state == "indexing"
        rig.disk.release()
        await rig.scope(data, need=SHARDS)
        assert await rig.db.read("SELECT located FROM shards") == [(2,)]


@in_loop
async def test_one_sync_id_serves_several_scopes_and_a_retry_syncs_none_again(tmp_path, data):
    for name in ("one", "two"):
        (data / name).mkdir()
    async with rigged(tmp_path) as rig:
        await rig.serve(data, watch="poll")
        rig.disk.calls.clear()
        rig.disk.hold("stat", "two")
        wants, extras = [Want(str(data / name), NAMES) for name in ("one", "two")], [Want("/elsewhere", NAMES)]
        with pytest.raises(Unavailable) as first:
            await rig.indexer.scopes(wants, WaitOptions("exact", 0.05), extras)
        with pytest.raises(Unavailable) as second:
            await rig.indexer.scopes(wants, WaitOptions("exact", 0.05, first.value.sync_id), extras)
        assert second.value.sync_id == first.value.sync_id
        rig.disk.release()
        scopes = await rig.indexer.scopes(wants, WaitOptions("exact", 60, first.value.sync_id), extras)
        assert [scope.folders[0].path for scope in scopes] == [want.path for want in wants]
        assert [rig.disk.names("stat").count(name) for name in ("one", "two")] == [1, 1]


@pytest.mark.parametrize("work", ["a first index", "the sweep after a restart"])
@in_loop
async def test_background_work_stops_for_a_query_in_its_folder_and_later_does_the_rest(tmp_path, data, work):
    names = [f"{number:02}.png" for number in range(60)]
    for name in names:
        write_image(data / name, 1, 1)
    if work != "a first index":
        async with rigged(tmp_path) as rig:
            await rig.serve(data, watch="poll")
    for name in names:
        write_image(data / name, 2, 2)
    async with rigged(tmp_path) as rig:
        for name in names:
            rig.disk.hold("open", name)
        await rig.serve(data, ready=False, io_threads=1, watch="poll")
        await until(lambda: rig.disk.names("open"))
        wanted, sync = {str(data): names[-1:]}, "none" if work == "a first index" else "exact"
        with pytest.raises(Unavailable):
            await rig.indexer.holders(wanted, HEADERS, WaitOptions(sync, 0.05))
        rig.disk.release()
        await until(lambda: rig.root().state == "ready")
        assert rig.disk.names("open").index(names[-1]) < 10
        assert await rig.sizes(data) == dict.fromkeys(names, (2, 2))


@in_loop
async def test_a_sync_after_a_restart_does_not_follow_the_background_through_every_folder(tmp_path, slow_drive):
    drive, names = slow_drive(), [str(number) for number in range(200)]
    for name in names:
        (drive.backing / name).mkdir()
    async with rigged(tmp_path) as rig:
        await rig.serve(drive.path)
    async with rigged(tmp_path) as rig:
        for name in names:
            rig.disk.hold("list", name)
        await rig.serve(drive.path, ready=False, io_threads=8)
        await until(lambda: len(rig.disk.names("list")) > 8)
        wants = [Want(str(drive.path), NAMES, recursive=True)]
        with pytest.raises(Unavailable) as begun:
            await rig.indexer.scopes(wants, WaitOptions("folders", 0.05))
        rig.disk.release()
        await rig.indexer.scopes(wants, WaitOptions("folders", 60, begun.value.sync_id))
        assert set(names) < set(rig.disk.names("list")) and len(rig.disk.names("list")) < 250


@pytest.mark.parametrize("deleted", ["one file of each folder", "all the known files"])
@in_loop
async def test_making_sure_that_files_are_gone_is_not_held_back_as_background_work(tmp_path, data, deleted):
    """The clock stands still, so background work gets a single call while a query waits."""
    for folder in "xyz":
        write_image(data / folder / "old.png", 1, 2)
        if deleted == "one file of each folder":
            write_image(data / folder / "kept.png", 3, 4)
    async with rigged(tmp_path) as rig:
        await rig.serve(data, watch="poll")
        for folder in "xyz":
            (data / folder / "old.png").unlink()
            write_image(data / folder / "kept.png", 3, 4)
        assert await rig.sizes(data, "exact") == {f"{folder}/kept.png": (3, 4) for folder in "xyz"}
