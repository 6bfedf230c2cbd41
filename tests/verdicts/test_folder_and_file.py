"""A folder under a trainer's policy, and that trainer's file for the same folder, get the same problems."""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest

from configs.datasets import ai_toolkit, diffusion_pipe, onetrainer
from support.in_process import run_command

from . import case as twists
from . import musubi_cases, sd_scripts_cases

CASES = 120
OTHERS = {"ai-toolkit": ai_toolkit, "diffusion-pipe": diffusion_pipe, "onetrainer": onetrainer}
GENERAL = {"resolution": 128, "enable_bucket": True, "caption_extension": ".txt"}
TWISTS = [
    twists.broken_source, twists.odd_picture, twists.odd_size, twists.cut_short, twists.odd_caption, twists.no_caption,
]  # fmt: skip


def odd_name(case, folder="set"):
    twin = os.path.basename(twists.splitext(case.some_source())[0])
    names = "UP.PNG", "mixed.Png", ".hidden.png", "x.gif", "y.avif", "z.jxl", f"{twin}.bmp", f"{twin}0.png"
    case.image(path := f"{folder}/{case.pick(*names)}", case.pick(*twists.SIZES), format="PNG")
    case.text(f"{folder}/{case.pick(Path(path).stem, 'nobody')}.txt", "one more")


def generate(trainer, seed):
    """One image is left whole: that nothing is left to train on is a fault of the file, and of no folder."""
    case, is_musubi = twists.Case(seed), trainer == "musubi"
    case.model, case.flags = case.pick(*(["qi", "wan"] if is_musubi else ["flux", "sdxl"])), {}
    cache_dir = case.pick("set", "cache") if is_musubi else "set"
    for stem in "kabcd"[: case.pick(2, 3, 5)]:
        case.image(path := f"set/{stem}{case.pick('.png', '.jpg', '.webp')}", case.pick(*twists.SIZES))
        case.text(f"set/{stem}.txt", "a cat")
        case.sources.append(path)
    case.homes, case.files[cache_dir] = dict.fromkeys(case.sources, cache_dir), ("folder",)
    cases = musubi_cases if is_musubi else sd_scripts_cases
    if case.chance(0.6):
        cases.cache(case)
    del case.sources[0]
    for _ in range(2):
        case.twist([*TWISTS, odd_name, odd_name, cases.odd_cache, cases.odd_cache, cases.caches_of_another_resolution])
    batch_size, sides = case.pick(1, 2), {"min_bucket_reso": 64, "max_bucket_reso": 256}
    own = {"image_directory": "set", "cache_directory": cache_dir}
    dataset = own if is_musubi else {"subsets": [{"image_dir": "set"}], **sides}
    case.config = {"general": GENERAL, "datasets": [{"batch_size": batch_size, **dataset}]}
    case.write_config()
    case.options = ["--policy", trainer, "--resolution=128", f"--batch-size={batch_size}"]
    case.options += ["--cache-dir", cache_dir] if is_musubi else ["--min-side=64", "--max-side=256"]
    return case


def generate_other(trainer, seed):
    """For a trainer of `OTHERS`. A batch of 1 leaves no bucket short, which the two would word differently."""
    case = twists.Case(seed)
    case.image("cats/k.png", (256, 256))
    case.text("cats/k.txt", "a cat")
    case.fill("cats")
    for _ in range(2):
        case.twist([*TWISTS[:2], twists.small_odd_size, *TWISTS[3:], lambda case: odd_name(case, "cats")])
    case.options = ["--policy", trainer, "--resolution=256", *["--no-enable-bucket"] * (trainer == "diffusion-pipe")]
    return case


def problems_of(*options):
    return sorted(tuple(each.items()) for each in run_command("check", *options)[1]["problems"])


@pytest.mark.parametrize("trainer", OTHERS)
def test_a_folder_and_another_trainers_file_get_the_same_problems(polled, trainer):
    top, kinds = Path(tempfile.mkdtemp(dir=polled.dir)), set()
    cases = [generate_other(trainer, seed) for seed in range(CASES // 2)]
    for seed, case in enumerate(cases):
        case.write(top / str(seed))
    polled.client.sync(top)
    for seed, case in enumerate(cases):
        both, file = ("--url", polled.url, "--sync=none"), OTHERS[trainer](top / str(seed))
        with chdir(top / str(seed)):
            found = problems_of(file, *both)
            assert problems_of("cats", *case.options, *both) == found, (seed, case.twists)
        kinds |= {dict(each)["kind"] for each in found}
    assert len(kinds) >= 10


@pytest.mark.parametrize("trainer", ["sd-scripts", "musubi"])
def test_a_folder_and_its_trainers_file_get_the_same_problems(polled, trainer):
    top, kinds = Path(tempfile.mkdtemp(dir=polled.dir)), set()
    cases = [generate(trainer, seed) for seed in range(CASES)]
    for seed, case in enumerate(cases):
        case.write(top / str(seed))
    polled.client.sync(top)
    for seed, case in enumerate(cases):
        both = "--url", polled.url, "--sync=none", *(["--model", case.model] if seed % 2 else [])
        with chdir(top / str(seed)):
            of_folder, of_file = (
                problems_of(*options, *both) for options in (["set", *case.options], ["--dataset-config=data.toml"])
            )
        assert of_folder == of_file, (seed, case.twists)
        kinds |= {dict(each)["kind"] for each in of_file}
    assert len(kinds) >= 20
