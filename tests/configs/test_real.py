"""With the real trainers: see docs/contributing.md."""

import json
import re

import pytest
import yaml

from support.files import write, write_image
from support.videos import write_video
from trainers import real

from .datasets import ai_toolkit, captioned, diffusion_pipe, onetrainer, paint

CACHING = {
    "ai_toolkit": lambda folder: ai_toolkit(folder, cache_latents_to_disk=True, cache_text_embeddings=True),
    "diffusion_pipe": diffusion_pipe,
    "onetrainer": lambda folder: onetrainer(folder, clear_cache_before_training=False),
}


def needs(trainer):
    if reason := real.missing(trainer):
        pytest.skip(reason)
    return real.checkout(trainer)


@pytest.mark.parametrize("trainer", CACHING)
def test_after_an_edit_and_a_clean_it_trains_on_the_new_pixels(checked, cleaned, folder, trainer):
    needs(trainer)
    captioned(folder / "cats", "a.png", "b.png")
    paint(folder / "cats/a.png", 10), paint(folder / "cats/b.png", 20)
    config = CACHING[trainer](folder)
    with real.started(trainer) as ask:

        def reds():
            return ask(folder, model=None, arguments=[config], pixels=True)["datasets"]

        assert reds() == [10, 20]
        assert checked(config) == cleaned(config, "--unused") == {}
        paint(folder / "cats/a.png", 200)
        assert reds() == [10, 20]
        assert list(cleaned(config).values()) == ["stale_cache"]
        assert reds() == [20, 200]
        assert checked(config) == {}


@pytest.fixture
def errors(checked, folder):
    """errors(name, text) checks an example beside a sound dataset, of which `both` has videos too."""
    for dir in "cats", "both", "train/1_cat":
        captioned(folder / dir, *(f"{number}.png" for number in range(64)), size=(1024, 1024))
    for number in range(64):
        write_image(folder / f"controls/{number}.png", 1024, 1024)
    write_video(folder / "both/clip.mp4", 130, fps=16)

    def check(name, text, *options):
        found = checked(write(folder / name, text).name, *options)
        return {key: message for key, message in found.items() if key[2] == "error" or key[1] == "unused_setting"}

    return check


def with_paths(text, **paths):
    """Each of these keys gets its path, in YAML or TOML."""
    for key, path in paths.items():
        text = re.sub(rf"""(?m)^([ -]*{key} *[:=] *)(["']).*?\2""", rf'\1"{path}"', text)
    return text


def test_ai_toolkits_examples_have_no_false_error(errors):
    examples = [path for path in (needs("ai_toolkit") / "config/examples").rglob("*") if path.is_file()]
    assert len(examples) > 20
    for path in examples:
        text = re.sub(r'"/path/to/control[^"]*"', '"controls"', with_paths(path.read_text(), folder_path="both"))
        found = errors(path.name, text)
        if found:  # One has a stray quote.
            with pytest.raises(yaml.YAMLError):
                yaml.safe_load(path.read_text())


def test_diffusion_pipes_examples_have_no_false_error(errors):
    examples = sorted((needs("diffusion_pipe") / "examples").glob("*.toml"))
    datasets = [
        with_paths(path.read_text(), path="cats", control_path="controls")
        for path in examples
        if "dataset" in path.name
    ]
    assert len(examples) > len(datasets) > 3
    for text in datasets:
        assert errors("data.toml", text.replace('"cats"', '"both"') if "control_path" not in text else text) == {}
    errors("data.toml", datasets[1])
    for path in (path for path in examples if "dataset" not in path.name):
        assert errors("main.toml", with_paths(path.read_text(), dataset="data.toml")) == {}, path


def test_onetrainers_presets_have_no_false_error(errors, folder):
    presets = list((needs("onetrainer") / "training_presets").rglob("*.json"))
    assert len(presets) > 50
    write(folder / "training_concepts/concepts.json", json.dumps([{"path": "cats"}]))
    for path in presets:
        assert errors("preset.json", path.read_text()) == {}, path


def test_the_presets_of_kohya_ss_have_no_false_error(errors, folder):
    presets = list((needs("kohya_ss") / "presets").rglob("*.json"))
    assert len(presets) > 30
    write(folder / "list.json", json.dumps({f"cats/{number}.png": {"caption": "a cat"} for number in range(64)}))
    lists = {"train_dir": ".", "caption_metadata_filename": "list.json", "latent_metadata_filename": "list.json"}
    for path in presets:
        saved = json.loads(path.read_text()) | {"dataset_config": "", "reg_data_dir": ""}
        saved |= {"image_folder": str(folder), **lists} if "finetune" in path.parts else {"train_data_dir": "train"}
        found = errors("saved.json", json.dumps(saved))
        refused_step = saved.get("bucket_reso_steps", 64) % 32  # as sd-scripts does
        assert all(refused_step and "bucket_reso_steps" in message for message in found.values()), (path, found)
