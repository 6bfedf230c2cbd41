"""What the layer costs and saves on a slow drive."""

import sys
import tempfile
from pathlib import Path

import pytest

from layer.programs import fill, run, same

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


def test_a_few_questions_about_a_large_folder_are_left_to_the_drive(polled, cats):
    for number in range(3, 3000):
        (cats / f"{number}.txt").touch()
    source = "show([os.path.getsize(name) for name in ('0.txt', '1.txt', '0.png')])"
    result = run(source, cats, polled.url, [])
    assert (result.index, result.drive) == ({"stat": 1}, {"stat": 2})
    assert run(source, cats, polled.url, ["--strict"]).index == {"stat": 3}


def test_the_entries_of_a_listing_are_answered_where_it_brings_no_stats(slow_drive, serve):
    drive = slow_drive()
    fill(drive.backing)
    source = "show(sorted((entry.name, entry.stat().st_size) for entry in os.scandir()))"
    result = same(source, drive.path, serve(drive.path).url)
    assert (result.index, result.drive) == ({"stat": 12}, {"listing": 1})


@pytest.mark.parametrize(
    ("drive", "setting", "is_answered"),
    [("share", "", True), ("share", "never", False), ("fast disk", "", False), ("fast disk", "always", True)],
)
def test_the_kind_of_drive_decides_and_status_says_so(slow_drive, serve, drive, setting, is_answered):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        daemon = serve(top := fill(slow_drive().path if drive == "share" else Path(in_memory)))
        env = {"DSINDEX_ANSWER": setting}
        program = sys.executable, "-c", f"open({str(top / '0.txt')!r}).read()"
        line = daemon.run("run", "--", *program, env=env).stderr
        assert line.startswith("dsindex: Saved the command 1 trip" if is_answered else "dsindex: Left the command")
        shown = f"is on a {drive}. Trainers on its host are {'answered' if is_answered else 'left'}"
        assert shown in " ".join(daemon.run("status", env=env).stdout.split())
        daemon.stop()


def test_one_hook_can_be_turned_off(polled, cats):
    source = "from PIL import Image; show(Image.open('0.png').size, open('0.txt').read())"
    assert run(source, cats, polled.url, env={"DSINDEX_HOOKS_OFF": "pillow"}).index == {"caption": 1}
    assert run(source, cats, polled.url, env={"DSINDEX_HOOKS_OFF": "Captions, listings"}).index == {"size": 1}
    slip = run(source, cats, polled.url, env={"DSINDEX_HOOKS_OFF": "pil"})
    assert (slip.returncode, slip.shown, "The hooks are stats," in slip.stderr) == (1, [], True)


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
    assert result.shown == [[100]] and result.index == {"stat": 100} and used["total"] < 15
    changing = """
        os.listdir()
        os.system("rm 0.txt 1.txt; mkdir 1.txt")
        names = "0.txt", "1.txt", "2.txt", "folder.txt", "dead.txt"
        show(list(map(os.path.isfile, names)), list(map(os.path.isdir, names)))
    """
    assert run(changing, drive.path, url, []).shown == [[[0, 0, 1, 0, 0], [0, 1, 0, 1, 0]]]
