"""`dsindex run` with a stand-in trainer: the same dataset from the index, and each way of falling back."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.pythons import VERSIONS, python
from trainers import real

STANDIN = Path(__file__).with_name("standin")
TRAIN = [sys.executable, str(STANDIN / "train.py")]
RUN = [sys.executable, "-m", "dsindex_client", "run"]


def train(*arguments, url=None, options=(), command=TRAIN, env=None, cwd=None):
    """With a `url`, under `dsindex run`. The result has the trainer's `dataset` and what it `read`."""
    launcher = [*RUN, "--url", url, "--answer=always", *options, "--"] if url else []
    result = subprocess.run(
        [*launcher, *command, *arguments], env=os.environ | (env or {}), cwd=cwd, capture_output=True, text=True
    )
    result.lines = result.stderr.splitlines()
    result.outputs = [json.loads(line) for line in result.stdout.splitlines()]
    vars(result).update(*result.outputs[-1:])
    return result


def fill(folder, count=3):
    real.plain_images(folder, count)
    for path in sorted(folder.glob("*.??g")):
        with Image.open(path) as image:
            latent = folder / f"{path.stem}_{image.width:04}x{image.height:04}"
        np.savez(f"{latent}_flux.npz", latents=np.zeros(1), apply_mask=True)
        header = json.dumps({key: {"dtype": "U8", "shape": [0], "data_offsets": [0, 0]} for key in "ba"})
        for name in f"{latent}_qi.safetensors", f"{folder / path.stem}_qi_te.safetensors":
            Path(name).write_bytes(len(header).to_bytes(8, "little") + header.encode())
    return folder


@pytest.fixture
def cats(folder):
    return fill(folder / "cats")


def assert_falls_back(cause, *arguments, url, **options):
    """The dataset is the stock one after one warning, and --strict stops instead."""
    result = train(*arguments, url=url, **options)
    assert (result.returncode, result.dataset) == (0, train(*arguments, **options).dataset)
    (warning,) = [line for line in result.lines if "warning" in line]
    assert cause in warning
    strict = train(*arguments, url=url, options=["--strict"], **options)
    assert (strict.returncode, strict.stdout) == (1, "")
    assert cause in strict.lines[-1] and "Traceback" not in strict.stderr
    return result


@pytest.mark.parametrize(
    ("mode", "line"),
    [
        ("sd", "sd-scripts 15 trips to the drive: 3 image sizes, 3 captions, 3 cache headers, 6 file look-ups."),
        ("musubi", "musubi-tuner 6 trips to the drive: 3 cache headers, 3 file look-ups."),
    ],
)
def test_the_trainer_gets_its_own_dataset_without_opening_a_file(served, cats, mode, line):
    stock, result = train(mode, cats), train(mode, cats, url=served.url)
    assert stock.read
    assert (result.dataset, result.read) == (stock.dataset, [])
    assert result.lines == [f"dsindex: Saved {line} From the drive: 1 folder listing."]
    assert train(mode, cats, url=served.url, options=["--verify"]).lines[0].endswith("Differences: none.")


def test_awkward_names_and_captions_come_out_as_on_the_drive(served, folder):
    real.awkward_images(cats := folder / "2_[cats]")
    shutil.copy(cats / "a.png", cats / "\udcff.png")
    (cats / "\udcff.txt").write_text("latin-1 name")
    (cats / "n10.txt").rename(cats / "N10.TXT")
    (cats / "x.y.txt").unlink()
    (cats / "x.y.txt").symlink_to("nowhere")
    (folder / "stray.txt").touch()
    arguments = "sd", "--train_data_dir", folder
    result = train(*arguments, url=served.url, options=["--strict"])
    assert result.dataset == train(*arguments).dataset
    # This environment's imagesize applies EXIF rotation, so it is left to read those two.
    assert result.read == ["rotated-webp.webp", "rotated.jpg"]


def test_a_size_reader_that_is_wrong_about_webp_and_bmp_stays_so(served, cats, tmp_path):
    (tmp_path / "imagesize.py").write_text(
        "def get(file):\n"
        "    head = (file if hasattr(file, 'read') else open(file, 'rb')).read(30)\n"
        "    if head.startswith(b'BM'): return -1, -1\n"
        "    return (head[24] + 256 * head[25], head[27]) if b'VP8X' in head else (300, 200)\n"
    )
    Image.new("RGBA", (256, 128), (0, 0, 0, 9)).save(cats / "z.webp")
    Image.new("RGB", (256, 128)).save(cats / "y.png", "BMP")
    result = train("sd", cats, url=served.url, env={"PYTHONPATH": str(tmp_path)})
    assert ([item["size"] for item in result.dataset[-2:]], result.read) == ([[-1, -1], [255, 127]], [])


