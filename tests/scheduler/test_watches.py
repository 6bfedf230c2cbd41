"""When events fail, or there is no inotify."""

import errno
import os
from pathlib import Path

import pytest

from dsindex.indexer import watch
from dsindex.indexer.watch.inotify_reader import InotifyReader
from support.files import write_image
from support.stepping import in_loop, rigged, until


@in_loop
async def test_folders_past_the_watch_limit_are_polled_until_it_is_raised(tmp_path, data, monkeypatch):
    def limited(reader, key, path, add=InotifyReader.watch):
        if path.endswith("unwatched"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return add(reader, key, path)

    monkeypatch.setattr(InotifyReader, "watch", limited)
    (data / "unwatched").mkdir()
    async with rigged(tmp_path) as rig:
        await rig.serve(data)
        assert (rig.root().watch, "max_user_watches" in rig.root().last_error) == ("poll", True)
        write_image(data / "unwatched/a.png", 1, 1)
        await rig.clock.advance(31)
        assert await rig.sizes(data) == {"unwatched/a.png": (1, 1)}
        write_image(data / "unwatched/a.png", 2, 2)
        assert await rig.sizes(data, "exact") == {"unwatched/a.png": (2, 2)}
        monkeypatch.undo()
        for _ in range(3):  # the rest after a poll, the next poll, and the tick that notices
            await rig.clock.advance(31)
        assert rig.root().watch == "events"


def kernel_watches():
    infos = (Path("/proc/self/fdinfo", fd) for fd in os.listdir("/proc/self/fd"))
    return sum(info.read_text().count("inotify wd:") for info in infos if info.exists())


@in_loop
async def test_a_watch_lasts_while_some_path_leads_to_its_folder(tmp_path, data):
    write_image(data / "a/1.png", 1, 1)
    (data / "link").symlink_to("a")
    async with rigged(tmp_path) as rig:
        await rig.serve(data, poll_interval=1e9)
        watches = kernel_watches()
        (data / "link").unlink()
        (data / "a").rename(data / "moved")
        await rig.sizes(data, "exact")
        await rig.clock.advance(2)
        write_image(data / "moved/1.png", 2, 2)
        assert (await rig.sizes(data, "exact"), kernel_watches()) == ({"moved/1.png": (2, 2)}, watches)
        (data / "moved").rename(tmp_path / "outside")
        assert await rig.sizes(data, "exact") == {}
        await rig.clock.advance(2)
        assert kernel_watches() == watches - 1


@pytest.mark.parametrize("sync", ["none", "exact"])
@in_loop
async def test_dead_observer_is_replaced_and_what_it_missed_is_found(tmp_path, data, monkeypatch, sync):
    def fragile(reader, event, handle=InotifyReader.handle_event):
        if event.name == b"poison":
            reader.stop()
        if reader.should_keep_running():
            handle(reader, event)

    monkeypatch.setattr(InotifyReader, "handle_event", fragile)
    async with rigged(tmp_path) as rig:
        await rig.serve(data, poll_interval=1e9)
        (data / "poison").touch()
        write_image(data / "missed.png", 1, 1)
        if sync == "none":
            while not rig.root().events_lost:
                await rig.clock.advance(1)
            await until(lambda: rig.root().images)
        assert await rig.sizes(data, sync) == {"missed.png": (1, 1)}
        assert "observer has stopped" in rig.root().last_error
        await until(lambda: rig.root().state == "ready")
        write_image(data / "later.png", 2, 2)
        await until(lambda: rig.root().images == 2)


@in_loop
async def test_portable_observer_hints_at_changes_and_exact_does_not_rely_on_it(tmp_path, data, monkeypatch):
    monkeypatch.setattr(watch, "HAS_INOTIFY", False)
    write_image(data / "a/old.png", 1, 1)
    async with rigged(tmp_path) as rig:
        await rig.serve(data)
        write_image(data / "a/new.png", 2, 2)
        await until(lambda: rig.root().images == 2 and rig.root().state == "ready")
        rig.disk.calls.clear()
        await rig.sizes(data, "exact")
        assert set(rig.disk.names("stat")) == {data.name, "a", "old.png", "new.png"}
