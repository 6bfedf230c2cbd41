"""What would stop torchvision's ImageFolder, or shift its labels."""

import pytest

from support.files import write, write_image


@pytest.fixture(autouse=True)
def classes(folder):
    for name in "train/cat/1.png", "train/dog/1.png", "val/cat/1.png", "val/dog/1.png":
        write_image(folder / name, 8, 8)


def test_sound_classes_get_no_noise_about_captions(checked):
    assert checked(".") == checked("train") == {}


def test_a_class_with_no_image_that_the_loader_takes_is_an_error(checked, folder):
    (folder / "train/emu").mkdir()
    write_image(folder / "val/emu/1.gif", 8, 8)
    assert set(checked("val")) == {("emu", "empty_class", "error"), ("1.gif", "skipped_by_loader", "warning")}
    assert set(checked("train")) == {("emu", "empty_class", "error")}


def test_hidden_names_that_the_loader_does_not_pass_over_are_named(checked, folder):
    write_image(folder / "train/.ipynb_checkpoints/1.png", 8, 8)
    write(folder / "train/cat/._1.png", b"resource fork")
    write(folder / "train/.DS_Store", b"")
    assert set(checked(".")) == {(".ipynb_checkpoints", "hidden_name", "error"), ("._1.png", "hidden_name", "error")}
