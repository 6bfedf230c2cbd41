"""Our own trouble is not the file's, slow is not hung, and order doesn't depend on the clock's tick."""

import asyncio
import errno
import os

import pytest

from dsindex.errors import Unavailable
from dsindex.indexer.drive.file_systems import FileSystem
from dsindex.indexer.need import EVERYTHING, SHARDS
from dsindex.model import State
from shards.builders import records
from support.files import write, write_image
from support.stepping import RecordingDisk, SteppedClock, in_loop, rigged, until

ERRORS = [OSError(number, os.strerror(number)) for number in (errno.EIO, errno.EINVAL, errno.ESTALE)]


class FailingDisk(RecordingDisk):
    """`failures` maps a call to the errors that it raises, one each time."""

    def __init__(self, failures):
        super().__init__()
        self.failures = failures

    def _record(self, operation, path):
        super()._record(operation, path)
        if errors := self.failures.get((operation, os.path.basename(path))):
            raise errors.pop()


@pytest.fixture
def as_a_share(monkeypatch):
    """Every drive is of an unknown type, whose plain stats may be a minute old."""
    monkeypatch.setattr("dsindex.indexer.drive.mounts.of_type", lambda name: FileSystem())


@pytest.mark.parametrize("operation", ["stat", "open"])
@pytest.mark.parametrize("error", ERRORS, ids=repr)
@in_loop
async def test_a_passing_error_is_tried_again(tmp_path, data, operation, error):
    write_image(data / "a.png", 1, 2)
    async with rigged(tmp_path, FailingDisk({(operation, "a.png"): [error] * 2})) as rig:
        await rig.serve(data)
        assert (await rig.sizes(data, "exact"), rig.root().unreadable) == ({"a.png": (1, 2)}, 0)


@pytest.mark.parametrize("error", [ERRORS[0], MemoryError()], ids=repr)
@in_loop
async def test_an_error_that_lasts_flags_each_answer_and_is_no_verdict(tmp_path, data, error, monkeypatch):
    monkeypatch.setattr("dsindex.indexer.passes.FAILURE_WAIT_S", 0)
    write_image(data / "a.png", 1, 2)
    write_image(data / "b.png", 3, 4)
    write(data / "t.tfrecord", b"".join(records(2)))
    failures = {("open", name): [error] * 99 for name in ("a.png", "t.tfrecord")}
    async with rigged(tmp_path, FailingDisk(failures)) as rig:
        await rig.serve(data)
        assert await rig.sizes(data, "exact") == {"b.png": (3, 4)}
        assert await rig.db.read("SELECT max(state) FROM files") == [(State.FAILED,)]
        failures["open", "a.png"].clear()
        assert len(await rig.sizes(data, "exact")) == 2
        assert (await rig.scope(data, "exact", SHARDS)).caveats["unreadable_folders"] == 1
        failures.clear()
        assert (await rig.scope(data, "exact", SHARDS)).caveats["unreadable_folders"] == 0
        assert await rig.db.read("SELECT state, located FROM shards") == [("ok", 2)]


@in_loop
async def test_exact_waits_for_a_new_error_to_pass(tmp_path, data):
    write_image(data / "a.png", 1, 2)
    async with rigged(tmp_path, FailingDisk({("open", "a.png"): [ERRORS[0]] * 9})) as rig:
        await rig.serve(data)
        asking = asyncio.create_task(rig.sizes(data, "exact"))
        while not (await asyncio.wait([asking], timeout=0.05))[0]:
            await rig.clock.advance(0.3, wait=False)
        assert asking.result() == {"a.png": (1, 2)}


