"""dsindex duplicates"""

import json
import os

from support.files import image_bytes, write, write_image
from support.videos import write_video

BITMAP = image_bytes(200, 200, "BMP")


def test_copies_are_found_across_folders_and_links_are_told_from_them(folder, dsindex):
    original = write(folder / "train/a.bmp", BITMAP)
    write(folder / "val/copy.bmp", BITMAP)
    write(folder / "val/last_byte_differs.bmp", BITMAP[:-1] + b"x")
    os.link(original, folder / "train/hard.bmp")
    (folder / "train/0_soft.bmp").symlink_to("a.bmp")
    for name in "train/a.mp4", "val/b.mp4":
        write_video(folder / name, 3)
    answer = json.loads(dsindex("duplicates", ".", "--json", cwd=folder).replace(f"{folder}/", ""))
    assert answer["groups"] == [
        ["train/0_soft.bmp", "train/a.bmp", "train/hard.bmp", "val/copy.bmp"],
        ["train/a.mp4", "val/b.mp4"],
    ]
    assert answer["links"] == {"train/hard.bmp": "train/a.bmp", "train/0_soft.bmp": "train/a.bmp"}
    assert answer["bytes"] == len(BITMAP) + (folder / "val/b.mp4").stat().st_size
    text = dsindex("duplicates", ".", cwd=folder)
    assert "hard.bmp (a link" in text and "2 groups, with 2 spare copies" in text
    assert dsindex("duplicates", "val", cwd=folder) == "No duplicates found.\n"


def test_only_files_that_the_index_cannot_tell_apart_are_read(serve, slow_drive):
    drive = slow_drive()
    for number in range(1, 30):
        write_image(drive.backing / f"{number}.png", number, 8)
        write(drive.backing / f"{number}.bmp", BITMAP[:16_000] + bytes([number]) + BITMAP[16_001:])
    write_image(drive.backing / "copy.png", 7, 8)
    daemon = serve(drive.path, "--poll-interval", 3600)
    with drive.counting() as used:
        groups = json.loads(daemon.run("duplicates", drive.path, "--json").stdout)["groups"]
    assert (groups, used["open"]) == ([[f"{drive.path}/7.png", f"{drive.path}/copy.png"]], 2)


def test_a_file_that_cannot_be_read_is_named_and_fails_the_command(polled):
    for name in "ab":
        write(polled.dir / f"unread/{name}.bmp", BITMAP)
    polled.client.sync(polled.dir / "unread")
    polled.wait_ready()
    (polled.dir / "unread/b.bmp").unlink()
    result = polled.run("duplicates", polled.dir / "unread", "--sync=none")
    assert (result.returncode, "b.bmp: No such file" in result.stderr) == (1, True)
