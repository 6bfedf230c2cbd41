"""The docs and deployment files keep in step with the product."""

import ast
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import dsindex_client
from dsindex import settings
from dsindex.api.app import App
from dsindex.catalogue import CATALOGUE
from dsindex.cli.main import build_app
from dsindex.trainers.registry import TRAINERS
from support.daemon import dsindex
from support.files import write, write_image

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", TOP / "CHANGELOG.md", *sorted((TOP / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(build_app()).commands


def text(name):
    return (TOP / name).read_text(encoding="utf-8")


def first_cells(page, heading):
    section = text(page).split(f"## {heading}\n")[1].split("\n## ")[0]
    return set(re.findall(r"^\| `([^`]+)` \|", section, re.MULTILINE))


def test_every_setting_is_a_flag_and_is_in_the_reference_and_the_example_file():
    names = set(settings.Settings.model_fields)
    assert {parameter.name for parameter in COMMANDS["serve"].params} == names | {"config"}
    assert first_cells("docs/reference.md", "Settings") == names
    assert set(re.findall(r"^#?\[*(\w+)(?: =|\]\])", text("deploy/dsindex.toml"), re.MULTILINE)) == names | {"path"}


def test_example_file_loads_with_every_line_switched_on(tmp_path):
    switched_on = re.sub(r"^#(?=[\w\[])", "", text("deploy/dsindex.toml"), flags=re.MULTILINE)
    assert [root.watch for root in settings.load({}, write(tmp_path / "all.toml", switched_on)).each_root()] == [
        "auto",
        "events",
    ]


def test_every_command_and_route_is_in_the_reference():
    assert set(re.findall(r"`dsindex (\w+)`", text("docs/reference.md").split("## Variables")[0])) == set(COMMANDS)
    paths = App("", True).openapi()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert first_cells("docs/reference.md", "Routes") == {
        route for route in routes if not re.search(r" /(dashboard|$)", route)
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_in_examples_exist_and_links_lead_somewhere(page):
    content = page.read_text(encoding="utf-8")
    for command, rest in re.findall(r"^dsindex (\w+)(.*)", content, re.MULTILINE):
        chosen = getattr(COMMANDS[command], "commands", {}).get(rest.strip().partition(" ")[0], COMMANDS[command])
        known = {flag for parameter in chosen.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        if command == "run":  # It has a parser of its own.
            known = set(re.findall(r"--[a-z-]+", dsindex("run", "--help").stdout))
        assert set(re.findall(r"--[a-z-]+", re.split(r" -- | \| |#", rest)[0])) <= known
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", content):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_documented_metrics_are_the_served_ones_and_the_client_example_runs(serve, data):
    write_image(data / "a.png", 768, 768)
    daemon = serve(data)
    served = set(re.findall(r"# TYPE (dsindex_\w+)", daemon.get("/metrics").body.decode()))
    assert first_cells("docs/daemon.md", "Metrics") == served - {"dsindex_request_seconds_created"}
    assert set(re.findall(r"dsindex_\w+", text("deploy/alerts.yaml"))) <= served
    example = re.search(r"```python\n(.*?)```", text("docs/client.md"), re.DOTALL)[1]
    command = [sys.executable, "-c", example.replace("/data/portraits", str(data))]
    printed = subprocess.check_output(command, env=os.environ | {"DSINDEX_URL": daemon.url}, text=True)
    assert printed == f"{data}/a.png 768 768\n0.0\n"


def test_the_docs_tables_of_problems_are_the_catalogue():
    App("", True).add_all_routes()  # which loads every rule
    rows = [
        (name, severity)
        for names, severity in re.findall(
            r"^\| (`.*?`) \| (error|warning|error or warning) \|", text("docs/check.md"), re.MULTILINE
        )
        for name in re.findall(r"\w+", names)
    ]
    assert sorted(name for name, _ in rows) == sorted(CATALOGUE)
    assert [name for name, severity in rows if CATALOGUE[name].severity not in severity] == []


def test_every_public_name_of_the_client_is_in_its_reference_with_its_arguments():
    page = text("docs/client.md")
    assert [name for name in dsindex_client.__all__ if not re.search(rf"`{name}[`(]", page)] == []
    methods = {name: method for name, method in vars(dsindex_client.Client).items() if not name.startswith("_")}
    calls = (re.findall(r"\w+", cell) for cell in first_cells("docs/client.md", "Methods") if "(" in cell)
    documented = {name: arguments for name, *arguments in calls}
    for name, method in methods.items():
        assert documented[name] == list(inspect.signature(method).parameters)[1:]


def test_no_code_outside_the_trainers_packages_tests_for_a_trainers_name():
    names = {name for trainer in TRAINERS.values() for name in (trainer.title, trainer.policy.name)}
    source = TOP / "service/dsindex"
    shared = (path for path in source.rglob("*.py") if source / "trainers" not in path.parents[1:])
    shared = (path for path in shared if path != source / "trainers/__init__.py")  # which lists the packages
    constants = ((path, node) for path in shared for node in ast.walk(ast.parse(path.read_bytes())))
    assert [path for path, node in constants if isinstance(node, ast.Constant) and node.value in names] == []
