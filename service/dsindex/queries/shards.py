"""Answers about sets of shards, from what has been read of them."""

from pydantic import BaseModel, Field

from dsindex.buckets import Histogram
from dsindex.errors import Invalid, Unavailable, Unknown
from dsindex.formats.shards import is_shard, sets_in
from dsindex.formats.shards.base import ShardSet
from dsindex.model import NO_SIZE, Folder, Kind, Scope, Shard
from dsindex.store import shards
from dsindex.store.database import Database

from .answers import Answer


class ShardSets(Answer):
    sets: list[ShardSet]


class NumberedSample(BaseModel):
    index: int
    shard: str = Field(examples=["chunk-0-0.bin"])
    offset: int | None
    length: int | None
    width: int | None
    height: int | None
    key: str | None = Field(None, description="In a WebDataset.")


class SamplePage(Answer):
    samples: list[NumberedSample]
    fingerprint: str = Field(description="The set's. Pages with the same one belong together.")
    notes: list[str]


async def summary(db: Database, scope: Scope) -> ShardSets:
    sets = [one for folder in await _holders(db, scope) for one in await sets_of(db, folder)]
    return ShardSets(sets=sets, **scope.caveats)


async def samples(db: Database, scope: Scope, name: str | None, start: int, limit: int) -> SamplePage:
    folder, rows, has_shards = scope.folders[0], [], await _holders(db, scope)
    async with shards.view(db) as view:
        chosen = _choose(await _sets(view, folder) if has_shards else [], folder, name)
        for member in chosen.shards:
            wanted = range(max(start - member.start, 0), min(start + limit - member.start, member.samples))
            located = iter(await view.samples(member.row, wanted.start, wanted.stop) if wanted and member.row else ())
            for number in wanted:
                offset, length, (width, height), key = next(located, (None, None, NO_SIZE, None))
                rows.append(NumberedSample(index=member.start + number, shard=member.name, offset=offset,
                                           length=length, width=width or None, height=height or None))  # fmt: skip
                if key is not None:
                    rows[-1].key = key
    return SamplePage(samples=rows, fingerprint=chosen.fingerprint, notes=chosen.layout_notes, **scope.caveats)


async def histogram(db: Database, scope: Scope) -> Histogram:
    """The sizes of the samples in the scope's shards."""
    table = []
    for folder in await _holders(db, scope):
        async with shards.view(db) as view:
            table += [(*size, count) for size, count in (await view.sizes(folder.id)).items()]
    return Histogram.of(table)


async def sets_of(db: Database, folder: Folder) -> list[ShardSet]:
    if not folder.count((Kind.SHARD,)):
        return []
    async with shards.view(db) as view:
        return await _sets(view, folder)


async def _holders(db: Database, scope: Scope) -> list[Folder]:
    """The folders with shards. Raises where a drive that is away would make some look missing."""
    found = [folder for folder in scope.folders if folder.count((Kind.SHARD,))]
    for folder in found:
        if (scope.offline or folder.error) and await shards.count(db, folder.id) < folder.count((Kind.SHARD,)):
            raise Unavailable("offline", f"The drive went away before the shards in {folder.path} were read.")
    return found


async def _sets(view: shards.ShardView, folder: Folder) -> list[ShardSet]:
    rows = await view.shards(folder.id)
    found = sets_in(folder.path, rows)
    # An index may list files of other kinds, such as Parquet, which are never opened.
    if others := [member.name for one in found for member in one.shards if not (member.row or is_shard(member.name))]:
        rows |= {name: Shard(0, name, "", 0, layout="other") for name in await view.existing(folder.id, others)}
        return sets_in(folder.path, rows)
    return found


def _choose(sets: list[ShardSet], folder: Folder, name: str | None) -> ShardSet:
    names = ", ".join(one.name for one in sets)
    if not sets:
        raise Unknown(f"{folder.path} itself holds no shards. /v1/shards lists the folders that do.")
    if name is None and len(sets) > 1:
        raise Invalid(f"{folder.path} holds several sets. Pass `name`, one of: {names}.")
    if chosen := next((one for one in sets if name in (None, one.name)), None):
        return chosen
    raise Unknown(f"{folder.path} holds no set called {name}. It has: {names}.")
