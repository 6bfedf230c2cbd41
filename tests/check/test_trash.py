"""What `clean` takes can be put back, whatever happens meanwhile."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.daemon import clean_env
from support.files import write, write_image, write_npz

LONG_AGO = 1e9, 1.1e9


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def with_orphans(folder, stems):
    for number in range(8):
        write_image(folder / f"{number}.png", 64, 64)
        write_npz(folder / f"{number}_0064x0064_flux.npz")
    orphans = [write_npz(folder / f"{stem}_0064x0064_flux.npz", latents=list(stem)) for stem in stems]
    for path in orphans:
        os.utime(path, LONG_AGO)
    return orphans


@pytest.fixture
def run(served, tmp_path):
    """Commands with a state folder of their own, and so an empty trash."""

    def run(*arguments, status=0, daemon=served, cwd=tmp_path):
        result = daemon.run(*arguments, env=run.env | {"DSINDEX_TOKEN": daemon.token}, cwd=cwd)
        assert result.returncode == status, result.stderr
        return result

    run.env = {"XDG_STATE_HOME": str(tmp_path / "state")}
    return run


def batches(run, **options):
    return json.loads(run("trash", "--json", **options).stdout)["batches"]


def test_undo_puts_back_one_batch_after_another_with_their_times(run, folder):
    with_orphans(folder / "cats", ["a", "caf\udce9 [1]", "x" * 236])
    first = snapshot(folder)
    run("clean", folder, "--yes")
    later = with_orphans(folder / "dogs", "b")
    second = snapshot(folder)
    run("clean", folder, "--yes")
    assert [(each["files"], each["folders"]) for each in batches(run)] == [
        (3, [str(folder / "cats")]),
        (1, [str(folder / "dogs")]),
    ]
    assert batches(run)[1]["bytes"] == len(second[later[0]][0])
    assert run("undo").stdout == "Put back 1 file.\n"
    assert snapshot(folder) == second
    run("undo")
    assert snapshot(folder / "cats") == first
    assert "The trash is empty" in run("undo", status=1).stderr


def test_no_answer_and_no_trainer_finds_what_is_in_the_trash(run, served, folder):
    with_orphans(folder, "ab")
    write_image(folder / "cat/a.png", 8, 8)
    before = set(os.listdir(folder))
    run("clean", folder, "--yes")
    trashed = set(os.listdir(folder)) - before
    # ImageFolder takes any folder. diffusion-pipe takes any file, unless it ends in one of a few ways.
    assert [(folder / name).is_file() and name[0] == "." and name.endswith(".bak") for name in trashed] == [True] * 2
    assert set(served.client.problems(folder)["counts"]) == {"missing_caption"}
    assert not [each for each in served.client.changes(folder).files if os.path.basename(each.path) in trashed]
    assert run("clean", folder).stdout == "Nothing to remove.\n"


def test_undo_overwrites_nothing_and_restores_the_rest(run, folder):
    remade, other = with_orphans(folder, "ab")
    run("clean", folder, "--yes")
    write(remade, "made anew")
    assert str(remade) in run("undo", status=1).stderr
    assert (remade.read_text(), other.exists(), batches(run)[0]["files"]) == ("made anew", True, 1)
    remade.unlink()
    run("undo", batches(run)[0]["name"])
    assert remade.stat().st_mtime == LONG_AGO[1]


def test_only_trash_empty_with_yes_deletes(run, folder):
    orphans = with_orphans(folder, ["a", "x" * 236])
    rest = snapshot(folder).keys() - orphans
    run("clean", folder, "--yes")
    trashed = snapshot(folder)
    assert "--yes deletes 2 files" in run("trash", "empty").stdout
    assert snapshot(folder) == trashed
    assert run("trash", "empty", "--yes").stdout.startswith("Deleted 2 files")
    assert (snapshot(folder).keys(), batches(run)) == (rest, [])


def test_the_trash_is_found_again_without_the_state_folder_and_after_its_folder_has_moved(run, folder, tmp_path):
    with_orphans(folder / "set/deep", "ab")
    before = snapshot(folder)
    run("clean", folder, "--yes")
    shutil.rmtree(tmp_path / "state")
    run("undo", cwd=folder)
    assert snapshot(folder) == before
    run("clean", folder, "--yes")
    (folder / "set").rename(folder / "moved")
    assert "--in DIR" in run("undo", status=1).stderr
    run("undo", "--in", folder)
    (folder / "moved").rename(folder / "set")
    assert (snapshot(folder), batches(run)) == (before, [])


def test_a_batch_on_a_drive_that_is_away_is_neither_passed_over_nor_forgotten(run, serve, slow_drive):
    drive = slow_drive()
    (orphan,) = with_orphans(drive.backing, "a")
    run("clean", drive.path, "--yes", daemon=serve(drive.path))
    drive.unmount()
    for command in ["undo"], ["trash", "empty", "--yes"]:
        assert "can't be reached" in run(*command, status=1).stderr
    drive.mount()
    run("undo")
    assert orphan.exists()


KILLED_AT_A_STEP = """
import os, signal, sys
from dsindex.__main__ import main
steps = iter(range(int(sys.argv.pop(1)), -1, -1))
def count(event, arguments):
    if event in ("os.rename", "os.link", "os.remove") and ".bak" in str(arguments) and not next(steps):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
main()
"""


@pytest.mark.parametrize(("command", "step"), [("clean", 0), ("clean", 1), ("undo", 1), ("undo", 2)])
def test_a_kill_between_any_two_steps_loses_no_file(run, served, folder, command, step):
    with_orphans(folder, "abc")
    before, clean = snapshot(folder), ["clean", str(folder), "--yes"]
    if command == "undo":
        run(*clean)
    env = clean_env(DSINDEX_URL=served.url, DSINDEX_TOKEN=served.token, **run.env)
    program = [sys.executable, "-c", KILLED_AT_A_STEP, str(step), *(clean if command == "clean" else ["undo"])]
    assert subprocess.run(program, env=env, capture_output=True).returncode == -signal.SIGKILL
    run("undo", status=int(step == 0))
    assert snapshot(folder) == before


def test_a_full_drive_can_be_cleaned_and_a_full_state_folder_stops_it_before_anything_moves(run, serve, small_disk):
    orphans = with_orphans(small_disk / "set", "ab")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "ballast").write_bytes(bytes(9 << 20))
    daemon, before, roomy = serve(small_disk / "set"), snapshot(small_disk / "set"), run.env
    run.env = {"XDG_STATE_HOME": str(small_disk / "state")}
    assert "No space" in run("clean", small_disk / "set", "--yes", daemon=daemon, status=1).stderr
    assert snapshot(small_disk / "set") == before
    run.env = roomy
    run("clean", small_disk / "set", "--yes", daemon=daemon)
    assert not any(path.exists() for path in orphans)
    run("undo")
    assert snapshot(small_disk / "set") == before