def test_relative_paths_links_and_mapped_folders_are_answered(served, cats, tmp_path):
    (tmp_path / "link").symlink_to(cats)
    shutil.copytree(cats, tmp_path / "mount")
    paths = "link", "link/../cats/", "./mount"
    result = train("sd", *paths, url=served.url, options=["--strict", f"--map=mount={cats}"], cwd=tmp_path)
    assert (result.dataset, result.read) == (train("sd", *paths, cwd=tmp_path).dataset, [])


def test_caches_written_during_the_run_are_seen(served, cats):
    missing, unfit, _ = sorted(cats.glob("*.npz"))
    missing.unlink()
    np.savez(unfit, latents=np.zeros(1), apply_mask=False)
    result = train("sd", cats, url=served.url, env={"ENCODE": "1"})
    seen = [(item["cached"], item.get("cached_after")) for item in result.dataset]
    assert seen == [(False, True), (False, True), (True, None)]


def test_a_scripts_second_trainer_sees_an_edit_made_after_its_first(polled, tmp_path):
    cats = fill(polled.dir / tmp_path.name)
    script = ["sh", "-c", '"$@"; echo edited > "$0"; "$@"; exit', cats / "img0000.txt", *TRAIN]
    first, second = train("sd", cats, url=polled.url, command=script).outputs
    assert first["dataset"][0]["caption"] != second["dataset"][0]["caption"] == ["edited\n"]
    assert second["read"] == []


@pytest.mark.parametrize("mode", ["musubi-cache", "musubi-train-then-cache"])
def test_a_list_that_leads_to_deletion_never_comes_from_the_index(polled, tmp_path, mode):
    cats = fill(polled.dir / tmp_path.name)
    polled.client.sync(cats)
    shutil.copy(cats / "img0001.png", cats / "new.png")
    stale = {"url": polled.url, "options": ["--sync=none"]}
    assert str(cats / "new.png") in train(mode, cats, **stale).dataset


def ranks(count):
    """A command that starts trainers side by side, and lets them go once all are running."""
    rank = "import runpy, sys; print(file=sys.stderr, flush=True); input(); sys.path[0] = sys.argv.pop(1); "
    rank += "runpy.run_module('train', run_name='__main__')"
    parent = f"""
import subprocess as s, sys
command = [sys.executable, "-c", {rank!r}, {str(STANDIN)!r}, *sys.argv[1:]]
ranks = [s.Popen(command, stdin=s.PIPE, stderr=s.PIPE, bufsize=0) for _ in range({count})]
for rank in ranks: rank.stderr.readline()
for rank in ranks: rank.stdin.write(b"\\n")
for rank in ranks: sys.stderr.buffer.write(rank.communicate()[1])
"""
    return [sys.executable, "-c", parent]


@pytest.mark.parametrize("mode", ["sd", "musubi"])
def test_no_daemon(cats, unused_url, mode):
    assert len(assert_falls_back("dsindex serve", mode, cats, cats, url=unused_url).lines) == 1


def test_a_hung_daemon_is_waited_for_once_by_all_ranks(cats, folder):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = train("sd", cats, folder, url=f"127.0.0.1:{silent.getsockname()[1]}", command=ranks(3))
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert [output["dataset"] for output in result.outputs] == [train("sd", cats).dataset] * 3
    (warning,) = result.lines
    assert "timed out" in warning


def test_a_folder_outside_the_roots_is_read_while_the_others_are_answered(served, cats, tmp_path):
    dogs = fill(tmp_path / "dogs", 1)
    result = assert_falls_back(str(dogs), "sd", dogs, cats, url=served.url)
    assert {name[:7] for name in result.read} == {"img0000"}


def test_a_folder_that_does_not_exist_is_left_to_the_trainer(served, folder):
    result = train("sd", folder / "absent", url=served.url)
    assert (result.returncode, result.dataset, "warning" in result.stderr) == (0, [], False)


def test_a_caption_that_links_out_of_the_roots_is_read_by_the_trainer(served, cats, tmp_path):
    for name in "img0000.txt", "img0001.txt":
        (cats / name).symlink_to((cats / name).rename(tmp_path / name))
    result = assert_falls_back("img0000.txt", "sd", cats, url=served.url)
    assert result.read == ["img0000.txt", "img0001.txt"]


def test_an_ignored_image_still_trains(served, cats):
    shutil.copy(cats / "img0001.png", cats / "ignored.png")
    assert assert_falls_back("ignored.png", "sd", cats, url=served.url).read == ["ignored.png"]


def test_a_corrupt_cache_stops_the_trainer_with_its_own_error(served, cats):
    cache = next(cats.glob("*.npz"))
    cache.write_bytes(cache.read_bytes()[:100])
    assert train("sd", cats, url=served.url).lines[-1] == train("sd", cats).lines[-1]


def test_a_version_that_has_moved_its_datasets_is_answered_all_the_same(served, cats, tmp_path):
    library = shutil.copytree(STANDIN, tmp_path / "fork") / "library"
    (library / "train_util.py").rename(library / "dataset.py")
    (library / "config_util.py").write_text((library / "config_util.py").read_text().replace("train_util", "dataset"))
    result = train(
        "sd", cats, url=served.url, options=["--strict"], command=[sys.executable, tmp_path / "fork/train.py"]
    )
    assert (result.dataset, result.read) == (train("sd", cats).dataset, [])
    assert result.lines[0].endswith("From the drive: 1 folder listing.")


