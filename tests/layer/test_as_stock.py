"""Opened files, threads, pickles, descriptors and barriers act as they do in a stock run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from layer.programs import command, counts, fill, run, same


def fill_with_pairs(top):
    """Each file has a successor, of the same length where the format allows."""
    for version, folder in enumerate([top, top / "new"]):
        folder.mkdir(parents=True)
        for number in range(12):
            Image.new("L", (30 + version * (number % 2), 20), 9 + version).save(folder / f"{number}.png")
            (folder / f"{number}.txt").write_text(f"version {version}")
            np.savez(folder / f"{number}.npz", latents=np.full(2, version), more=np.zeros(1))
            save_file({"a": np.full(2, version + 1, "f4"), "b": np.zeros(1, "f8")}, folder / f"{number}.safetensors")
    return top


@pytest.mark.parametrize("seed", range(4))
def test_a_held_file_gives_the_stock_answer_or_says_that_it_is_gone(polled, tmp_path, seed):
    program = [sys.executable, Path(__file__).with_name("held_files.py"), str(seed)]
    launcher = [sys.executable, "-m", "dsindex_client", "run", "--url", polled.url, "--answer=always", "--"]
    stock, ours = (
        subprocess.run([*before, *program], cwd=fill_with_pairs(top), capture_output=True, text=True)
        for before, top in (([], tmp_path / "stock"), (launcher, polled.dir / tmp_path.name))
    )
    assert (stock.returncode, ours.returncode) == (0, 0), stock.stderr + ours.stderr
    gone = set()
    for expected, found in zip(*(map(json.loads, each.stdout.splitlines()) for each in (stock, ours)), strict=True):
        name, may_be_gone, answer = found
        if may_be_gone and answer == "gone":
            gone.add(name)
        elif name not in gone:
            assert found == expected
    # On Windows, a snapshot ends with the thread that last asked for events.
    assert gone and counts(ours.stderr, "to the drive").total() >= (4 if sys.platform == "win32" else 48)


def test_a_file_that_another_host_has_replaced_is_not_mixed_with_the_old_one(slow_drive, serve):
    drive = slow_drive()
    fill(drive.backing)
    source = f"""
        import ctypes, time
        from PIL import Image
        image = Image.open("0.png")
        length = os.stat(b"{drive.backing}/1.jpg").st_size
        ctypes.CDLL(None).rename(b"{drive.backing}/1.jpg", b"{drive.backing}/0.png")
        while os.stat(b"0.png").st_size != length: time.sleep(0.05)
        show(image.size, attempt(lambda: image.load())[1])
    """
    result = run(source, drive.path, serve(drive.path, "--watch", "poll").url)
    assert result.shown, result.stderr
    ((size, error),) = result.shown
    assert size == [30, 20] and "changed or removed after it was opened" in error


def test_threads_share_an_opened_image(polled, cats):
    source = """
        import threading
        from PIL import Image
        sys.setswitchinterval(1e-5)
        seen = set()
        for _ in range(400):
            image, gate = Image.open("0.png"), threading.Barrier(4)
            look = lambda: (gate.wait(), seen.add(attempt(getattr, image, "mode")))
            threads = [threading.Thread(target=look) for _ in range(4)]
            for step in threading.Thread.start, threading.Thread.join: list(map(step, threads))
        show(list(seen))
    """
    result = run(source, cats, polled.url)
    assert (result.returncode, result.shown) == (0, [[["RGB"]]]) and result.index["size"] > 100


def test_stand_ins_pickle_and_hash_to_the_same_bytes(polled, cats):
    pytest.importorskip("datasets")
    source = """
        import imagesize, multiprocessing, numpy, pickle
        from datasets.fingerprint import Hasher
        from os import listdir, stat
        from PIL import Image
        show(list(map(pickle.dumps, (open, stat, listdir, os.path.exists, imagesize.get, numpy.load, Image.open))))
        show(list(map(Hasher.hash, (lambda row: open(row).read(), lambda row: (listdir(), stat, imagesize.get)))))
        show(multiprocessing.Pool(2).map(imagesize.get, ["0.png", "1.jpg"]))
    """
    stock, result = run(source, cats), run(source, cats, polled.url)
    assert (len(stock.shown), result.shown, result.index["size"]) == (3, stock.shown, 2), result.stderr


@pytest.mark.parametrize("caption_bytes", [1, 60_000], ids=["in memory", "in a temporary file"])
def test_descriptors_that_the_program_has_closed_are_its_own_again(polled, cats, caption_bytes):
    for number in range(10, 40):
        (cats / f"{number}.txt").write_text("x" * caption_bytes)
    source = """
        import gc
        show(open("0.txt").read())
        os.closerange(3, 50)
        own = [os.open("1.jpg", os.O_RDONLY) for _ in range(20)]
        show([len(open(name).read()) for name in sorted(glob.glob("*.txt"))], gc.collect() * 0)
        show({os.lseek(descriptor, 0, os.SEEK_CUR) for descriptor in own})
    """
    assert same(source, cats, polled.url).shown[2] == ["{0}"]


def test_what_another_host_wrote_before_a_barrier_is_seen_after_it(slow_drive, serve, tmp_path):
    pytest.importorskip("torch")
    drive = slow_drive()
    fill(drive.backing)
    source = f"""
        import torch.distributed as ranks
        ranks.init_process_group("gloo", init_method="file://{tmp_path}/store", rank=0, world_size=1)
        show(open("0.txt").read())
        input()
        ranks.barrier()
        show(open("0.txt").read())
    """
    url = serve(drive.path, "--watch", "poll", "--poll-interval", 3600).url
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(source, url, ["--sync=none"]), cwd=drive.path, **pipes) as program:
        assert any("caption 0" in line for line in program.stdout)
        shutil.copy(drive.backing / "1.txt", drive.backing / "0.txt")
        assert program.communicate("\n")[0] == '["caption 1"]\n'
