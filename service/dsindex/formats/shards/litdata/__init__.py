"""litdata: a folder of `chunk-0-7.bin` files, and an index that says which of them make up the set."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from dsindex.catalogue import Problem, ProblemKind
from dsindex.errors import TooLarge
from dsindex.model import Shard

from ..base import Member, Packed, Reading, ShardFormat, ShardSet, Written
from . import chunks, index

_CHUNK = re.compile(r"chunk-[0-9]+-[0-9]+(?:\.zstd(?::[0-9]+)?)?\.bin")
# The serializer of each field that `pack` writes. `jpeg` tells the real format by content.
FIELDS = dict.fromkeys(Packed._fields, "int") | {"image": "jpeg", "caption": "str", "path": "str"}
_BAD_INDEX = ProblemKind("shard_bad_index", "error", "Restore the file, or write the set again.")
_UNMERGED = ProblemKind(
    "shard_unmerged", "warning", "Once every writer has finished, call litdata's Cache(dir).merge()."
)
_UNINDEXED = ProblemKind(
    "shard_unindexed", "warning", "Unless a writer is still at it, it was interrupted: write the set again."
)


class Litdata(ShardFormat):
    name, index_name = "litdata", index.NAME
    remedy = "Restore the chunk, or write the set again. litdata fails when it gets to it."
    turned = frozenset({"JPEG", "MPO"})

    def matches(self, name: str) -> bool:
        return bool(_CHUNK.fullmatch(name)) or index.is_index(name)

    def readings(self, names: Collection[str], done: Mapping[str, Shard]) -> Iterator[Reading]:
        yield from (Reading(name, index.IndexReader()) for name in names if index.is_index(name))
        listed = {}
        for parsed in _indexes(done).values():
            config = parsed.config or index.ChunkLayout()
            digest = hashlib.blake2b(config.model_dump_json().encode(), digest_size=8).hexdigest()
            for chunk in parsed.chunks:
                name = index.name_on_disk(chunk, names)
                context = f"{digest} {chunk.chunk_size} {chunk.chunk_bytes}"
                listed[name] = Reading(name, chunks.ChunkReader(config, chunk, name), context)
        yield from (listed.get(name, Reading(name, None, "unindexed")) for name in filter(_CHUNK.fullmatch, names))

    def sets(self, dir: str, rows: Mapping[str, Shard]) -> list[ShardSet]:
        indexes, chunk_names = _indexes(rows), set(filter(_CHUNK.fullmatch, rows))
        if not indexes and not chunk_names:
            return []  # someone else's index.json
        members = []
        for chunk in (chunk for parsed in indexes.values() for chunk in parsed.chunks):
            name = index.name_on_disk(chunk, rows)
            chunk_names -= {name, chunk.filename}
            members.append(Member.of(name, rows.get(name), chunk.chunk_size))
        config = next((parsed.config for parsed in indexes.values() if parsed.config), index.ChunkLayout())
        layouts, unindexed = {member.layout for member in members}, sorted(chunk_names)
        found = ShardSet(
            format=self.name, dir=dir, name=os.path.basename(dir), pattern="chunk-*.bin", shards=members,
            fields=config.field_names, data_format=config.data_format or [], next_number=None, redo=[],
            index_files=index.in_force(rows), unindexed=unindexed,
            faults=list(_faults(dir, rows, indexes, config, unindexed)),
            layout_notes=[note for layout, note in chunks.OPAQUE.items() if layout in layouts],
        )  # fmt: skip
        return [found]

    def shard_names(self, groups: Sequence[str]) -> list[str]:
        return [f"chunk-0-{number}.bin" for number in range(len(groups))]

    def write(self, file: BinaryIO, samples: Iterable[Packed], count: int) -> None:
        try:
            chunks.write_chunk(file, map(chunks.encode_item, samples), count)
        except OverflowError as error:
            raise TooLarge("litdata's limit of 4 GB") from error

    def encode_index(self, shards: Sequence[Written], version: str) -> bytes:
        # Counting the items alone is the one form that both old and new readers accept.
        listed = [
            index.Chunk(filename=name, chunk_size=samples, chunk_bytes=size_bytes - chunks.header_bytes(samples))
            for name, samples, size_bytes in shards
        ]
        return index.encode(listed, FIELDS, updated_at=version)  # which keys litdata's download cache


def _indexes(rows: Mapping[str, Shard]) -> dict[str, index.Index]:
    """Those that are in force and could be read."""
    return {name: index.parse(content) for name in index.in_force(rows) if (content := rows[name].content)}


def _faults(
    dir: str,
    rows: Mapping[str, Shard],
    indexes: Mapping[str, index.Index],
    first: index.ChunkLayout,
    unindexed: list[str],
) -> Iterator[Problem]:
    for name in index.in_force(rows):
        if name not in indexes:
            message = f"litdata's index can't be read: {rows[name].reason}."
        elif indexes[name].config not in (None, first):
            message = "Its fields or layout differ from the first rank's, so they can't be merged."
        else:
            continue
        yield _BAD_INDEX.at(os.path.join(dir, name), message)
    if parts := sorted(name for name in rows if index.is_index(name) and name != index.NAME):
        message = f"Index files of single ranks that were never merged into index.json: {len(parts):,}."
        yield _UNMERGED.at(os.path.join(dir, parts[0]), message)
    if unindexed:
        message = f"Chunks that no index lists, and that litdata will not read: {len(unindexed):,}."
        yield _UNINDEXED.at(os.path.join(dir, unindexed[0]), message)
