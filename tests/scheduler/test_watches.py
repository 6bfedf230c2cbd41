"""When events fail, or there is no inotify."""

import errno

import pytest
from watchdog.observers.inotify_c import InotifyFD

from dsindex.indexer import watch
from support.files import write_image
from support.stepping import in_loop, rigged, until


@in_loop
async def test_folders_past_the_watch_limit_are_polled_until_it_is_raised(tmp_path, data, monkeypatch):
    def limited(reader, path, *rest, add=InotifyFD.add_callback):
        if path.endswith(b"unwatched"):
            raise OSError(errno.ENOSPC, "inotify watch limit reached")
        return add(reader, path, *rest)

    monkeypatch.setattr(InotifyFD, "add_callback", limited)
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


@pytest.mark.parametrize("sync", ["none", "exact"])
@in_loop
async def test_dead_observer_is_replaced_and_what_it_missed_is_found(tmp_path, data, monkeypatch, sync):
    def fragile(reader, event, handle=InotifyFD.handle_event):
        return reader.stop() if event.name == b"poison" else handle(reader, event)

    monkeypatch.setattr(InotifyFD, "handle_event", fragile)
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
