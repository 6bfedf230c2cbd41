"""What the layer costs and saves on a slow drive."""

import pytest

from dsindex.indexer.drive.name_cache import needs_lookup
from layer.programs import fill, run, same
from support.daemon import wait_for

WALKS = {
    "os.walk": "show(list(os.walk('.')))",
    "sorted": "show([(top, os.listdir(top)) for top in sorted(os.listdir())])",
    "rglob": "show(list(pathlib.Path().rglob('*.txt')))",
}


def test_a_watched_root_costs_no_drive_operation_for_each_file(slow_drive, serve):
    drive = slow_drive()
    fill(drive.backing, 60)
    daemon = serve(drive.path, "--watch", "events")
    daemon.client.sync(drive.path)
    source = """
        import numpy, safetensors
        from PIL import Image
        read = {"txt": lambda path: open(path).read(), "npz": lambda path: numpy.load(path).files}
        read["safetensors"] = lambda path: safetensors.safe_open(path, "np").keys()
        for path in os.listdir():
            show(os.stat(path).st_mtime_ns, read.get(path.split(".")[1], lambda path: Image.open(path).size)(path))
    """
    with drive.counting() as layered:
        result = run(source, drive.path, daemon.url, [])
    with drive.counting() as stock:
        assert run(source, drive.path).shown == result.shown
    assert layered["total"] < 15 < 480 < stock["total"]


@pytest.fixture
def tree(slow_drive, serve):
    drive = slow_drive("nas")
    for number in range(60):
        (folder := drive.backing / f"class {number}" / "images").mkdir(parents=True)
        (folder / "a.txt").touch()
    drive.url = serve(drive.path, "--watch", "poll", "--poll-interval", 3600).url
    return drive


@pytest.mark.parametrize("walk", WALKS)
def test_a_tree_is_listed_ahead_in_the_drives_own_order(tree, walk):
    with tree.counting() as stock:
        run(WALKS[walk], tree.path)
    with tree.counting() as layered:
        result = run(WALKS[walk], tree.path, tree.url, [])
    assert result.ahead["listing"] > result.drive["listing"] and layered["list"] < 1.5 * stock["list"]
    same(WALKS[walk], tree.path, tree.url)


def test_a_folder_that_changes_after_it_was_listed_ahead_is_listed_again(tree):
    source = """
        tops = sorted(os.listdir())
        for number, top in enumerate(tops[:-1]):
            show(sorted(os.listdir(top)))
            if number % 5 == 4:
                os.system(f"touch '{tops[number + 1]}/new'")
    """
    result = run(source, tree.path, tree.url)
    assert result.shown == [[["images", "new"] if n and n % 5 == 0 else ["images"]] for n in range(59)]
    assert result.ahead["listing"] > 10


def test_a_data_loaders_workers_leave_the_daemon_alone(polled, cats):
    pytest.importorskip("torch")
    source = """
        import torch
        loader = torch.utils.data.DataLoader(["0.txt", "1.txt"], num_workers=2, collate_fn=lambda p: open(p[0]).read())
        show(list(loader))
    """
    result = run(source, cats, polled.url, [])
    assert (result.shown, result.index, result.drive["caption"]) == ([[["caption 0", "caption 1"]]], {}, 2)


def test_a_large_folder_on_a_quick_disk_is_left_to_the_disk(polled, cats):
    for number in range(3, 3000):
        (cats / f"{number}.txt").touch()
    source = "show([os.path.getsize(name) for name in ('0.txt', '1.txt', '0.png')])"
    result = run(source, cats, polled.url, [])
    assert (result.index, result.drive) == ({"stat": 1}, {"stat": 2})
    assert run(source, cats, polled.url, ["--strict"]).index == {"stat": 3}


SCANNING = "show(sorted((entry.name, entry.stat().st_size) for entry in os.scandir()))"
RESCANNING = f"for _ in range(20): {SCANNING}"


def test_entries_that_the_kernel_holds_are_left_to_a_local_disk(polled, cats):
    assert same(RESCANNING, cats, polled.url, options=[]).index["stat"] <= 3 * 12
    assert run(RESCANNING, cats, polled.url, ["--strict"]).index["stat"] == 20 * 12


def test_entries_that_the_kernel_holds_are_left_to_a_share(slow_drive, serve):
    drive = slow_drive()
    fill(drive.backing)
    assert run(RESCANNING, drive.path, serve(drive.path).url, []).index["stat"] < 10 * 12


def test_entries_on_a_share_are_answered_once_the_drive_has_shown_itself_slow(slow_drive, serve):
    drive = slow_drive("nas")
    for number in range(100):
        (drive.backing / f"{number}.txt").touch()
    url = serve(drive.path, "--watch", "events").wait_ready().url
    wait_for(lambda: all(needs_lookup(str(drive.path), f"{number}.txt") for number in range(100)))
    result = run(SCANNING, drive.path, url, [])
    assert (result.index, result.drive) == ({"stat": 98}, {"stat": 2, "listing": 1})


def test_a_links_target_is_looked_at_anew_when_its_folder_is_listed_twice(tree):
    (tree.backing / "target").write_text("")
    for folder in tree.backing.glob("class *"):
        (folder / "link").symlink_to("../target")
    source = """
        for top in sorted(glob.glob("class *")):
            for _ in range(2):
                with open("target", "a") as file:
                    file.write("x")
                show([entry.stat().st_size for entry in os.scandir(top) if entry.name == "link"])
    """
    result = run(source, tree.path, tree.url)
    assert result.shown == [[[size]] for size in range(1, 121)] and result.ahead["listing"] > 10


def test_isfile_of_names_just_listed_on_a_polled_share_costs_no_stat_and_sees_changes(slow_drive, serve):
    drive = slow_drive()
    for number in range(100):
        (drive.backing / f"{number}.txt").touch()
    (drive.backing / "folder.txt").mkdir()
    (drive.backing / "dead.txt").symlink_to("nowhere")
    url = serve(drive.path, "--watch", "poll", "--poll-interval", 3600).url
    listing = "show(sum(map(os.path.isfile, (name for name in os.listdir() if name[0].isdigit()))))"
    with drive.counting() as used:
        result = run(listing, drive.path, url, [])
    assert result.shown == [[100]] and "Told by those listings: 100 stats." in result.stderr and used["total"] < 15
    changing = """
        os.listdir()
        os.system("rm 0.txt 1.txt; mkdir 1.txt")
        names = "0.txt", "1.txt", "2.txt", "folder.txt", "dead.txt"
        show(list(map(os.path.isfile, names)), list(map(os.path.isdir, names)))
    """
    assert run(changing, drive.path, url, []).shown == [[[0, 0, 1, 0, 0], [0, 1, 0, 1, 0]]]
