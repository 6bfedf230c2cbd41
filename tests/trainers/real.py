"""The real trainers, found by environment variables (see docs/contributing.md), and data for them."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from support.drives import IN_NETGUEST

_PYTHON = "DSINDEX_TEST_TRAINER_PYTHON"
# The variable that names its checkout, the folder of its source in that, and its driver.
_CHECKOUTS = {
    "sd_scripts": ("DSINDEX_TEST_SD_SCRIPTS", "", "drive_sd_scripts.py"),
    "sd_scripts_0_11": ("DSINDEX_TEST_SD_SCRIPTS_0_11", "", "drive_sd_scripts.py"),
    "musubi": ("DSINDEX_TEST_MUSUBI", "src", "drive_musubi.py"),
    "musubi_caching": ("DSINDEX_TEST_MUSUBI", "src", "drive_musubi_caching.py"),
    "ai_toolkit": ("AI_TOOLKIT", "", "judge_ai_toolkit.py"),
    "diffusion_pipe": ("DIFFUSION_PIPE", "", "judge_diffusion_pipe.py"),
    "onetrainer": ("ONETRAINER", "", "judge_onetrainer.py"),
    "kohya_ss": ("KOHYA_SS", "", ""),
    "simpletuner": ("SIMPLETUNER", "", "judge_simpletuner.py"),
}
# In the guest of NFS and SMB, a process that has loaded torch is often killed as it exits, with or without dsindex.
SOUND_EXITS = (0, -signal.SIGKILL) if IN_NETGUEST else (0,)


def missing(trainer):
    """Why `trainer` can't be run here, or an empty string."""
    unset = [name for name in (_CHECKOUTS[trainer][0], _PYTHON) if not os.environ.get(name)]
    return f"set {' and '.join(unset)} to run the real trainer" if unset else ""


def checkout(trainer):
    return Path(os.environ[_CHECKOUTS[trainer][0]])


def environment(trainer):
    return os.environ | {"PYTHONPATH": str(checkout(trainer) / _CHECKOUTS[trainer][1]), "TQDM_DISABLE": "1"}


@contextmanager
def started(trainer, *run_options, env=None, driver=None, words=(), cwd=None):
    """Yield a function that makes the trainer set up a dataset. With options, it is under `dsindex run`."""
    launcher = [sys.executable, "-m", "dsindex", "run", *run_options, "--"] if run_options else []
    script = Path(__file__).with_name("drivers") / (driver or _CHECKOUTS[trainer][2])
    command = [*launcher, os.environ[_PYTHON], script, *words]
    env = environment(trainer) | (env or {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, env=env, cwd=cwd, stderr=log, **pipes) as process:

        def answer():
            if not (line := process.stdout.readline()):
                log.seek(0)
                raise RuntimeError(f"The trainer stopped:\n{log.read().decode(errors='replace')[-3000:]}")
            return json.loads(line)

        def set_up(cwd, **request):
            process.stdin.write(json.dumps({"cwd": str(cwd), **request}).encode() + b"\n")
            process.stdin.flush()
            return answer()

        answer()
        yield set_up
        process.stdin.close()
        if process.wait() not in SOUND_EXITS:
            answer()  # which raises, with the trainer's last words


def plain_images(folder, count, seed=0):
    """Captioned images of many shapes."""
    folder.mkdir(parents=True)
    sides = random.Random(seed)
    for number in range(count):
        size = sides.randrange(140, 500), sides.randrange(140, 500)
        Image.new("RGB", size).save(folder / f"img{number:04}.{('jpg', 'png')[number % 2]}")
        (folder / f"img{number:04}.txt").write_text(f"{folder.name} {number}")


def awkward_images(folder):
    """Each trap that the trainers' listing, caption and size code is known to have."""
    plain_images(folder, 6)
    rotated = Image.Exif()
    rotated[0x0112] = 6
    Image.new("RGB", (400, 200)).save(folder / "rotated.jpg", exif=rotated)
    Image.new("RGB", (400, 200)).save(folder / "rotated-webp.webp", exif=rotated)
    Image.new("RGBA", (256, 256), (0, 0, 0, 9)).save(folder / "extended.webp")
    Image.new("RGB", (256, 320)).save(folder / "really-png.jpg", "PNG")
    names = ["plain.webp", "bitmap.bmp", "UPPER.JPG", "mixed.Jpg", ".hidden.png", "猫 [1].png", "a.png"]
    names += ["a-1.png", "n1.png", "n10.png", "p_1_2_3_4.png", "x.y.png", "uncaptioned.png"]
    for number, name in enumerate(names):
        Image.new("RGB", (150 + 40 * number, 300)).save(folder / name)
    (folder / "link.png").symlink_to("a.png")
    captions = {"a": "\ufeffbom\r\nsecond", "a-1": "\nblank first", "n1": "one\u2028line\rtwo", "p": "face"}
    others = {path.stem for path in folder.iterdir()} - {"uncaptioned", "p_1_2_3_4"}
    for stem, text in ({stem: f"=of {stem}" for stem in others} | captions).items():
        (folder / f"{stem}.txt").write_bytes(text.encode())


def planned(plan):
    """The buckets and batches of `dsindex buckets --dataset-config`, in the form of `trained`."""
    buckets = [[[b["width"], b["height"], b["samples"]] for b in part["buckets"]] for part in plan["datasets"]]
    return buckets, [part["batches"] for part in plan["datasets"]], plan["steps_per_epoch"]


def trained(result):
    parts = result["datasets"]["training"]
    return ([part["buckets"] for part in parts], [part["batches"] for part in parts], result["datasets"]["batches"])


def files_read(result, top):
    """Without the folders that were listed."""
    return [path for path in result["read"] if not (top / path).is_dir()]
