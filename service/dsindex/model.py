"""Plain records that every layer shares. No I/O."""

import json
import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from os.path import dirname
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypedDict

Sync = Literal["none", "folders", "exact"]
Exif = Literal["ignore", "apply"]
ShardState = Literal["ok", "empty", "truncated", "corrupt", "trailing_data", "duplicate", "missing", "unreadable"]
# Shared by all that would each hold an empty dict.
NOTHING: Mapping[Any, Any] = MappingProxyType({})
MAX_SIDE = 2**31 - 1
# The rest of a stat, in one column: mode, link count, owner, group, blocks, and the time of access in nanoseconds.
ACCESS = struct.Struct("<IIIIQq")
TEXT_ENDINGS = (".txt", ".caption", ".captions", ".cap", ".tag", ".tags")  # that people give their captions
_OTHER_SIDECARS = "json jsonl yaml yml toml csv xml xmp aae md npy pt pth bak tmp"
_SIDECAR_ENDINGS = (*TEXT_ENDINGS, *(f".{extension}" for extension in _OTHER_SIDECARS.split()))


# The enums below are stored by number: add members, never renumber.
class Kind(IntEnum):
    """`kinds.py` says how each kind of file is told and read."""

    OTHER = 0
    FOLDER = 1
    IMAGE = 2
    CAPTION = 3
    CACHE = 4
    SHARD = 5
    LINK = 6  # a link with a name of no interest, followed in case it leads to a folder
    IGNORED = 7
    VIDEO = 8


class State(IntEnum):
    READ = 0
    NAMED = 1  # an image not yet opened, whose size comes from a cache's name
    UNREAD = 2
    BAD = 3
    OVERSIZE = 4
    DENIED = 5  # the system refused; tried again at each sweep
    FAILED = 6  # an error that may pass, and no verdict: answers are flagged, and each sync and poll tries again
    PUT_OFF = 7  # a video that waits for the slow lane, or for PyAV to be installed


UNREADABLE = (State.BAD, State.OVERSIZE, State.DENIED, State.FAILED)


class Link(IntEnum):
    """Whether the file can change through another path, which raises no event here."""

    NONE = 0
    SYMBOLIC = 1
    HARD = 2


class Trait(IntFlag):
    DEEP_GREY = 1  # an image with more than 8 bits of grey, which Pillow clips on the way to RGB
    ALPHA = 2  # an image with an alpha channel or a transparent colour
    FOLDER = 4  # an ignored name that is a folder's
    CUT_SHORT = 8  # an image whose header is valid, and whose pixels stop early


class Lack(IntFlag):
    """What another look at a file would add to its row. `migrations/5.sql` works it out."""

    NOTHING = 0
    DETAILS = 1  # `access` and `opens`, which an earlier release didn't keep
    TRAITS = 2  # likewise
    END = 4  # an image's end, which is left for later while a query waits for headers
    PNG_END = 8  # the same, where it may hold the orientation
    FRAMES = 16  # an earlier release counted a video's packets, where it should have decoded them


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def area(self) -> int:
        return self.width * self.height

    def turned(self, orientation: int | None = 6) -> "Size":
        """As it shows under an EXIF orientation. By default, on its side."""
        return Size(self.height, self.width) if (orientation or 1) > 4 else self


NO_SIZE = Size(0, 0)


class Facts(NamedTuple):
    """What reading a file adds to its row. `extended` marks a WebP with a VP8X header.

    `content` is a caption's bytes, a checksum of a part of an image, or as JSON a cache's values or a video's
    `Motion`. `keys` is a cache's key names. `opens` says that its usual library is sure to open it without an error.
    `checksum` tells a touched image or video from an edited one. It is 0 if it can't, and None until the end is read.
    """

    width: int | None = None
    height: int | None = None
    orientation: int | None = None
    format: str | None = None
    extended: int = 0
    content: bytes | None = None
    keys: str | None = None
    opens: int | None = None
    traits: int | None = None
    checksum: int | None = None


