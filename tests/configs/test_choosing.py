"""From a file to its trainer, and to the folders that `run` serves."""

import json
import math
from contextlib import chdir

import pytest
import toml
import typer

from dsindex.trainers.commands import folders_in
from support.files import write
from support.videos import write_video

from .datasets import ai_toolkit, captioned, diffusion_pipe, onetrainer

KOHYA = {
    "sd.toml": '[[datasets]]\nresolution = 256\n[[datasets.subsets]]\nimage_dir = "cats"\ncaption_extension = ".txt"',
    "musubi.toml": '[[datasets]]\nresolution = 256\nimage_directory = "cats"\ncaption_extension = ".txt"',
}


@pytest.fixture(autouse=True)
def files(folder):
    captioned(folder / "cats", "a.png", "b.png")
    ai_toolkit(folder), ai_toolkit(folder, name="job.json"), onetrainer(folder), diffusion_pipe(folder)
    for name, text in KOHYA.items():
        write(folder / name, text)


@pytest.mark.parametrize(
    ("name", "trainer"),
    [
        ("job.yaml", "ai-toolkit"), ("job.json", "ai-toolkit"), ("config.json", "onetrainer"),
        ("training_concepts/concepts.json", "onetrainer"), ("main.toml", "diffusion-pipe"),
        ("data.toml", "diffusion-pipe"), ("sd.toml", "sd-scripts"), ("musubi.toml", "musubi"),
    ],
)  # fmt: skip
def test_each_command_takes_a_trainers_file_however_it_is_given(answer, name, trainer):
    for given in [name], ["--dataset-config", name], ["--config-file", name], [name, "--trainer", trainer]:
        report, plan, junk = (answer(command, *given) for command in ("check", "buckets", "clean"))
        assert report["trainer"] == plan["trainer"] == junk["trainer"] == trainer
        assert (report["problems"], plan["steps_per_epoch"], junk["caches"]) == ([], 2, [])


def test_the_trainer_is_named_with_what_had_to_be_assumed(served, folder):
    lines = served.run("check", "data.toml", cwd=folder).stdout.splitlines()
    assert lines[0] == "Read as a file of diffusion-pipe."
    assert "a batch of 1" in lines[1]


@pytest.mark.parametrize("name", ["other.json", "other.toml", "other.yaml", "cats/a.txt"])
def test_a_file_that_is_nobodys_gets_a_list_of_what_is_read(answer, folder, name):
    write(folder / name, '{"name": 1}' if name.endswith("json") else "name = 1")
    (problem,) = answer("check", name)["problems"]
    assert problem["severity"] == "error"
    assert all(title in problem["remedy"] for title in ("ai-toolkit", "OneTrainer", "diffusion-pipe", "kohya_ss"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.json", '{"concept_file_name": "C:\\my\\c.json"}', "with each \\ doubled"),
        ("job.yaml", "job: extension\nconfig:\n\tname: x", "(line 3)"),
        ("job.yaml", "job: extension\nconfig:\n  name: x # ${NOT_SET_ANYWHERE}", "that variable is not set"),
        ("job.yaml", "job: extension\nconfig:\n  name: x\nmeta: 2026-01-01", "date"),
        ("main.toml", "dataset = 'gone.toml'", "No such file"),
        ("gone.yaml", None, "No such file"),
    ],
)
def test_a_faulty_file_gets_its_cause(checked, folder, name, text, cause):
    if text:
        write(folder / name, text)
    (message,) = checked(name).values()
    assert cause in message


def test_aliases_that_would_fill_the_memory_are_refused(checked, folder):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    write(folder / "job.yaml", f"job: extension\nconfig: {{name: x}}\na0: &a0 {'x' * 1000}\n{levels}")
    assert "too long" in checked("job.yaml")["job.yaml", "bad_dataset_file", "error"]


