"""On a drive like S3, only a file's leaving shows that it may have taken the place of one that looks the same."""

import errno
import os
import stat
import zlib

import pytest

from dsindex.indexer.drive.file_systems import FileSystem, Inodes
from support.files import write, write_image
from support.stepping import RecordingDisk, in_loop, rigged, until


class TimelessDisk(RecordingDisk):
    """All files and folders have the same times, for good, and a file's inode goes with its name.

    A shortage keeps the file `put_off` from being looked at.
    """

    put_off = None

    def stat(self, path, **options):
        is_put_off = os.path.basename(path) == self.put_off
        info = super().stat(path, **options)
        if is_put_off:
            raise OSError(errno.EMFILE, "Too many open files")
        times = dict.fromkeys(["st_atime_ns", "st_mtime_ns", "st_ctime_ns"], 10**18)
        inode = zlib.crc32(os.fsencode(os.path.basename(path))) if stat.S_ISREG(info.st_mode) else info.st_ino
        return os.stat_result((info.st_mode, inode, *info[2:]), times | {"st_blocks": info.st_blocks})


@pytest.mark.parametrize("inodes", [Inodes.ARBITRARY, Inodes.HINTS])
@pytest.mark.parametrize("folder_goes_too", [False, True])
@in_loop
async def test_a_file_that_waits_to_be_read_again_is_still_followed(
    tmp_path, data, monkeypatch, inodes, folder_goes_too
):
    monkeypatch.setattr("dsindex.indexer.drive.mounts.of_type", lambda name: FileSystem(inodes=inodes))
    for path, size in {"a/kept.bmp": (4, 32), "a/deleted.bmp": (8, 16), "b/moved.bmp": (16, 8)}.items():
        write_image(data / path, *size)
    write(data / "notes.txt", "By this file the root is recognised.")
    async with rigged(tmp_path, TimelessDisk()) as rig:
        await rig.serve(data)
        rig.disk.calls.clear()
        rig.disk.put_off = "moved.bmp"
        (data / "a/deleted.bmp").unlink()
        assert await rig.sizes(data / "a", "exact") == {"kept.bmp": (4, 32)}
        await until(lambda: "moved.bmp" in rig.disk.names("stat"))
        (data / "b/moved.bmp").rename(data / "a/kept.bmp")
        if folder_goes_too:
            (data / "b").rmdir()
        rig.disk.put_off = None
        await rig.scope(data, "exact")
        assert await rig.sizes(data, "exact") == {"a/kept.bmp": (16, 8)}
