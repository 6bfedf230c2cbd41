"""What a shard format has to supply, and the records that it deals in."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple

from pydantic import BaseModel, Field, computed_field

from dsindex.catalogue import Problem
from dsindex.errors import BadFile
from dsindex.model import Sample, Shard, ShardState


class Damaged(BadFile):
    """A shard stops making sense here. The samples before this point are valid."""

    def __init__(self, state: ShardState, reason: str) -> None:
        super().__init__(reason)
        self.state = state


def in_words(state: str) -> str:
    """To follow "the shard is"."""
    return "malformed" if state in ("trailing_data", "duplicate") else state


class Reader(ABC):
    """Reads one file. The first three attributes go into its row, as they stand when `read` ends or raises."""

    layout: str | None = None
    good_bytes: int | None = None
    content: bytes | None = None
    # Set by a reader that can go on once its file has grown: the memory that keeping it takes.
    held_bytes: int | None = None

    @abstractmethod
    def read(self, file: BinaryIO, size_bytes: int) -> Iterator[Sample]:
        """Raises BadFile."""

    def continues(self, file: BinaryIO) -> bool:
        """Whether another `read` would be right to give only the samples not yet seen."""
        return False


class Reading(NamedTuple):
    """A file, and its reader if it is to be opened. It is read again when it changes, or when `context` does."""

    name: str
    reader: Reader | None
    context: str = ""


class Member(BaseModel):
    """One shard of a set."""

    row: Shard | None = Field(exclude=True)
    name: str = Field(examples=["train00000003.tfrecords"])
    state: ShardState
    reason: str | None
    samples: int
    start: int = Field(0, description="The index of its first sample.")
    size_bytes: int | None
    layout: str | None = Field(examples=["plain", "gzip", "zstd-batch"])
    number: int | None = Field(None, description="In a series: its place.")
    good_bytes: int | None = Field(None, description="In a series: where its last valid sample ends.")
    short: bool = Field(False, description="In a series: valid, but with fewer samples than its siblings.")
    wids_samples: int | None = Field(None, description="Of a tar: as wids counts, unless that would misread it.")

    @classmethod
    def of(cls, name: str, row: Shard | None, samples: int) -> "Member":
        """`row` is None where the file is missing."""
        shown = row or Shard(0, name, "", 0, "missing")
        return cls(row=row, name=name, state=shown.state, reason=shown.reason, samples=samples,
                   size_bytes=shown.size_bytes if shown.id else None, layout=shown.layout)  # fmt: skip

    @property
    def needs_redoing(self) -> bool:
        return self.state not in ("ok", "unreadable")


class ShardSet(BaseModel):
    """Shards that are read as one dataset."""

    pattern: str = Field(exclude=True)
    faults: list[Problem] = Field(exclude=True)  # beyond its shards' states
    layout_notes: list[str] = Field([], exclude=True)  # why there are no sizes or byte ranges
    format: str = Field(examples=["tfrecord"])
    dir: str
    name: str = Field(examples=["train"])
    fields: list[str]
    next_number: int | None = Field(description="In a series: the highest number on disk, plus one.")
    redo: list[int] = Field(description="In a series: the numbers that are missing or damaged.")
    data_format: list[str] = Field([], description="With an index: each field's serializer.")
    index_files: list[str] = Field([], description="With an index: its files in force.")
    unindexed: list[str] = Field([], description="With an index: the shards that it doesn't list.")
    shards: list[Member]

    def model_post_init(self, _: object) -> None:
        start = 0
        for member in self.shards:
            member.start = start
            start += member.samples

    @computed_field
    def samples(self) -> int:
        return sum(member.samples for member in self.shards)

    @computed_field
    def notes(self) -> list[str]:
        return self.layout_notes + [f"{os.path.basename(fault.path)}: {fault.message}" for fault in self.faults]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fingerprint(self) -> str:
        sources = [(member.name, member.samples, member.row and member.row.source) for member in self.shards]
        return hashlib.blake2b(ascii(sources).encode(), digest_size=8).hexdigest()


class Packed(NamedTuple):
    """The fields of a sample that `dsindex pack` writes."""

    image: bytes
    width: int
    height: int
    caption: str
    label: int
    bucket_width: int
    bucket_height: int
    path: str


class Written(NamedTuple):
    """A shard that `dsindex pack` has finished."""

    name: str
    samples: int
    size_bytes: int


class ShardFormat(ABC):
    name: str
    remedy: str  # for a shard that is missing or damaged
    # The image formats that its own loader decodes, and those whose EXIF orientation it applies.
    decoded = frozenset({"JPEG", "MPO", "PNG", "GIF", "WEBP"})
    turned: frozenset[str] = frozenset()
    sample_overhead_bytes, shard_overhead_bytes = 256, 0  # more than framing, keys and numbers take
    index_name: str | None = None  # the file that `pack` writes last, from `encode_index`

    @abstractmethod
    def matches(self, name: str) -> bool: ...

    @abstractmethod
    def readings(self, names: Collection[str], done: Mapping[str, Shard]) -> Iterator[Reading]:
        """One for each of a folder's matching names. Each is in `done` by the time that the next is asked for."""

    @abstractmethod
    def sets(self, dir: str, rows: Mapping[str, Shard]) -> list[ShardSet]:
        """`rows` also holds those of other formats."""

    @abstractmethod
    def shard_names(self, groups: Sequence[str]) -> list[str]:
        """A name for each shard to be written, given its group: `data`, or a bucket. A group's come together."""

    @abstractmethod
    def write(self, file: BinaryIO, samples: Iterable[Packed], count: int) -> None: ...

    def encode_index(self, shards: Sequence[Written], version: str) -> bytes:
        """`version` looks like a time, and differs between plans but not between runs."""
        raise NotImplementedError
