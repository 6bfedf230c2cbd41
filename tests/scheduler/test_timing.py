"""What happens by the clock: polls, sweeps, hangs and purges."""

import asyncio
import os
from types import SimpleNamespace

import pytest

from dsindex.errors import Unavailable
from support.files import write_image
from support.stepping import RecordingDisk, in_loop, rigged, until


@in_loop
async def test_poll_comes_at_its_interval_and_lists_only_the_folder_that_changed(tmp_path, data):
    write_image(data / "same/a.png", 1, 1)
    write_image(data / "changed/b.png", 1, 1)
    async with rigged(tmp_path) as rig:
        await rig.serve(data, watch="poll", poll_interval=30)
        write_image(data / "changed/new.png", 2, 2)
        rig.disk.calls.clear()
        await rig.clock.advance(29)
        assert rig.disk.calls == []
        await rig.clock.advance(2)
        assert (await rig.sizes(data))["changed/new.png"] == (2, 2)
        assert (rig.disk.names("list"), rig.disk.names("open")) == (["changed"], ["new.png"])
        assert "a.png" not in rig.disk.names("stat")


@in_loop
async def test_overwritten_file_is_found_by_the_sweep_and_not_before(tmp_path, data):
    write_image(data / "a.png", 1, 1)
    async with rigged(tmp_path) as rig:
        await rig.serve(data, watch="poll", poll_interval=30, sweep_interval=100)
        write_image(data / "a.png", 2, 2)
        for _ in range(3):
            await rig.clock.advance(31)
        assert await rig.sizes(data) == {"a.png": (1, 1)}
        await rig.clock.advance(31)
        assert await rig.sizes(data) == {"a.png": (2, 2)}


@in_loop
async def test_silent_drive_goes_offline_after_ten_seconds_and_returns_by_itself(tmp_path, data):
    write_image(data / "a.png", 1, 1)
    async with rigged(tmp_path) as rig:
        await rig.serve(data, watch="poll")
        rig.disk.calls.clear()
        rig.disk.hold("stat", data.name)
        asking = asyncio.create_task(rig.sizes(data, "exact"))
        await until(lambda: rig.disk.calls)
        await rig.clock.advance(9)
        assert (rig.root().state, asking.done()) == ("ready", False)
        await rig.clock.advance(2)
        with pytest.raises(Unavailable, match="No answer for 10 seconds"):
            await asking
        assert (rig.root().state, await rig.sizes(data)) == ("offline", {"a.png": (1, 1)})
        rig.disk.release()
        while rig.root().state == "offline":
            await rig.clock.advance(1)
        assert (await rig.sizes(data, "exact"), rig.disk.names("open")) == ({"a.png": (1, 1)}, [])


@in_loop
async def test_rows_of_a_vanished_folder_are_purged_after_a_minute_and_the_counts_follow(tmp_path, data):
    write_image(data / "kept/a.png", 1, 1)
    write_image(data / "gone/b.png", 2, 2)
    counts = "SELECT (SELECT count(*) FROM folders), (SELECT sum(n) FROM all_sizes), (SELECT sum(n) FROM sizes)"
    async with rigged(tmp_path) as rig:
        await rig.serve(data)
        os.rename(data / "gone", tmp_path / "out")
        assert await rig.sizes(data, "exact") == {"kept/a.png": (1, 1)}
        await rig.clock.advance(59)
        assert await rig.db.read(counts) == [(3, 2, 2)]
        await rig.clock.advance(2)
        assert await rig.db.read(counts) == [(2, 1, 1)]


class CoarseDisk(RecordingDisk):
    """Plays a file system such as FAT, whose times move every other second."""

    def stat(self, path, **options):
        info = super().stat(path, **options)
        fields = {name: getattr(info, name) for name in dir(info) if name.startswith("st_")}
        for name in ("st_mtime_ns", "st_ctime_ns"):
            fields[name] -= fields[name] % 2_000_000_000
        return SimpleNamespace(**fields)


@in_loop
async def test_image_rewritten_within_one_timestamp_tick_gets_its_new_size(tmp_path, data):
    write_image(data / "a.bmp", 4, 32)
    async with rigged(tmp_path, CoarseDisk()) as rig:
        await rig.serve(data, watch="poll")
        for size in ((8, 16), (16, 8), (4, 32)):
            write_image(data / "a.bmp", *size)
            assert await rig.sizes(data, "exact") == {"a.bmp": size}
