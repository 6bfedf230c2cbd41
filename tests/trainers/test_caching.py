"""The caching hook, on a stand-in that runs as a script. test_real_musubi_caching.py has the real ones."""

import json
import sys
from pathlib import Path

import pytest

from support.files import write, write_image, write_safetensors

STANDIN = Path(__file__).with_name("standin")
EVERY_IMAGE = ["done.png", "new.png", "resized.png", "twice.png"]


@pytest.fixture
def cache(served, folder):
    for name in EVERY_IMAGE:
        write(write_image(folder / name, 64, 48).with_suffix(".txt"), "a caption")
    for name in "done_0064x0048", "resized_0032x0032", "twice_0064x0048", "twice_0032x0032", "gone_0064x0048":
        write_safetensors(folder / f"{name}_qi.safetensors")

    def run(*flags, options=(), **env):
        script = sys.executable, STANDIN / "musubi_tuner/cache_latents.py", folder
        result = served.run("run", *options, "--", *script, *flags, env={"PYTHONPATH": str(STANDIN), **env})
        latents = sorted(path.name for path in folder.glob("*.safetensors"))
        assert latents == [f"{name[:-4]}_0064x0048_qi.safetensors" for name in EVERY_IMAGE], result.stderr
        return json.loads(result.stdout), result.stderr

    return run


def test_only_a_source_whose_caches_are_exactly_the_predicted_ones_is_skipped(cache):
    opened, said = cache("--skip_existing", options=["--strict"])
    assert (opened, "Skipped 1 image" in said) == (EVERY_IMAGE[1:], True)
    assert cache("--skip_existing")[0] == []


def test_nothing_is_skipped_without_the_flag_or_under_verify(cache):
    assert cache()[0] == EVERY_IMAGE
    opened, said = cache("--skip_existing", options=["--verify", "--strict"])
    assert (opened, "Differences: none" in said) == (EVERY_IMAGE, True)


def test_an_unknown_version_or_a_missing_daemon_is_said_and_changes_nothing(cache, unused_url):
    opened, said = cache("--skip_existing", NEWER="1")
    assert (opened, "cache_is_current" in said) == (EVERY_IMAGE, True)
    opened, said = cache("--skip_existing", options=["--url", unused_url])
    assert (opened, "reads the drive instead" in said) == (EVERY_IMAGE, True)
