"""A policy that is a trainer's brings its rules for files to the routes and the dashboard."""

import os

import pytest

from dsindex_client import DsindexWarning
from support.files import write_image

from .datasets import captioned

NAMES = {"a.png", "b.Jpg", "c.bmp", "d.gif", "a-masklabel.png", "_controls/e.png", "plain/f.png"}
LEFT_OUT = {
    None: set(),
    "custom": set(),
    "sd-scripts": {"b.Jpg", "d.gif"},
    "ai-toolkit": {"c.bmp", "d.gif", "_controls/e.png"},
    "onetrainer": {"d.gif", "a-masklabel.png"},
}


@pytest.mark.parametrize("name", LEFT_OUT)
def test_every_answer_has_the_images_that_the_trainer_takes(served, folder, name):
    captioned(folder, *NAMES)
    policy, client = {"policy": name, **({"ratios": "1:1"} if name == "custom" else {})}, served.client
    taken, summary = NAMES - LEFT_OUT[name], client.buckets(folder, policy)
    assert (summary["images"], summary.get("passed_over", 0)) == (len(taken), len(LEFT_OUT[name]))
    assert {os.path.relpath(each.path, folder) for each in client.assignments(folder, policy)} == taken
    assert {os.path.relpath(path, folder) for batch in client.batches(folder, policy) for path in batch.paths} == taken
    assert client.buckets(folder, policy, filters={"tag": ["a cat"]})["images"] == len(taken)
    page = served.get("/", dir=str(folder), **{key: value for key, value in policy.items() if value}).body.decode()
    assert f'<dd id="images">{len(taken)}</dd>' in page
    assert ("takes for masks" in page) == bool(LEFT_OUT[name])


def test_a_mask_that_comes_later_is_left_out_with_a_warning(served, folder):
    captioned(folder, "a.png")
    assert served.client.buckets(folder, {"policy": "onetrainer"})["images"] == 1
    write_image(folder / "a-masklabel.png", 256, 256)
    with pytest.warns(DsindexWarning, match="1 image is left out"):
        assert len(list(served.client.assignments(folder, {"policy": "onetrainer"}))) == 1
