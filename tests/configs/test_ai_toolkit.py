import pytest

from support.daemon import wait_for
from support.files import write, write_image, write_safetensors
from support.videos import write_video

from .datasets import age, ai_toolkit, captioned, paint

HASH = "a_b-C" * 4 + "xy"


def latent(folder, stem, side=256, hash=HASH):
    path, sides = (
        f"cats/_latent_cache/{stem}_{hash}.safetensors",
        dict.fromkeys(("crop_width", "crop_height"), str(side)),
    )
    write_safetensors(folder / path, ["latent"], filename=f"{stem}.png", **sides)
    return path


@pytest.fixture(params=["file", "policy", "folder"])
def given(request, folder):
    job = ai_toolkit(folder, cache_latents_to_disk=True)
    return {"file": [job], "policy": ["cats", "--policy=ai-toolkit"], "folder": ["cats"]}[request.param]


def test_clean_takes_the_caches_that_are_stale_orphaned_or_corrupt_and_no_other(checked, cleaned, folder, given):
    captioned(folder / "cats", "a.png", "a_512x512.png", "cut.png", "touched.png", "gone.png")
    edited, _, cut, _, gone = (latent(folder, stem) for stem in ("a", "a_512x512", "cut", "touched", "gone"))
    text = write_safetensors(folder / f"cats/_t_e_cache/a_{HASH}.safetensors", ["text_embed"])
    write_safetensors(folder / f"cats/_latent_cache/lora_{HASH}.safetensors", ["lora.weight"])
    age(folder)
    assert checked(*given) == {}
    paint(folder / "cats/a.png", 200)
    write(folder / "cats/a.txt", "Its text cache just gets another name.")
    write(folder / cut, (folder / cut).read_bytes()[:-2])
    (folder / "cats/touched.png").touch()
    (folder / "cats/gone.png").unlink()
    assert cleaned(*given) == {edited: "stale_cache", cut: "corrupt_cache", gone: "orphan_cache"}
    assert text.exists()


def test_a_source_of_a_format_that_dsindex_does_not_read_is_not_gone(cleaned, folder, given):
    captioned(folder / "cats", "a.png")
    write(folder / "cats/song.mp3", "sound")
    latent(folder, "song")
    assert cleaned(*given) == {}


def test_a_short_stem_keeps_its_caches_in_a_big_folder(serve, data):
    captioned(data / "cats", "a.png", *(f"a{number}.png" for number in range(30)))
    for stem in "a", *(f"a{number}" for number in range(30)), "az", *(f"az{number}" for number in range(30)):
        latent(data, stem)
    daemon = serve(data, limits={"dsindex.check.indexed.pages.PAGE_ROWS": 4})
    assert daemon.client.problems(data)["counts"] == {"orphan_cache": 31}


def test_latents_of_another_resolution_are_no_problem_and_need_unused(checked, cleaned, folder):
    captioned(folder / "cats", "a.png")
    latent(folder, "a"), latent(folder, "a", 128, "b" * 22)
    other, job = (
        latent(folder, "a", 64, "c" * 22),
        ai_toolkit(folder, cache_latents_to_disk=True, resolution=[128, 256]),
    )
    assert checked(job) == cleaned(job) == {}
    assert list(cleaned(job, "--unused")) == [other]


def test_an_edited_control_spoils_the_text_cache_of_a_model_that_encodes_it(cleaned, folder):
    captioned(folder / "cats", "a.png")
    write_image(folder / "controls/a.png", 256, 256)
    write_safetensors(folder / (text := f"cats/_t_e_cache/a_{HASH}.safetensors"), ["text_embed"])
    age(folder)
    paint(folder / "controls/a.png", 9)
    keys = {"control_path": "controls", "cache_text_embeddings": True}
    assert cleaned(ai_toolkit(folder, "flux_kontext", **keys)) == {}
    assert cleaned(ai_toolkit(folder, "qwen_image_edit", **keys)) == {text: "stale_cache"}


def test_a_folder_of_clips_needs_num_frames(checked, folder):
    write_video(folder / "cats/a.mp4", 9)
    assert list(found := checked(ai_toolkit(folder, "wan21"))) == [("cats", "bad_setting", "error")]
    assert "num_frames" in found["cats", "bad_setting", "error"]
    assert checked(ai_toolkit(folder, "wan21", num_frames=5)) == {}
    captioned(folder / "cats", "b.png")
    assert list(checked(ai_toolkit(folder, "wan21"))) == [("a.mp4", "skipped_by_trainer", "warning")]


def test_only_what_it_passes_over_is_named(answer, checked, folder):
    captioned(folder / "cats", "a.bmp", "b.Jpg", "rejects/c.png")
    captioned(folder / "cats", "turned.jpg", orientation=6)
    write_image(folder / "cats/_controls/b.depth.png", 256, 256)
    for given in [ai_toolkit(folder)], ["cats", "--policy=ai-toolkit", "--resolution=256"]:
        assert list(checked(*given)) == [("a.bmp", "skipped_by_trainer", "warning")]
        assert answer("buckets", *given)["images"] == 3


def test_short_batches_are_padded_and_each_resolution_is_a_dataset(answer, folder):
    captioned(folder / "cats", "a.png", "b.png", "c.png")
    plan = answer("buckets", ai_toolkit(folder, batch_size=4, resolution=[128, 256], flip_x=True))
    assert [
        [(each["width"], each["samples"], each["batches"]) for each in part["buckets"]] for part in plan["datasets"]
    ] == [
        [(128, 6, 2)],
        [(256, 6, 2)],
    ]


def test_a_slip_and_a_setting_that_is_not_followed_are_named(checked, folder):
    captioned(folder / "cats", "a.png")
    found = checked(ai_toolkit(folder, num_repeat=3, controls=["depth"], my_own_note="x"))
    assert "Did you mean `num_repeats`?" in found.pop(("job.yaml", "unused_setting", "warning"))
    assert "`controls`" in found.pop(("job.yaml", "not_checked", "warning"))
    assert not found


def test_the_dashboard_gets_the_counts_of_a_big_cache_folder_unasked(serve, data):
    captioned(data / "cats", "a.png")
    latent(data, "gone")
    daemon = serve(data, limits={"dsindex.check.indexed.question._QUICK_FILES": 0})
    wait_for(lambda: b"orphan_cache" in daemon.get("/").body)
