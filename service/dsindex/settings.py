"""The daemon's settings. A flag wins over a DSINDEX_* variable, which wins over the TOML file."""

import difflib
import ipaddress
import logging
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from dsindex_client.paths import nearest

from . import limits
from .errors import StartupError, TooLarge
from .formats.capped import read_all

log = logging.getLogger(__name__)


def _absolute(path: str) -> str:
    if not path.strip() or "\0" in path:
        raise ValueError("this is not a path")
    return os.path.abspath(os.path.expanduser(path))


def _extensions(value: object) -> object:
    text = ",".join(map(str, value)) if isinstance(value, list) else value
    return (
        ["." + word.lstrip("*.").lower() for word in re.findall(r"[^,;\s]+", text)] if isinstance(text, str) else value
    )


def _patterns(value: object) -> object:
    return [part.strip() for part in value.split(";") if part.strip()] if isinstance(value, str) else value


def _roots(value: object) -> Any:
    items = list(filter(None, value.split(os.pathsep))) if isinstance(value, str) else value
    return [{"path": item} if isinstance(item, str) else item for item in items] if isinstance(items, list) else items


AbsolutePath = Annotated[str, AfterValidator(_absolute)]
Seconds = Annotated[float, Field(gt=0, le=1e9)]


class RootOptions(BaseModel):
    """What can be set for all roots at the top level, or for one in its `[[roots]]` table."""

    model_config = ConfigDict(extra="forbid")

    watch: Literal["auto", "events", "poll"] = "auto"
    poll_interval: Seconds = 30
    sweep_interval: Seconds | None = None
    idle_after: Annotated[float, Field(ge=0, le=1e9)] | None = None
    io_threads: Annotated[int, Field(ge=1, le=512)] | None = None
    ignore: Annotated[list[str], NoDecode, BeforeValidator(_patterns)] = []
    caption_extensions: Annotated[list[str], NoDecode, BeforeValidator(_extensions)] = []

    @property
    def sweep_interval_s(self) -> float:
        return self.sweep_interval or 10 * self.poll_interval


class RootSettings(RootOptions):
    path: AbsolutePath


class Settings(BaseSettings, RootOptions):
    model_config = SettingsConfigDict(env_prefix="DSINDEX_", env_ignore_empty=True, extra="forbid")

    roots: Annotated[list[RootSettings], NoDecode, BeforeValidator(_roots)] = []
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8473
    db: AbsolutePath = Field(default_factory=lambda: str(platformdirs.user_state_path("dsindex") / "index.db"))
    token: SecretStr | None = None
    no_auth: bool = False
    allow_new_roots: bool = False
    dask: str | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_json: bool = False

    @property
    def secret(self) -> str:
        """The token, less the line end that a file or a Secret leaves on it."""
        return self.token.get_secret_value().strip() if self.token else ""

    def each_root(self) -> list[RootSettings]:
        """Each root that lies in no other, once, with the top level's value for each option that it doesn't set."""
        tables = {root.path: root for root in reversed(self.roots)}
        outermost = []
        for path in dict.fromkeys(root.path for root in self.roots):
            if (holder := nearest(os.path.dirname(path), tables)) not in (None, path):
                log.warning("%s lies inside %s, and is served as part of it.", path, holder)
            else:
                outermost.append(self._filled_in(tables[path]))
        return outermost

    def for_root(self, path: str) -> RootSettings:
        return self._filled_in(next((root for root in self.roots if root.path == path), RootSettings(path=path)))

    def _filled_in(self, table: RootSettings) -> RootSettings:
        shared = {name: getattr(self, name) for name in RootOptions.model_fields}
        return RootSettings(**shared | table.model_dump(exclude_unset=True))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def load(flags: dict[str, Any], config: Path | None = None) -> Settings:
    """`flags` holds only those that were given. Raises StartupError."""
    from_file = _read_toml(config) if config else {}
    try:
        values = from_file | EnvSettingsSource(Settings)() | flags
        settings = Settings(**values)
        # A root named on the command line keeps its table's options.
        tables = {root.path: root for root in Settings(**values | {"roots": from_file.get("roots", [])}).roots}
    except ValidationError as error:
        raise StartupError(_explain(error, config)) from None
    settings.roots = [tables.get(root.path, root) for root in settings.roots]
    if not (settings.roots or settings.allow_new_roots):
        raise StartupError("No dataset to serve. Name its folder: dsindex serve /path/to/images")
    if not (settings.secret.isascii() and settings.secret.isprintable()):
        raise StartupError("The token must be printable ASCII, to fit in a header. Choose another.")
    return settings


def _read_toml(config: Path) -> dict[str, Any]:
    try:
        with config.open("rb") as file:
            values = tomllib.loads(read_all(file, limits.CONFIG_BYTES).decode("utf-8-sig"))
    except TooLarge as error:
        raise StartupError(f"Can't use {config}: {error}. Check --config.") from None
    except OSError as error:
        raise StartupError(f"Can't read {config}: {error.strerror}. Check --config.") from None
    except UnicodeDecodeError as error:
        raise StartupError(f"{config} is not UTF-8 (see byte {error.start}). Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise StartupError(
            f"{config} is not valid TOML: {error}. Text takes straight quotes, and a Windows path 'single' ones."
        ) from None
    if unknown := [key for key in values if key not in Settings.model_fields]:
        raise StartupError(_unknown_key(unknown[0], list(Settings.model_fields), config))

    def boundary(table: Any, key: str) -> None:
        """Paths in the file are relative to it, not to wherever the daemon is started."""
        if isinstance(table, dict) and isinstance(table.get(key), str) and table[key].strip():
            table[key] = os.path.join(config.parent, os.path.expanduser(table[key]))

    boundary(values, "db")
    if "roots" in values:
        roots = values["roots"]
        values["roots"] = _roots(roots if isinstance(roots, list) else [roots])
        for root in values["roots"]:
            boundary(root, "path")
    return values


def _unknown_key(key: str, known: list[str], config: Path | None) -> str:
    nearest = difflib.get_close_matches(key.lower().strip(), known, n=1, cutoff=0.5)
    return f"{config}: unknown key {key!r}. " + (
        f"Did you mean {nearest[0]!r}?" if nearest else f"Use: {', '.join(known)}."
    )


def _explain(error: ValidationError, config: Path | None) -> str:
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = next(str(part) for part in reversed(first["loc"]) if isinstance(part, str))
    if first["type"] == "extra_forbidden":
        if key in Settings.model_fields:
            return f"{config}: {key!r} can't be set for one root. Move it above the first [[roots]] table."
        return _unknown_key(key, list(RootSettings.model_fields), config)
    value = "" if key == "token" or first["type"] == "missing" else f" is {first['input']!r}"
    return f"Setting {key}{value}: {first['msg']}. Check its flag, DSINDEX_{key.upper()} and the settings file."
