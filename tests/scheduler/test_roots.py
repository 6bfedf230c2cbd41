"""A root starts and stops by itself, while the others go on."""

import asyncio
import threading

import pytest

from dsindex.errors import Unknown
from support.files import write_image
from support.stepping import in_loop, rigged, until


@pytest.mark.parametrize("watch", ["events", "poll"])
@in_loop
async def test_stopped_root_keeps_its_rows_and_catches_up_when_started_again(tmp_path, data, watch):
    for name in ("one/same.png", "one/sub/edited.png", "one/gone.png", "two/a.png"):
        write_image(data / name, 1, 1)
    async with rigged(tmp_path) as rig:
        await rig.serve(data / "two", watch=watch, io_threads=1)
        before = set(threading.enumerate())
        await rig.serve(data / "one", watch=watch)
        its_threads = set(threading.enumerate()) - before
        await rig.indexer.stop_root(str(data / "one"))
        await until(lambda: its_threads and not any(thread.is_alive() for thread in its_threads))
        with pytest.raises(Unknown, match="outside every root"):
            await rig.sizes(data / "one")
        write_image(data / "two/b.png", 2, 2)
        assert list(await rig.sizes(data / "two", "exact")) == ["a.png", "b.png"]

        write_image(data / "one/sub/edited.png", 3, 3)
        (data / "one/gone.png").unlink()
        rig.disk.calls.clear()
        await rig.serve(data / "one", watch=watch)
        assert await rig.sizes(data / "one") == {"same.png": (1, 1), "sub/edited.png": (3, 3)}
        assert (rig.disk.names("open"), rig.root(1).images) == (["edited.png"], 2)


@in_loop
async def test_root_stops_while_its_drive_hangs_and_a_waiting_query_is_told(tmp_path, data):
    write_image(data / "a.png", 1, 1)
    async with rigged(tmp_path) as rig:
        rig.disk.hold("open", "a.png")
        await rig.serve(data, ready=False)
        asking = asyncio.create_task(rig.sizes(data))
        await until(lambda: rig.disk.names("open"))
        await rig.indexer.stop_root(str(data))
        with pytest.raises(Unknown, match="outside every root"):
            await asking
        rig.disk.release()
        await rig.serve(data)
        assert await rig.sizes(data) == {"a.png": (1, 1)}


@in_loop
async def test_folders_made_under_a_mount_point_are_no_dataset_even_before_the_unmount_is_noticed(tmp_path, slow_drive):
    drive = slow_drive()
    write_image(drive.backing / "sub/a.png", 1, 1)
    async with rigged(tmp_path) as rig:
        await rig.serve(drive.path, poll_interval=0.1)
        drive.unmount()
        (drive.path / "sub").mkdir()
        for _ in range(3):  # polls, all before the mount table is read again
            await rig.clock.advance(0.11)
        assert (rig.root().state, rig.root().images) == ("offline", 1)
