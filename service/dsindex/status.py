"""What /v1/status answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from dsindex_client.drives import Drive


@dataclass(kw_only=True)
class FileCounts:
    """A field for each of `kinds.KINDS`."""

    images: int = 0
    videos: int = 0
    captions: int = 0
    caches: int = 0
    shards: int = 0

    @property
    def counts(self) -> dict[str, int]:
        return {each.name: getattr(self, each.name) for each in fields(FileCounts)}


@dataclass(kw_only=True)
class RootStatus(FileCounts):
    path: str = field(metadata={"examples": ["/data/portraits"]})
    state: Literal["indexing", "ready", "offline"]
    idle: bool = field(default=False, metadata={"description": "Its drive is left alone until the next question."})
    real_path: str = field(default="", metadata={"description": "The path with its links resolved."})
    extensions: dict[str, list[str]] = field(default_factory=dict, metadata={"description": "Of each kind of file."})
    watch: Literal["events", "poll"]
    file_system: str
    local: bool = field(default=False, metadata={"description": "Whether it is a disk of the daemon's host."})
    drive: Drive = field(default="share", metadata={"description": "The slowest kind of drive that it lies on."})
    lists_stats: bool = field(default=False, metadata={"description": "Whether a listing brings its files' stats."})
    limits: list[str] = field(default_factory=list, metadata={"description": "What its drives can't promise."})
    folders: int
    unreadable: int = field(metadata={"description": "Files and folders that can't be read; /v1/problems names them."})
    pending: int = field(metadata={"description": "Files and folders waiting to be looked at."})
    files_read: int
    files_per_s: float
    time_left_s: float | None
    last_check_age_s: float | None = field(metadata={"description": "Since the last finished poll began."})
    last_sweep_age_s: float | None = field(metadata={"description": "Since the least recent stat of a file."})
    events_lost: int
    offline_folders: list[str]
    last_error: str | None
    drive_operations: dict[str, int]


@dataclass
class Status:
    state: Literal["indexing", "ready", "degraded"]
    roots: list[RootStatus]
    warnings: list[str]
    index_bytes: int
    files_read_on_cluster: int | None
    version: str

    @classmethod
    def of(cls, answer: Mapping[str, Any]) -> "Status":
        return cls(**{**answer, "roots": [RootStatus(**root) for root in answer["roots"]]})
