"""The registry of shard formats."""

from collections.abc import Mapping

from dsindex.model import Shard

from .base import ShardFormat, ShardSet
from .litdata import Litdata
from .tfrecord import TFRecord
from .webdataset import WebDataset

FORMATS: dict[str, ShardFormat] = {format.name: format for format in (TFRecord(), Litdata(), WebDataset())}


def is_shard(name: str) -> bool:
    return any(format.matches(name) for format in FORMATS.values())


def sets_in(dir: str, rows: Mapping[str, Shard]) -> list[ShardSet]:
    """A set whose name is taken goes by its pattern."""
    sets: dict[str, ShardSet] = {}
    for format in FORMATS.values():
        for found in format.sets(dir, rows):
            found.name = found.pattern if found.name in sets else found.name
            sets[found.name] = found
    return list(sets.values())