@pytest.mark.parametrize(
    ("main", "text", "datasets"),
    [
        ("run.toml", "train_batch_size = 2\ncache_latents = true", "sd.toml"),
        ("main.toml", "dataset = 'gone.toml'\nmicro_batch_size_per_gpu = 2\nmodel.type = 'flux'", "data.toml"),
        (
            "preset.json",
            '{"model_type": "SANA", "batch_size": 2, "concept_file_name": "gone"}',
            "training_concepts/concepts.json",
        ),
    ],
)
def test_a_main_file_and_a_dataset_file_both_count(answer, folder, main, text, datasets):
    write(folder / main, text)
    for given in ["--config-file", main, "--dataset-config", datasets], ["--dataset-config", datasets, main]:
        assert answer("buckets", *given)["steps_per_epoch"] == 1


@pytest.mark.parametrize("option", ["--batch-size=2", "--resolution=512", "--cache-latents", "--policy=musubi"])
def test_an_option_that_would_have_no_effect_is_refused(answer, option):
    with pytest.raises(typer.BadParameter):
        answer("check", "job.yaml", option)


def test_another_trainers_name_is_refused(checked):
    assert (
        "no file of OneTrainer" in checked("job.yaml", "--trainer=onetrainer")["job.yaml", "bad_dataset_file", "error"]
    )


@pytest.mark.parametrize(
    ("command", "folders"),
    [
        ("python run.py job.yaml", "cats"),
        ("python tool/run.py mine -n dogs", "dogs masks"),
        ("python scripts/train.py --config-path config.json", "cats"),
        (
            "train.py --preset-path config.json --config-path=config.json --config-value concept_file_name=c.json",
            "dogs",
        ),
        ("deepspeed --num_gpus=1 train.py --deepspeed --config main.toml", "cats"),
        ("python other.py --config sd.toml data.toml c.json", ""),
    ],
)
def test_run_finds_the_folders_in_each_trainers_usual_command(folder, command, folders):
    ai_toolkit(folder, name="tool/config/mine.yml", folder_path="[name]", mask_path="masks")
    write(folder / "c.json", json.dumps([{"path": "dogs"}, {"path": "off", "enabled": False}]))
    with chdir(folder):
        assert folders_in(command.split()) == folders.split()


def places_in(content):
    for key, value in content.items() if isinstance(content, dict) else enumerate(content):
        yield content, key
        if isinstance(value, dict | list):
            yield from places_in(value)


@pytest.mark.parametrize(
    "name", ["job.json", "config.json", "training_concepts/concepts.json", "main.toml", "data.toml"]
)
def test_no_value_anywhere_in_a_file_gives_a_traceback(answer, folder, name):
    write_video(folder / "cats/c.mp4", 9)
    ai_toolkit(
        folder,
        "wan21",
        name="job.json",
        num_frames=5,
        fps=16,
        scale=1,
        num_repeats=1,
        auto_frame_count=True,
        control_path="cats",
    )
    concept = {
        "balancing": 1,
        "image": {"resolution_override": "256"},
        "text": {"prompt_source": "concept", "prompt_path": "x"},
    }
    onetrainer(
        folder, concept, model_type="HUNYUAN_VIDEO", frames="5", cache_dir="c", clear_cache_before_training=False
    )
    diffusion_pipe(
        folder,
        "wan",
        1,
        {"mask_path": "training_concepts"},
        num_repeats=1,
        frame_buckets=[5],
        enable_ar_bucket=True,
        ar_buckets=[[1, 1]],
        subsample_ratio=1,
    )
    assert [problem for problem in answer("check", name)["problems"] if problem["severity"] == "error"] == []
    format, refused = toml if name.endswith("toml") else json, 0
    content = format.loads((folder / name).read_text())
    for table, key in list(places_in(content)):
        kept = table[key]
        for table[key] in -1, 0, 1e300, math.nan, 10**30, "", [], [[]], {}, *[None, "\0"] * (format is json):
            write(folder / name, format.dumps(content))
            refused += bool(answer("check", name, "--sync=none")["errors"])
        table[key] = kept
    assert refused
