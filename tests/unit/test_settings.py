import os

import pytest
from typer.testing import CliRunner

from dsindex import settings
from dsindex.cli import logs
from dsindex.cli.main import build_app
from dsindex.errors import StartupError
from support.files import write


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("DSINDEX_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def from_flags(monkeypatch):
    """The settings that `dsindex serve ARGUMENTS` would start the daemon with."""
    started = []
    monkeypatch.setattr("dsindex.daemon.run", lambda loaded, *_: started.append(loaded))
    monkeypatch.setattr(logs, "configure", lambda *_: None)

    def serve(*arguments):
        result = CliRunner().invoke(build_app(), ["serve", *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return started.pop()

    return serve


# Where a flag is not `--name` and then the variable's text.
FLAGS = {
    "ignore": ["/data", "--ignore", "raw/", "--ignore", "*_mask.png"],
    "no_auth": ["/data", "--no-auth"],
    "allow_new_roots": ["/data", "--allow-new-roots"],
    "log_json": ["/data", "--log-json"],
    "roots": ["/a", "/b c"],
}
# setting -> (as a variable, in TOML, as loaded)
VALUES = {
    "host": ("localhost", '"localhost"', "localhost"),
    "port": ("81", "81", 81),
    "db": ("/x/i.db", '"/x/i.db"', "/x/i.db"),
    "watch": ("poll", '"poll"', "poll"),
    "poll_interval": ("2.5", "2.5", 2.5),
    "sweep_interval": ("9", "9", 9),
    "idle_after": ("60", "60", 60),
    "io_threads": ("3", "3", 3),
    "ignore": ("raw/; *_mask.png", '["raw/", "*_mask.png"]', ["raw/", "*_mask.png"]),
    "caption_extensions": ("TAGS, .cap", '["tags", "*.cap"]', [".tags", ".cap"]),
    "token": ("12345", '"12345"', settings.SecretStr("12345")),
    "no_auth": ("1", "true", True),
    "allow_new_roots": ("yes", "true", True),
    "dask": ("tcp://127.0.0.1:1", '"tcp://127.0.0.1:1"', "tcp://127.0.0.1:1"),
    "log_level": ("error", '"error"', "error"),
    "log_json": ("true", "true", True),
    "roots": ("/a:/b c", '["/a", "/b c"]', [settings.RootSettings(path="/a"), settings.RootSettings(path="/b c")]),
}


@pytest.mark.parametrize("name", settings.Settings.model_fields)
def test_every_setting_works_as_flag_variable_and_toml_key(name, tmp_path, monkeypatch, from_flags):
    text, toml, expected = VALUES[name]
    base = {} if name == "roots" else {"roots": ["/data"]}
    flags = FLAGS.get(name, ["/data", f"--{name.replace('_', '-')}", text])
    loaded = [from_flags(*flags), settings.load(base, write(tmp_path / "s.toml", f"{name} = {toml}"))]
    monkeypatch.setenv(f"DSINDEX_{name.upper()}", text)
    assert [getattr(each, name) for each in (*loaded, settings.load(base))] == [expected] * 3


def test_flag_beats_variable_beats_file_and_a_roots_table_beats_them_all(tmp_path, monkeypatch):
    file = write(
        tmp_path / "s.toml", 'port = 1\nio_threads = 1\npoll_interval = 1\n[[roots]]\npath = "a"\nwatch = "events"'
    )
    monkeypatch.setenv("DSINDEX_PORT", "2")
    monkeypatch.setenv("DSINDEX_IO_THREADS", "2")
    loaded = settings.load({"port": 3, "watch": "poll", "roots": [str(tmp_path / "a"), "/b"]}, file)
    assert loaded.port == 3
    assert [(root.watch, root.io_threads, root.poll_interval) for root in loaded.each_root()] == [
        ("events", 2, 1),
        ("poll", 2, 1),
    ]


def test_file_saved_by_notepad_reads_like_a_clean_one(tmp_path):
    file = write(tmp_path / "s.toml", '\ufeffroots = ["données"]\r\nport = 81\r\n')
    assert settings.load({}, file).roots[0].path == str(tmp_path / "données")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("pol_interval = 3", "Did you mean 'poll_interval'"),
        ("poll-interval = 3", "Did you mean 'poll_interval'"),
        ('[[roots]]\npath = "a"\nwach = "poll"', "Did you mean 'watch'"),
        ('[[roots]]\npath = "a"\nport = 1', "above the first"),
        ('[[roots]]\nwatch = "poll"', "path"),
        ('roots = ["a"]\nwatch = "often"', "'often'.*'auto', 'events' or 'poll'"),
        ('roots = ["C:\\data"]', "line 1.*Windows path"),
        ('roots = ["a"]'.encode("utf-16"), "not UTF-8"),
        ("roots = 3", "roots"),
        ("", "No dataset"),
    ],
)
def test_bad_file_gets_one_line_that_names_the_cause(tmp_path, content, complaint):
    with pytest.raises(StartupError, match=complaint) as raised:
        settings.load({}, write(tmp_path / "s.toml", content))
    assert "\n" not in str(raised.value)