class File(NamedTuple):
    """One name in a folder, with its Facts. `target` is where a symbolic link resolves.

    `target_mount` is the mount point of that, if it is not the folder's own. `changed_ns` is when the name got this
    content, where that is known better than by its mtime.
    """

    name: str
    kind: int
    state: int = State.UNREAD
    link: int = Link.NONE
    inode: int = 0
    size_bytes: int | None = None
    mtime_ns: int | None = None
    ctime_ns: int | None = None
    width: int | None = None
    height: int | None = None
    orientation: int | None = None
    format: str | None = None
    extended: int = 0
    content: bytes | None = None
    keys: str | None = None
    opens: int | None = None
    traits: int | None = None
    checksum: int | None = None
    access: bytes | None = None
    changed_ns: int | None = None
    target: str | None = None
    target_mount: str | None = None
    error: str | None = None
    lacks: int = 0

    @property
    def pixel_size(self) -> Size | None:
        if self.state > State.NAMED or self.width is None or self.height is None:
            return None
        return Size(self.width, self.height)

    @property
    def is_folder(self) -> bool:
        return self.kind == Kind.FOLDER or (self.kind == Kind.IGNORED and self.traits == Trait.FOLDER)

    @property
    def key_names(self) -> list[str]:
        """Of a cache."""
        names: list[str] = json.loads(self.keys or "[]")
        return names

    @property
    def metadata(self) -> dict[str, object]:
        """Of a cache."""
        values: dict[str, object] = json.loads(self.content or "{}")
        return values

    @property
    def content_time_ns(self) -> int:
        return self.changed_ns or self.mtime_ns or 0


def are_a_models(keys: Iterable[str]) -> bool:
    """A model's keys are paths to its layers. No cache has such."""
    return any("." in key for key in keys)


def may_be_a_source(file: File, caption_ending: str | None = None) -> bool:
    """For a file with a source's stem. Unless it is known to be something else, it may be one that we can't read."""
    is_sidecar = file.name.lower().endswith((*_SIDECAR_ENDINGS, caption_ending or "/"))
    return file.kind not in (Kind.CAPTION, Kind.FOLDER, Kind.CACHE) and not is_sidecar


class Shard(NamedTuple):
    """What was read from one file of a shard format. `source` sums up all that the facts came from.

    `located` is how many samples have a byte range. `content` is JSON that only the format understands.
    """

    id: int
    name: str
    source: str
    size_bytes: int
    state: ShardState = "ok"
    reason: str | None = None
    located: int = 0
    layout: str | None = None
    good_bytes: int | None = None
    content: bytes | None = None


class Sample(NamedTuple):
    """A byte range in a shard. `pixel_size` is NO_SIZE where it has no image that we can read."""

    offset: int
    length: int
    pixel_size: Size = NO_SIZE
    key: str | None = None  # in a format that names its samples


class Identity(NamedTuple):
    device: int
    inode: int


class Stamp(NamedTuple):
    """What a folder looked like when it was last listed."""

    device: int
    inode: int
    mtime_ns: int
    ctime_ns: int

    @property
    def identity(self) -> Identity:
        return Identity(self.device, self.inode)

    def is_unchanged_from(self, earlier: "Stamp") -> bool:
        """A remount may give the same folder another device number."""
        return self._replace(device=earlier.device) == earlier


class TallyKey(NamedTuple):
    kind: int
    state: int
    is_linked: bool


