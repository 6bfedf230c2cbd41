"""Images that stop early are found with no decoding, and hold up no trainer's start."""

import json
import sqlite3
from contextlib import closing

import pytest

from dsindex.indexer.need import SHORT_LACKS, Need
from dsindex.model import Lack
from support.files import exif_bytes, noise, with_chunk_behind_pixels, write
from support.stepping import in_loop, rigged, until


def cut(format):
    return (whole := noise(300, 300, format))[: len(whole) // 2]


def test_check_pack_export_and_the_dashboard_find_them(serve, data, tmp_path):
    names = [write(data / f"cut.{format.lower()}", cut(format)).name for format in ("BMP", "JPEG", "PNG", "WEBP")]
    write(data / "phone.jpg", noise(300, 300, "JPEG") + b"SEFT" * 9000)
    daemon = serve(data)
    assert "truncated_image" in daemon.get("/").body.decode()
    result = daemon.run("check", data, "--json")
    errors = [each for each in json.loads(result.stdout)["problems"] if each["severity"] == "error"]
    assert [(each["path"], each["kind"]) for each in errors] == [
        (str(data / name), "truncated_image") for name in names
    ]
    for command in ["pack", "webdataset"], ["export", "jsonl"]:
        result = daemon.run(*command, data, "--out", tmp_path / "out")
        assert (result.returncode, "cut.bmp is cut short, as 3 other" in result.stderr) == (1, True)
        assert not (tmp_path / "out").exists()
    assert daemon.run("pack", "webdataset", data, "--out", tmp_path / "out", "--name", "phone*").returncode == 0


@pytest.mark.parametrize(
    ("faulty", "severity"), [("set/a.png", "error"), ("masks/a.png", "error"), ("set/b.png", None)]
)
def test_with_a_dataset_file_it_is_an_error_where_the_trainer_opens_it(folder, checked, faulty, severity):
    for name in "set/a.png", "masks/a.png", "set/b.png":
        write(folder / name, cut("PNG") if name == faulty else noise(300, 300, "PNG"))
    write(folder / "set/a.txt", "a cat")
    dataset = 'image_directory = "set"\ncontrol_directory = "masks"\ncaption_extension = ".txt"\nresolution = 256'
    write(folder / "data.toml", f"[[datasets]]\n{dataset}")
    found = [severity for _, kind, severity in checked("--dataset-config=data.toml") if kind == "truncated_image"]
    assert found == ([severity] if severity else [])


@in_loop
async def test_sizes_wait_for_no_end_and_each_end_is_then_read_once(tmp_path, data):
    for number in range(3):
        write(data / f"{number}.jpg", noise(300, 300, "JPEG"))
    async with rigged(tmp_path) as rig:
        await rig.serve(data, ready=False)
        (folder,) = (await rig.scope(data, "exact")).folders
        assert (folder.images, folder.lacking(Lack.END)) == (3, 3)
        await until(lambda: rig.root().state == "ready")
        assert folder.lacking(Lack.END) == 0
        await rig.scope(data, "exact", Need(wants=SHORT_LACKS))
        assert sorted(rig.disk.names("open")) == ["0.jpg", "0.jpg", "1.jpg", "1.jpg", "2.jpg", "2.jpg"]


def test_an_end_that_was_read_is_kept_across_a_restart(serve, slow_drive):
    drive = slow_drive()
    write(drive.backing / "a.jpg", cut("JPEG"))
    daemon = serve(drive.path)
    with drive.counting() as used:
        assert daemon.restart().client.problems(drive.path)["counts"]["truncated_image"] == 1
    assert used["open"] == 0


def test_exif_behind_a_pngs_pixels_is_applied_in_a_first_answer_and_in_an_earlier_releases_rows(serve, polled):
    turned = with_chunk_behind_pixels(noise(800, 400, "PNG"), b"eXIf", exif_bytes(6)[6:])
    path = write(polled.dir / "behind/a.png", turned)
    assert polled.client.sizes([path]) == [(800, 400)]
    assert polled.run("sizes", path, "--exif", "apply").stdout.startswith("400x800")
    (daemon := serve(path.parent)).stop()
    with closing(sqlite3.connect(daemon.db)) as index, index:
        index.execute("UPDATE files SET orientation = 1, checksum = NULL")
    assert next(daemon.start().client.images(path.parent)).orientation == 6
