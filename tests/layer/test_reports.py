"""The closing line, warnings, --strict and --verify, for a program that dsindex doesn't know."""

import os
import shutil
import subprocess
import sys

import pytest

from layer.programs import command, fill, run

READ = "show(open('0.txt').read(), os.path.getsize('0.png'), os.path.exists('9.txt'), len(open('0.png', 'rb').read()))"


def test_the_closing_line_counts_both_sides(polled, cats):
    assert run(f"os.listdir(); {READ}", cats, polled.url, []).stderr == (
        "dsindex: Saved the command 2 trips to the drive: 1 caption, 1 file look-up. "
        "From the drive: 1 file look-up, 1 folder listing, 1 opened file.\n"
    )


def test_each_python_of_a_script_has_its_own_line_and_dsindex_itself_has_none(polled, cats):
    *launcher, python, _, source = command(READ, polled.url)
    script = ["sh", "-c", '"$0" -c "$1"; "$0" -m dsindex check --deep . >/dev/null; "$0" -c "$1"', python, source]
    lines = subprocess.run([*launcher, *script], cwd=cats, capture_output=True, text=True).stderr.splitlines()
    assert len(lines) == 2 and lines[0] == lines[1]


def test_after_an_error_the_last_words_are_the_errors(polled, cats):
    assert run(f"{READ}; 1 / 0", cats, polled.url).stderr.splitlines()[-1].startswith("ZeroDivisionError")


def test_a_dataset_outside_the_roots_is_not_claimed_and_fails_strict(polled, data):
    result = run(READ, fill(data), polled.url, [])
    assert result.returncode == 0 and "Saved" not in result.stderr and "daemon's roots" in result.stderr
    assert run(READ, data, polled.url, ["--strict"]).returncode == 1


def test_no_daemon_gets_one_warning_and_stops_strict_at_the_first_image(cats, unused_url):
    result = run(READ, cats, unused_url, [])
    (warning,) = result.stderr.splitlines()
    assert result.shown == run(READ, cats).shown and "dsindex serve" in warning
    strict = run(READ, cats, unused_url, ["--strict"])
    assert (strict.returncode, strict.shown) == (1, [])
    assert run(f"try: {READ}\nexcept BaseException: pass", cats, unused_url, ["--strict"]).returncode == 1


def test_links_into_a_root_and_mapped_folders_are_answered(polled, cats, tmp_path):
    (tmp_path / "link").symlink_to(cats)
    shutil.copytree(cats, tmp_path / "mount")
    source = "show([(open(f'{top}/0.txt').read(), os.stat(f'{top}/0.txt').st_ino) for top in ('link', 'mount')])"
    result = run(source, tmp_path, polled.url, [f"--map=mount={cats}"])
    assert result.shown == run(source, tmp_path).shown
    assert result.index["caption"] == 2


def test_verify_reports_each_difference_and_gives_the_drives_answer(polled, cats):
    polled.client.sync(cats)
    (cats / "0.txt").write_text("edited")
    shutil.copy(cats / "1.jpg", cats / "0.png")
    shutil.copy(cats / "1.npz", cats / "0.npz")
    (cats / "2.txt").unlink()
    source = """
        import imagesize, numpy
        show(open("0.txt").read(), open("1.txt").read(), attempt(open, "2.txt"), os.path.isfile("2.txt"))
        show(imagesize.get("0.png"), numpy.load("0.npz")["apply_mask"], os.path.getsize("0.txt"))
    """
    result = run(source, cats, polled.url, ["--verify", "--sync=none"])
    assert (result.returncode, result.shown) == (0, run(source, cats).shown)
    assert "the index has b'caption 0', the drive b'edited'" in result.stderr
    assert result.stderr.endswith("Differences: 1 image size, 2 captions, 1 cache header, 2 file look-ups.\n")
    assert run(source, cats, polled.url, ["--verify", "--sync=none", "--strict"]).returncode == 1


def test_stale_caches_get_one_warning_with_a_command_that_names_them(polled, cats):
    for number in range(3):
        shutil.copy(cats / "0.npz", cache := cats / f"{number}_00{30 + number}x0020_flux.npz")
        os.utime(cache, (1, 1) if number else None)
    assert "stale" not in run("os.stat('0_0030x0020_flux.npz')", cats, polled.url).stderr
    (warning, _) = run("[os.stat(name) for name in glob.glob('*flux.npz')]", cats, polled.url).stderr.splitlines()
    assert "2 stale caches" in warning
    assert polled.run(*warning.split("run: dsindex ")[1].split()).stdout.count("_flux.npz") == 2


@pytest.mark.parametrize("spelling", ["real", "a link from outside"])
def test_stale_caches_are_warned_of_however_their_folder_is_spelled(serve, tmp_path, spelling):
    cats = fill(tmp_path / "real/cats")
    shutil.copy(cats / "0.npz", cache := cats / "0_0030x0020_flux.npz")
    os.utime(cache, (1, 1))
    for link in "the served name of the root", "a link from outside":
        (tmp_path / link).symlink_to("real")
    daemon = serve(tmp_path / "the served name of the root")
    source = f"os.stat({str(tmp_path / spelling / 'cats' / cache.name)!r})"
    assert "1 stale cache" in run(source, cats, daemon.url).stderr


def test_a_script_gets_the_client_under_the_launcher(polled, cats, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    source = "from dsindex_client import Client; show(Client().sizes(['0.png'], sync='exact'))"
    result = run(source, cats, polled.url, ["--strict"], python=tmp_path / "env/bin/python")
    assert (result.returncode, result.shown, result.stderr) == (0, [[[[30, 20]]]], "")