@pytest.mark.parametrize("call", [("open", "a.png"), ("stat", "a.png"), ("list", "data"), ("open", "t.tfrecord")])
@in_loop
async def test_a_shortage_stores_nothing_and_is_waited_out(tmp_path, data, call):
    write_image(data / "a.png", 1, 2)
    write(data / "t.tfrecord", b"".join(records(2)))
    failures = {call: [OSError(errno.EMFILE, "Too many open files")] * 99}
    async with rigged(tmp_path, FailingDisk(failures)) as rig:
        await rig.serve(data, ready=False)
        with pytest.raises(Unavailable, match="short of resources"):
            await rig.scope(data, "exact", EVERYTHING, timeout_s=1)
        assert (rig.root().state, rig.root().unreadable) == ("indexing", 0)
        failures.clear()
        await rig.scope(data, "exact", EVERYTHING)
        assert await rig.sizes(data) == {"a.png": (1, 2)}
        assert await rig.db.read("SELECT state, located FROM shards") == [("ok", 2)]


@in_loop
async def test_an_unreadable_folder_on_a_share_is_tried_at_each_poll(tmp_path, data, as_a_share):
    write_image(data / "sub/a.png", 1, 2)
    failures = {("list", "sub"): [OSError(errno.EACCES, "Permission denied")]}
    async with rigged(tmp_path, FailingDisk(failures)) as rig:
        await rig.serve(data, poll_interval=5)
        assert rig.root().unreadable == 1
        await rig.clock.advance(6)
        assert await rig.sizes(data) == {"sub/a.png": (1, 2)}


@pytest.mark.parametrize("operation", ["stat", "list"])
@in_loop
async def test_the_folder_at_which_a_share_failed_is_looked_at_on_its_return(tmp_path, data, operation, as_a_share):
    write_image(data / "sub/a.png", 1, 2)
    failures = {}
    async with rigged(tmp_path, FailingDisk(failures)) as rig:
        await rig.serve(data, poll_interval=3600)
        rig.disk.calls.clear()
        rig.disk.hold(operation, "sub")
        asking = asyncio.create_task(rig.sizes(data, "folders"))
        await until(lambda: "sub" in rig.disk.names(operation))
        failures.update({call: [ERRORS[0]] * 99 for call in [(operation, "sub"), ("stat", data.name)]})
        rig.disk.release()
        with pytest.raises(Unavailable, match="offline"):
            await asking
        write_image(data / "sub/new.png", 3, 4)
        failures.clear()
        await rig.clock.advance(1)
        await until(lambda: rig.root().state == "ready")
        assert await rig.sizes(data) == {"sub/a.png": (1, 2), "sub/new.png": (3, 4)}


@in_loop
async def test_a_listing_that_is_silent_for_half_a_minute_is_waited_for(tmp_path, data):
    write_image(data / "big/a.png", 1, 2)
    async with rigged(tmp_path) as rig:
        rig.disk.hold("list", "big")
        await rig.serve(data, ready=False, watch="poll", poll_interval=3600)
        await until(lambda: "big" in rig.disk.names("list"))
        await rig.clock.advance(30)
        assert rig.root().state == "indexing"
        rig.disk.release()
        assert await rig.sizes(data, "exact") == {"big/a.png": (1, 2)}


@in_loop
async def test_a_drive_that_was_given_up_on_and_did_answer_gets_more_time(tmp_path, data):
    write_image(data / "a.png", 1, 2)
    async with rigged(tmp_path) as rig:
        rig.disk.hold("open", "a.png")
        await rig.serve(data, ready=False, watch="poll", poll_interval=3600)
        await until(lambda: rig.disk.names("open"))
        await rig.clock.advance(15)
        await until(lambda: rig.root().state == "offline")
        rig.disk.release()
        rig.disk.hold("open", "a.png")
        while len(rig.disk.names("open")) < 2:
            await rig.clock.advance(1 if rig.root().state == "offline" else 0)
            await asyncio.sleep(0)
        await rig.clock.advance(15)
        assert rig.root().state == "indexing"
        rig.disk.release()
        assert await rig.sizes(data, "exact") == {"a.png": (1, 2)}


@in_loop
async def test_each_edit_is_seen_though_the_clock_stands_still(tmp_path, data, monkeypatch):
    monkeypatch.setattr(SteppedClock, "now", lambda clock: clock._time)
    async with rigged(tmp_path) as rig:
        await rig.serve(data, watch="poll")
        for width in range(1, 6):
            write_image(data / "a.png", width, 1)
            assert await rig.sizes(data, "exact") == {"a.png": (width, 1)}