def test_a_version_that_we_dont_know_gets_the_layer(served, cats, tmp_path):
    for source in shutil.copytree(STANDIN, tmp_path / "fork").rglob("*.py"):
        source.write_text(source.read_text().replace("by_blueprint", "by_plan").replace("is_disk_cached", "is_kept"))
    result = train(
        "sd", cats, url=served.url, options=["--strict"], command=[sys.executable, tmp_path / "fork/train.py"]
    )
    assert (result.returncode, result.dataset, result.read) == (0, train("sd", cats).dataset, [])
    assert "not one that dsindex knows" in result.lines[0]
    assert "From the drive: 3 folder listings." in result.lines[1]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_trainer_on_each_python_is_answered(served, cats, version):
    result = train("musubi", cats, url=served.url, command=[python(version), TRAIN[1]])
    assert (result.dataset, result.read) == (train("musubi", cats).dataset, [])


@pytest.mark.parametrize("mode", ["sd", "musubi"])
def test_stale_caches_that_will_train_get_one_warning(served, cats, mode):
    assert "warning" not in train(mode, cats, url=served.url).stderr
    for cache in [*cats.glob("img000[01]_*x*")]:
        os.utime(cache, (1, 1))
    (warning,) = [line for line in train(mode, cats, url=served.url, command=ranks(2)).lines if "warning" in line]
    assert "about to use 2 stale caches" in warning and warning.endswith(f"dsindex check {cats}")


def test_stale_caches_in_a_folder_of_their_own_are_warned_of(served, cats):
    (caches := cats.with_name("my caches")).mkdir()
    for cache in cats.glob("*.safetensors"):
        os.utime(cache.rename(caches / cache.name), (1, 1))
    warning = train("musubi", cats, caches, url=served.url).lines[0]
    assert "6 stale caches" in warning and warning.endswith(f"dsindex check {cats} --cache-dir '{caches}'")


def test_a_stale_cache_that_the_trainer_makes_anew_gets_no_warning(served, cats):
    np.savez(unfit := next(cats.glob("*.npz")), latents=np.zeros(1), apply_mask=False)
    os.utime(unfit, (1, 1))
    assert "warning" not in train("sd", cats, url=served.url, env={"ENCODE": "1"}).stderr


@pytest.mark.parametrize("mode", ["sd", "musubi"])
def test_a_watched_root_costs_no_drive_operation_per_file(slow_drive, serve, mode):
    drive = slow_drive()
    fill(drive.backing / "cats", 40)
    daemon = serve(drive.path, "--watch", "events")
    daemon.client.sync(drive.path)
    with drive.counting() as stock:
        train(mode, drive.path / "cats")
    with drive.counting() as hooked:
        assert train(mode, drive.path / "cats", url=daemon.url, options=["--strict"]).returncode == 0
    assert hooked["total"] < 15 < 80 < stock["total"]


def test_all_ranks_share_one_sync_and_one_line(polled, tmp_path):
    cats = fill(polled.dir / tmp_path.name)
    polled.client.sync(cats)
    (cats / "img0000.txt").write_text("edited")
    result = train("sd", cats, url=polled.url, command=ranks(3))
    assert [output["dataset"][0]["caption"] for output in result.outputs] == [["edited"]] * 3
    assert sorted(output["syncs"] for output in result.outputs) == [["exact"], ["none"], ["none"]]
    assert len(result.lines) == 1


def test_an_offline_root_is_not_answered_from_what_was_last_known(slow_drive, serve):
    drive = slow_drive()
    fill(drive.backing / "cats")
    daemon = serve(drive.path, "--watch", "poll")
    drive.unmount()
    assert train("sd", drive.path / "cats", url=daemon.url).dataset == []
    assert train("sd", drive.path / "cats", url=daemon.url, options=["--strict"]).returncode == 1


@pytest.mark.parametrize("mode", [["musubi"], ["sd", "--train_data_dir"]])
def test_samples_come_in_the_drives_own_order(served, folder, mode):
    for number in range(12):
        fill(folder / f"1_{number}", 12 if number == 0 else 1)
    arguments = *mode, folder / "1_0" if len(mode) == 1 else folder
    dataset = train(*arguments).dataset
    order = [str(each) for each in (dataset["latents"] if len(mode) == 1 else [item["path"] for item in dataset])]
    assert order != sorted(order) and train(*arguments, url=served.url).dataset == dataset


def test_the_traceback_of_a_trainer_has_none_of_our_frames(served, cats):
    (cats / "img0001.txt").write_bytes(b"caf\xe9")
    stock = train("sd", cats)
    assert "UnicodeDecodeError" in stock.stderr and train("sd", cats, url=served.url).stderr == stock.stderr
