"""The recipes in docs/contributing.md, followed as written in a copy of the source."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.files import write, write_image

TOP = Path(__file__).parents[1]


def recipe(heading):
    section = (TOP / "docs/contributing.md").read_text(encoding="utf-8").split(f"## {heading}\n")[1]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(TOP / "service/dsindex", tmp_path / "source/dsindex")


def kinds(daemon, source, *options):
    result = daemon.run("check", "--json", *options, env={"PYTHONPATH": str(source.parent)})
    return sorted((Path(each["path"]).name, each["kind"]) for each in json.loads(result.stdout)["problems"])


def test_a_new_kind_of_problem_touches_one_file_and_stored_counts_are_made_again(serve, data, source, tmp_path):
    write_image(data / "strip.png", 2100, 100)
    earlier = serve(data)
    assert earlier.client.problems(data)["counts"] == {"missing_caption": 1}
    earlier.stop()
    with open(source / "check/rules/images.py", "a") as file:
        file.write(recipe("Add a kind of problem"))
    daemon = serve(data, db=earlier.db, env={"PYTHONPATH": str(source.parent)})
    config = {"datasets": [{"resolution": 512, "enable_bucket": True, "subsets": [{"image_dir": str(data)}]}]}
    for options in [data], ["--dataset-config", write(tmp_path / "set.json", json.dumps(config))]:
        assert ("strip.png", "narrow_image") in kinds(daemon, source, *options)
    assert b"narrow_image" in daemon.get("/").body


def test_a_new_trainer_is_one_package_and_one_line(serve, data, source, tmp_path):
    write(source / "trainers/one_size/__init__.py", "")
    write(source / "trainers/one_size/trainer.py", recipe("Add a trainer"))
    registration = source / "trainers/__init__.py"
    write(registration, registration.read_text().replace('")\n', '", "one_size")\n'))
    for name in "a.png", "b.png", "c.jpg":
        write_image(data / name, 900, 900)
    write(data / "a.txt", "")
    env, config = (
        {"PYTHONPATH": str(source.parent)},
        write(tmp_path / "run.json", json.dumps({"one_size_dir": str(data)})),
    )
    daemon, expected = (
        serve(data, env=env),
        [("a.txt", "empty_caption"), ("b.png", "missing_caption"), ("c.jpg", "skipped_by_trainer")],
    )
    assert (
        kinds(daemon, source, "--config-file", config) == kinds(daemon, source, data, "--policy=one-size") == expected
    )
    plan = json.loads(daemon.run("buckets", "--json", "--config-file", config, env=env).stdout)
    assert (plan["trainer"], plan["steps_per_epoch"]) == ("one-size", 2)
