import os

import pytest

from dsindex.indexer.drive.forced_stat import forced_stat


@pytest.mark.parametrize("follow", [True, False])
def test_a_forced_stat_has_the_fields_of_a_plain_one(tmp_path, follow):
    (tmp_path / "file").write_text("content")
    os.utime(tmp_path / "file", ns=(1_000_000_007, -2_000_000_003))
    (link := tmp_path / "link").symlink_to("file")
    forced, plain = forced_stat(str(link), follow=follow), os.stat(link, follow_symlinks=follow)
    fields = "st_atime_ns", "st_mtime_ns", "st_ctime_ns", "st_blksize", "st_blocks"
    assert (*forced, *(getattr(forced, name) for name in fields)) == (
        *plain,
        *(getattr(plain, name) for name in fields),
    )
