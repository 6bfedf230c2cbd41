"""Background work keeps a drive busy without making its queue long."""

import pytest

from dsindex.indexer.drive.pace import Pace


@pytest.mark.parametrize(
    ("file_s", "served_at_once", "limits"),
    [(0.012, 1, {2, 4}), (0.006, 32, {64}), (0.15, 100, {32, 64}), (0.06, 8, {8, 16})],
    ids=["one disk", "a quick share", "a distant share", "eight disks"],
)
def test_it_settles_near_what_the_drive_can_serve(file_s, served_at_once, limits):
    pace, seen = Pace(36), []
    for _ in range(3000):
        pace.note(file_s * max(1, min(pace.limit, 36) / served_at_once))
        seen.append(pace.limit)
    assert set(seen[1000:]) == limits