@dataclass(eq=False, slots=True)
class Folder:
    """`real` is the path with links resolved, and `mount` the mount point that it was listed under.

    `rules` digests the settings that its names were sorted by, and is None until it has been listed.
    `version` rises with every write. `digest` sums a hash of each image's name and size.
    """

    id: int
    path: str
    real: str
    is_link: bool = False
    mount: str | None = None
    stamp: Stamp | None = None
    rules: str | None = None
    version: int = 0
    digest: int = 0
    tally: Mapping[TallyKey, int] = field(default_factory=lambda: NOTHING)
    error: str | None = None
    volume: int | None = None  # of a mount boundary on a local disk; see Disk.volume
    is_loop: bool = False  # a link that is not entered, since it leads to a folder above itself or `is_cut`
    is_cut: bool = False  # past the link limit
    has_failed_shards: bool = False
    lacks: Mapping[int, int] = field(default_factory=lambda: NOTHING)  # how many rows have each set of Lacks

    @property
    def ignores_case(self) -> bool:
        """Whether its drive is known to find a name in any letter case."""
        return False

    @property
    def has_failed_files(self) -> bool:
        return self.has_failed_shards or any(key.state == State.FAILED for key in self.tally)

    @property
    def is_read(self) -> bool:
        return not any(key.state in (State.NAMED, State.UNREAD) for key in self.tally)

    @property
    def is_incomplete(self) -> bool:
        return self.error is not None or self.is_cut or self.has_failed_files

    def count(self, kinds: Collection[int], states: Collection[int] = tuple(State)) -> int:
        return sum(n for (kind, state, _), n in self.tally.items() if kind in kinds and state in states)

    def lacking(self, lacks: int) -> int:
        """How many of its rows lack any of these."""
        return sum(n for theirs, n in self.lacks.items() if theirs & lacks)

    @property
    def images(self) -> int:
        """How many images have a size."""
        return self.count((Kind.IMAGE,), (State.READ, State.NAMED))

    @property
    def videos(self) -> int:
        """How many videos are not known to be broken."""
        return self.count((Kind.VIDEO,), (State.READ,)) + self.unread_videos

    @property
    def unread_videos(self) -> int:
        return self.count((Kind.VIDEO,), (State.UNREAD, State.PUT_OFF))


class Caveats(TypedDict):
    """What every answer about a dataset says of itself."""

    unverified: int
    offline: bool
    unreadable_folders: int
    unreadable_images: int
    unreadable_videos: int
    skipped_videos: int


@dataclass(frozen=True)
class Scope:
    """The folders that a question is about, by path, once the facts that it needs are in the store."""

    folders: list[Folder]
    offline: bool
    # Whether a resolved path lies in a root. The content of other files is never served.
    is_inside: Callable[[str], bool]
    # Whether a folder has been added, moved or removed since.
    has_changed: Callable[[], bool]
    reads_videos: bool = True

    @property
    def tops(self) -> list[Folder]:
        """The folder that was asked about or, on the dashboard, each root."""
        paths = {folder.path for folder in self.folders}
        return [each for each in self.folders if each is self.folders[0] or dirname(each.path) not in paths]

    @property
    def caveats(self) -> Caveats:
        files: Counter[tuple[int, int]] = Counter()
        for folder in self.folders:
            for (kind, state, _), count in folder.tally.items():
                files[kind, state] += count
        return Caveats(
            unverified=files[Kind.IMAGE, State.NAMED],
            offline=self.offline,
            unreadable_folders=sum(folder.is_incomplete for folder in self.folders),
            unreadable_images=sum(files[Kind.IMAGE, state] for state in UNREADABLE),
            unreadable_videos=sum(files[Kind.VIDEO, state] for state in UNREADABLE),
            skipped_videos=0 if self.reads_videos else sum(folder.unread_videos for folder in self.folders),
        )


class Holders(NamedTuple):
    """The folders of some files, by their paths as asked: None where unknown, and absent where outside the roots."""

    folders: dict[str, Folder | None]
    offline: bool
    unreadable: list[Folder]  # those of them, or on the way to them, that can't be listed

    def caveats(self, unverified: int, skipped: int = 0) -> Caveats:
        """Each file that can't be read is named among the misses, and is not counted here."""
        unreadable = sum(bool(folder and folder.is_incomplete) for folder in self.folders.values())
        return Caveats(
            unverified=unverified, offline=self.offline, unreadable_folders=unreadable, unreadable_images=0,
            unreadable_videos=0, skipped_videos=skipped,
        )  # fmt: skip
