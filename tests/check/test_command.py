"""dsindex check"""

import io
import json
import os

import numpy as np
from PIL import Image

from support.files import write, write_image, write_npz


def noise(format):
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)).save(buffer, format)
    return buffer.getvalue()


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def named(result):
    assert result.stdout, result.stderr
    return sorted((os.path.basename(p["path"]), p["kind"]) for p in json.loads(result.stdout)["problems"])


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_exit_code_is_1_on_errors_and_0_on_warnings_alone(serve, data):
    write_image(data / "a.png", 8, 8)
    write(data / "a.txt", "a cat")
    daemon = serve(data)
    clean = daemon.run("check", data)
    assert (clean.returncode, clean.stdout) == (0, "No problems found.\n")
    for number in range(25):
        write_image(data / f"bare{number}.png", 8, 8)
    warned = daemon.run("check", data)
    assert (warned.returncode, warned.stdout.count("has no caption")) == (0, 20)
    assert "And 5 more" in warned.stdout
    write(data / "[red]\x1b.png", b"")
    failed = daemon.run("check", ".", "--all", cwd=data)
    assert (failed.returncode, failed.stdout.count("has no caption")) == (1, 26)
    assert failed.stdout.startswith(f"error: unreadable_image (1)\n  {data}/[red]\\x1b.png: ")
    assert "To fix: Replace it" in failed.stdout
    assert failed.stdout.endswith("1 error and 26 warnings.\n")


def test_deep_finds_cut_images_and_flipped_bytes_and_changes_nothing(serve, data):
    images = {
        "good.jpg": noise("JPEG"),
        "fine.png": noise("PNG"),
        "sub/cut.jpg": noise("JPEG")[:3000],
        "short.png": noise("PNG")[:9000],
        "flipped.png": flipped(noise("PNG")),
    }
    for name, content in images.items():
        write(write(data / name, content).with_suffix(".txt"), "noise")
    write(data / ".hidden/cut.jpg", images["sub/cut.jpg"])
    cache = write_npz(data / "good_0096x0096_flux.npz", latents=np.zeros(4096))
    write(data / "fine_0096x0096_flux.npz", flipped(cache.read_bytes()))
    daemon, before = serve(data), snapshot(data)
    assert named(daemon.run("check", data, "--json")) == [
        ("cut.jpg", "truncated_image"),
        ("short.png", "truncated_image"),
    ]
    deep = daemon.run("check", data, "--deep", "--json")
    assert named(deep) == [
        ("cut.jpg", "truncated_image"),
        ("fine_0096x0096_flux.npz", "corrupt_cache"),
        ("flipped.png", "truncated_image"),
        ("short.png", "truncated_image"),
    ]
    assert deep.returncode == 1
    assert snapshot(data) == before
