import io
import json
import os
import pickle
import zipfile

import pytest

from support.files import write, write_image

from .datasets import age, captioned, onetrainer, paint

KEPT = {"clear_cache_before_training": False}
# As the real trainer names them, for a concept with the path `cats` and the seed 1.
IMAGE_CACHE = "workspace-cache/run/image/4ea276d8cd6e1c6f49ba2f3498e2604dcba73ae007cf2763188c621f1ee4a721"
TEXT_CACHE = "workspace-cache/run/text/c2a8273e08d9d5c97e7e63f2d383345a1e2ca8a4ce0e38420d207ab42c5e56d7"


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def saved(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("aggregate/data.pkl", pickle.dumps([Trap(), content]))
    return buffer.getvalue()


@pytest.fixture
def cached(folder):
    captioned(folder / "cats", *(names := ["a.png", "b.png"]))
    write_image(folder / "cats/a-masklabel.png", 256, 256)
    write_image(folder / "cats/b-masklabel.png", 256, 256)
    for cache, paths in (IMAGE_CACHE, [f"cats/{name}" for name in names]), (TEXT_CACHE, []):
        for name in "0.pt", "1.pt", "aggregate.pt":
            write(folder / cache / "variation-0" / name, saved(paths))
    age(folder)


def test_masks_are_no_images_and_a_run_with_no_step_is_an_error(answer, checked, folder):
    captioned(folder / "cats", "a.png", "b.png", "c.png")
    for stem in "abc":
        write_image(folder / f"cats/{stem}-masklabel.png", 256, 256)
    unbatched = {(f"{stem}.png", "never_batched", "warning") for stem in "abc"}
    assert checked(onetrainer(folder, batch_size=4)).keys() == unbatched | {("config.json", "no_step", "error")}
    policy = "cats", "--policy=onetrainer", "--resolution=256", "--batch-size=4"
    assert checked(*policy).keys() == unbatched | {("cats", "no_step", "error")}
    summary = answer("buckets", *policy)
    assert (summary["images"], summary["passed_over"], summary["batches"]) == (3, 3, 0)


def test_several_resolutions_are_taken_with_a_word_that_images_may_drop_out(answer, checked, folder):
    captioned(folder / "cats", *(f"{number}.png" for number in range(8)), size=(960, 960))
    config = onetrainer(folder, resolution="512,640,768,960", batch_size=2)
    assert list(checked(config)) == [("cats", "never_batched", "warning")]
    plan = answer("buckets", config)
    assert [each["width"] for each in plan["datasets"][0]["buckets"]] == [512, 640, 768, 960]
    assert any("at random" in note for note in plan["notes"])


def test_its_advice_is_its_own(answer, folder):
    captioned(folder / "cats", "a.png", "more/b.png", "long.png")
    write(folder / "cats/a.txt", "one\nor another")
    write(folder / "cats/long.txt", "word " * 76)
    write_image(folder / "cats/bare.png", 256, 256)
    problems = answer("check", onetrainer(folder, model_type="STABLE_DIFFUSION_XL_10_BASE"))["problems"]
    remedies = {each["kind"]: each["remedy"] for each in problems}
    assert remedies.keys() == {"skipped_folder", "missing_caption", "long_caption"}
    assert "include_subdirectories" in remedies["skipped_folder"]
    assert "OneTrainer trains on an empty text" in remedies["missing_caption"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda cats: (cats / "a.png").touch(), {}),
        (lambda cats: paint(cats / "a.png", 9), {IMAGE_CACHE: "stale_cache"}),
        (lambda cats: paint(cats / "a-masklabel.png", 9), {IMAGE_CACHE: "stale_cache"}),
        (lambda cats: write(cats / "a.txt", "a dog"), {TEXT_CACHE: "stale_cache"}),
        (lambda cats: (cats / "b.png").rename(cats / "z.png"), {IMAGE_CACHE: "stale_cache"}),
        (lambda cats: (cats / "b.png").unlink(), {IMAGE_CACHE: "stale_cache", TEXT_CACHE: "stale_cache"}),
        (lambda cats: captioned(cats, "c.png"), {IMAGE_CACHE: "stale_cache", TEXT_CACHE: "stale_cache"}),
        (
            lambda cats: write(cats.parent / TEXT_CACHE / "variation-0/1.pt", saved([])[:40]),
            {TEXT_CACHE: "corrupt_cache"},
        ),
    ],
)
def test_a_kept_cache_goes_whole_and_is_never_unpickled(checked, cleaned, folder, cached, change, expected):
    config = onetrainer(folder, masked_training=True, **KEPT)
    assert checked(config) == {}
    change(folder / "cats")
    assert cleaned(onetrainer(folder, masked_training=True)) == {}  # It deletes them itself.
    assert cleaned(onetrainer(folder, masked_training=True, **KEPT)) == expected
    assert not (folder / "unpickled").exists()


def test_a_file_that_a_kept_cache_lacks_stops_the_run(checked, folder, cached):
    captioned(folder / "cats", "c.png")
    assert {key[1:] for key in checked(onetrainer(folder, **KEPT))} == {("stale_cache", "error")}


def test_the_caches_of_another_concept_need_unused(cleaned, folder, cached):
    config = onetrainer(folder, {"seed": 2}, **KEPT)
    assert cleaned(config) == {}
    assert cleaned(config, "--unused") == {IMAGE_CACHE: "orphan_cache", TEXT_CACHE: "orphan_cache"}


def test_a_folder_in_the_trash_comes_back_or_is_deleted_whole(served, user, folder, cached):
    config, files = onetrainer(folder, **KEPT), sorted((folder / IMAGE_CACHE).rglob("*.pt"))
    paint(folder / "cats/a.png", 9)

    def run(*arguments):
        result = served.run(*arguments, cwd=folder, env=user.env | {"DSINDEX_TOKEN": served.token})
        assert result.returncode == 0, result.stderr
        return result.stdout

    total = sum(path.stat().st_size for path in files)
    run("clean", config, "--yes")
    assert json.loads(run("trash", "--json"))["bytes"] == total
    run("undo")
    assert sorted((folder / IMAGE_CACHE).rglob("*.pt")) == files
    run("clean", config, "--yes"), run("trash", "empty", "--yes")
    assert os.listdir((folder / IMAGE_CACHE).parent) == []
