"""Drive operations are the cost, so they are counted."""

import os
from concurrent.futures import ThreadPoolExecutor

from dsindex.indexer.drive.name_cache import needing_lookup
from support.daemon import wait_for
from support.files import write, write_image, write_npz

NEVER_POLL = ("--poll-interval", 3600)


def fill(folder, count, *, cached=False):
    for n in range(count):
        write_image(folder / f"{n}.png", 10 + n % 7, 20)
        if cached:
            write(folder / f"{n}.txt", "a caption")
            write_npz(folder / f"{n}_{10 + n % 7:04}x0020_flux.npz")


def test_sizes_come_from_cache_names_long_before_the_headers_are_read(serve, slow_drive):
    drive = slow_drive("hdd")
    fill(drive.backing, 600, cached=True)
    write_image(drive.backing / "uncached.png", 3, 4)
    daemon = serve(drive.path, ready=False)
    *pages, end = daemon.get("/v1/images", dir=drive.path, sync="none").lines()
    assert dict(zip(pages[0]["name"], pages[0]["width"], strict=True)) == {
        **{f"{n}.png": 10 + n % 7 for n in range(600)},
        "uncached.png": 3,
    }
    assert end["unverified"] > 300
    assert daemon.client.image(drive.path / "99.png", sync="none")["size_source"] == "cache_name"
    assert daemon.get("/readyz").status == 503


def test_header_wins_over_a_cache_name(serve, data):
    write_image(data / "a.png", 30, 20)
    write_npz(data / "a_0064x0064_flux.npz")
    record = serve(data, ready=False).client.image(data / "a.png", sync="exact")
    assert (record["width"], record["size_source"]) == (30, "header")


def test_first_index_lists_once_and_spends_three_operations_an_image(serve, slow_drive):
    drive = slow_drive()
    fill(drive.backing / "a", 300)
    with drive.counting() as used:
        serve(drive.path, *NEVER_POLL)
    assert (used["list"], used["open"], used["read"]) == (2, 300, 300)
    assert used["total"] <= 3.1 * 300


def test_the_index_as_it_is_answers_with_no_drive_operation(serve, slow_drive):
    drive = slow_drive()
    fill(drive.backing / "a", 20, cached=True)
    client = serve(drive.path / "a", *NEVER_POLL).client
    with drive.counting() as used:
        assert client.sizes([drive.path / "a/0.png", drive.path / "a/none.png"], sync="none") == [(10, 20), None]
        assert client.buckets(drive.path / "a", sync="none")["images"] == 20
        assert len(list(client.assignments(drive.path / "a", sync="none"))) == 20
        assert len(list(client.entries(drive.path / "a", sync="none"))) == 60
    assert used["total"] == 0


def test_restart_reopens_only_what_changed_and_lists_each_folder_once(serve, slow_drive):
    drive = slow_drive()
    for folder in "abc":
        fill(drive.backing / folder, 10, cached=True)
    daemon = serve(drive.path, *NEVER_POLL)
    daemon.stop()
    write_image(drive.backing / "a/new.png", 5, 5)
    drive.unmount()
    drive.mount()
    with drive.counting() as used:
        daemon.start().wait_ready()
    assert (used["open"], used["list"]) == (1, 4)
    assert len(daemon.sizes(drive.path)) == 31


def test_one_changed_file_on_a_watched_root_costs_no_listing_and_exact_costs_no_stat_per_file(serve, slow_drive):
    drive = slow_drive()
    fill(drive.backing, 200)
    daemon = serve(drive.path, "--watch", "events", *NEVER_POLL)
    with drive.counting() as used:
        write_image(drive.path / "7.png", 99, 1)
        write_image(drive.path / "new.png", 98, 1)
        sizes = daemon.sizes(drive.path, "exact")
    assert (sizes["7.png"], sizes["new.png"]) == ((99, 1), (98, 1))
    assert used["list"] == 0
    assert used["stat"] < 20


def test_moved_folder_keeps_its_facts_without_reopening_a_file(serve, slow_drive):
    for watch in ("events", "poll"):
        drive = slow_drive()
        fill(drive.backing / "x/before/deep", 20, cached=True)
        (drive.backing / "y").mkdir()
        daemon = serve(drive.path, "--watch", watch, *NEVER_POLL)
        with drive.counting() as used:
            os.rename(drive.path / "x/before", drive.path / "y/after")
            assert sorted(daemon.sizes(drive.path, "exact")) == sorted(f"y/after/deep/{n}.png" for n in range(20))
            daemon.wait_ready()
        assert used["open"] == 0


def test_concurrent_exact_callers_share_their_passes(serve, slow_drive):
    drive = slow_drive("hdd")
    fill(drive.backing, 150)
    daemon = serve(drive.path, *NEVER_POLL)
    before = daemon.root()["drive_operations"]["stat"]
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(lambda _: len(daemon.sizes(drive.path, "exact")), range(16))) == [150] * 16
    # Those who came after a pass began need one more between them, and not one each.
    assert daemon.root()["drive_operations"]["stat"] - before < 2.5 * 150


def test_exact_on_a_polled_root_costs_one_stat_a_file_whether_the_kernel_holds_its_name_or_not(serve, slow_drive):
    drive = slow_drive()
    fill(drive.backing, 100)
    daemon = serve(drive.path, *NEVER_POLL)
    last = max(drive.backing.iterdir(), key=lambda path: path.stat().st_ino).name
    wait_for(lambda: needing_lookup(drive.path, [last]))
    for width in 91, 92:
        write_image(drive.backing / "5.png", width, 1)
        with drive.counting() as used:
            assert daemon.sizes(drive.path, "exact")["5.png"] == (width, 1)
        assert used["stat"] <= 115


def test_exact_sizes_of_a_few_paths_stat_those_alone(serve, slow_drive):
    drive = slow_drive()
    fill(drive.backing, 200)
    client = serve(drive.path, *NEVER_POLL).client
    write_image(drive.backing / "5.png", 1, 2)
    with drive.counting() as used:
        assert client.sizes([drive.path / "5.png"], sync="exact") == [(1, 2)]
    assert used["total"] < 10


def test_poll_stats_folders_and_no_files(serve, slow_drive):
    drive = slow_drive()
    fill(drive.backing / "a", 100)
    daemon = serve(drive.path, "--poll-interval", 0.05, "--sweep-interval", 3600)
    before = daemon.root()["drive_operations"]
    with drive.counting() as used:
        wait_for(lambda: daemon.root()["drive_operations"]["stat"] > before["stat"] + 12)
    assert used["list"] == used["open"] == 0
    assert used["stat"] < 30
