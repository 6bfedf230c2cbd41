import json
import sqlite3
from contextlib import closing

import pytest

from support.files import write, write_image
from support.videos import write_video

from .datasets import age, captioned, diffusion_pipe, paint

RATIOS = {"enable_ar_bucket": True, "ar_buckets": [0.5, 1.0, 2.0]}


def store(folder, bucket, items, name="latents", model="flux"):
    path = f"cats/cache/{model}/{bucket}/{name}"
    write(folder / path / "shard_0.bin", b"x" * 10 * items)
    with closing(sqlite3.connect(folder / path / "metadata.db")) as database, database:
        database.execute("CREATE TABLE shard_0(offset, size)")
        database.executemany("INSERT INTO shard_0 VALUES (?, 10)", [(10 * n,) for n in range(items)])
    return path


@pytest.fixture
def stores(folder):
    captioned(folder / "cats", "a.png", "b.png")
    captioned(folder / "cats", "wide.png", size=(512, 256))
    found = store(folder, "cache_1.000x256x256x1", 2), store(folder, "cache_2.000x368x176x1", 1)
    found += (store(folder, "ar_frames_1.000_1", 2, "text_embeddings_1"),)
    write(folder / "cats/cache/flux/metadata/grouping_keys.json", "[]")
    age(folder)
    return found


def test_a_clip_that_is_too_short_at_the_models_rate_is_named(checked, folder):
    write_video(folder / "cats/a.mp4", 101, 128, 128, fps=24)
    assert checked(diffusion_pipe(folder, "hunyuan-video", frame_buckets=[1, 101])) == {}
    found = checked(diffusion_pipe(folder, "wan", frame_buckets=[1, 101]))
    assert "67 at the model's 16" in found.pop(("a.mp4", "too_short_video", "warning"))
    assert list(found) == [("main.toml", "empty_dataset", "error")]
    assert ("a.mp4", "too_short_video", "warning") in checked("data.toml", "--model=wan")
    assert list(checked("data.toml")) == [("cats", "not_checked", "warning")]


def test_the_rate_of_wan_is_read_from_its_checkpoint(checked, folder):
    write_video(folder / "cats/a.mp4", 33, 128, 128, fps=24)
    write(folder / "weights/config.json", '{"model_type": "ti2v"}')
    main = folder / diffusion_pipe(folder, "wan", frame_buckets=[33])
    write(main, main.read_text() + 'ckpt_path = "weights"')
    assert checked(main.name) == {}


def test_buckets_that_fill_no_batch_leave_no_step(checked, folder):
    for size, count in ((256, 256), 3), ((512, 256), 3), ((256, 512), 2):
        captioned(folder / "cats", *(f"{size[0]}-{size[1]}-{number}.png" for number in range(count)), size=size)
    found = checked(diffusion_pipe(folder, batch_size=4, **RATIOS))
    assert "The fullest has 3 samples" in found.pop(("main.toml", "no_step", "error"))
    assert [key[1] for key in found] == ["never_batched"] * 8
    assert len(checked(diffusion_pipe(folder, batch_size=3, **RATIOS))) == 2


def test_captions_come_from_its_list_and_sub_folders_are_left_out(answer, checked, folder):
    for name in "a.png", "b.png", "more/c.png", "more/d.png":
        write_image(folder / "cats" / name, 256, 256)
    write(folder / "cats/captions.json", json.dumps({"a.png": ["a cat"], "b.png": ["a cat", "a tom"]}))
    assert list(checked(diffusion_pipe(folder))) == [("more", "skipped_folder", "warning")]
    plan = answer("buckets", "main.toml")
    assert (plan["images"], plan["steps_per_epoch"]) == (2, 3)
    policy = "cats", "--no-recursive", "--policy=diffusion-pipe", "--no-enable-bucket", "--resolution=256"
    assert list(checked(*policy)) == [("cats", "not_checked", "warning")]


def test_only_the_latents_of_an_edited_images_bucket_go(answer, checked, cleaned, folder, stores):
    main = diffusion_pipe(folder, **RATIOS)
    other_resolution = store(folder, "cache_1.000x512x512x1", 2)
    age(folder / other_resolution)
    assert checked(main) == {}
    write(folder / "cats/wide.txt", "The trainer notices this itself.")
    paint(folder / "cats/a.png", 9)
    assert "give its file" in answer("clean", "cats")["notes"][0]
    assert cleaned(main) == {stores[0]: "stale_cache", other_resolution: "stale_cache"}


def test_a_new_image_makes_nothing_stale(checked, folder, stores):
    captioned(folder / "cats", "c.png")
    assert checked(diffusion_pipe(folder, **RATIOS)) == {}


@pytest.mark.parametrize("name", ["shard_0.bin", "metadata.db"])
def test_a_damaged_store_is_an_error(checked, cleaned, folder, stores, name):
    write(folder / stores[2] / name, "not whole")
    assert list(checked(main := diffusion_pipe(folder, **RATIOS))) == [("text_embeddings_1", "corrupt_cache", "error")]
    assert cleaned(main) == {stores[2]: "corrupt_cache"}


def test_the_store_of_an_emptied_bucket_is_named_and_needs_unused(checked, cleaned, folder, stores):
    (folder / "cats/wide.png").unlink(), (folder / "cats/wide.txt").unlink()
    assert list(checked(main := diffusion_pipe(folder, **RATIOS))) == [("latents", "orphan_cache", "warning")]
    assert cleaned(main) == {}
    assert cleaned(main, "--unused") == {stores[1]: "orphan_cache"}
