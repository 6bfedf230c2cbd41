"""Bring one folder's shard facts into line with its file rows.

A shard can take minutes to read, so this keeps to the slow lane, and stores its samples a page at a time.
A file is opened only if its row, or its entry in an index, has changed.
"""

import asyncio
import errno
import os
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO

from dsindex.errors import BadFile
from dsindex.formats.shards import FORMATS
from dsindex.formats.shards.base import Damaged, Reader
from dsindex.model import File, Kind, Sample, Shard, Size, State
from dsindex.store import files, shards
from dsindex.store.database import Database

from . import health, slow_lane
from .drive.failures import is_shortage, is_verdict
from .node import Node

_PAUSES_S = (0, 0.2, 1.0)  # before each try at a folder, while a read fails in a way that may pass
_FAILED = "failed"
_PAGE_SAMPLES = 4096
# Readers are kept for the shards read last, in case those are still being written.
_KEPT_READERS, _KEPT_BYTES = 128, 64 << 20
_BYTES_PER_SIZE = 200  # to count one


@dataclass
class _Draft:
    """One shard's row so far."""

    row: Shard
    inode: int
    reader: Reader | None
    sizes: Counter[Size] = field(default_factory=Counter)

    def note(self, **facts: Any) -> None:
        self.row = self.row._replace(**facts)

    @property
    def held_bytes(self) -> int:
        return ((self.reader and self.reader.held_bytes) or 0) + _BYTES_PER_SIZE * len(self.sizes)


class ShardIndexer:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._resumable: OrderedDict[tuple[int, str], _Draft] = OrderedDict()

    async def refresh(self, node: Node) -> None:
        """Raises OSError if the drive hangs. If it goes away, the folder's facts stay as they were."""
        async with slow_lane.lock(node):
            with suppress(health.Interrupted):
                for pause_s in _PAUSES_S if not node.has_failed_shards else (0,):
                    await asyncio.sleep(pause_s)
                    await self._refresh(node)
                    if not node.has_failed_shards:
                        break

    async def is_current(self, node: Node) -> bool:
        """Whether the stored facts are those of the stored rows. Touches no drive."""
        published, rows = await self._published(node), await self._files(node)
        return len(rows) == len(published) and all(
            row.name in published and published[row.name].source.startswith(_source(row)) for row in rows
        )

    async def _published(self, node: Node) -> dict[str, Shard]:
        async with shards.view(self._db) as view:
            return await view.shards(node.id)

    async def _files(self, node: Node) -> list[File]:
        return [file async for page in files.pages(self._db, node.id, kinds=(Kind.SHARD,)) for file in page]

    async def _refresh(self, node: Node) -> None:
        listed = {file.name: file for file in await self._files(node) if file.state != State.UNREAD}
        stored, published = await shards.finished(self._db, node.id), await self._published(node)
        known = {(shard.name, shard.source): shard for shard in stored}
        done: dict[str, Shard] = {}
        for format in FORMATS.values():
            for name, reader, context in format.readings(dict.fromkeys(filter(format.matches, listed)), done):
                source = _source(listed[name]) + context
                if shard := known.get((name, source)) or await self._read(node, listed[name], source, reader):
                    done[name] = shard
        node.has_failed_shards = any(shard.source == _FAILED for shard in done.values())
        if done != published or len(stored) != len(published):
            await shards.publish(self._db, node.id, [shard.id for shard in done.values()])

    async def _read(self, node: Node, file: File, source: str, reader: Reader | None) -> Shard | None:
        """None if the file has gone."""
        draft = await self._resumed(node, file)
        draft = draft or _Draft(Shard(await shards.draft(self._db, node.id), file.name, source, 0), file.inode, reader)
        draft.note(source=source, size_bytes=file.size_bytes or 0, state="ok", reason=None)
        if file.state != State.READ:
            draft.note(state="unreadable", reason=file.error)
        elif draft.reader:
            try:
                await self._store_samples(node, draft, _parse(_opener(node, file), draft, draft.reader))
            except OSError as error:
                if error.errno == errno.ETIMEDOUT or is_shortage(error):
                    raise
                await health.confirm(self._db, node)
                if isinstance(error, FileNotFoundError | NotADirectoryError):
                    node.mark_dirty(file.name)
                    return None
                # No row has this source, so the next refresh tries again.
                source = "" if is_verdict(error) else _FAILED
                draft.note(source=source, state="unreadable", reason=f"it can't be read ({error.strerror})")
        await shards.finish(self._db, draft.row, draft.sizes)
        if draft.reader and draft.reader.held_bytes is not None and draft.row.state in ("ok", "truncated"):
            kept = self._resumable
            kept[node.id, file.name] = draft
            while len(kept) > _KEPT_READERS or sum(each.held_bytes for each in kept.values()) > _KEPT_BYTES:
                kept.popitem(last=False)
        return draft.row

    async def _store_samples(self, node: Node, draft: _Draft, samples: Iterator[Sample]) -> None:
        node.root.operations["open"] += 1
        is_done = False
        while not is_done:
            try:
                page, is_done = await slow_lane.run(node, node.drive, partial(_next_page, samples))
            except InterruptedError:
                raise health.Interrupted from None
            if page:
                await shards.add_page(self._db, draft.row.id, draft.row.located, page)
                draft.note(located=draft.row.located + len(page))
                draft.sizes.update(sample.pixel_size for sample in page)

    async def _resumed(self, node: Node, file: File) -> _Draft | None:
        """The draft of a shard that has only grown since it was read."""
        draft = self._resumable.pop((node.id, file.name), None)
        if not (draft and draft.reader and draft.inode == file.inode and file.state == State.READ):
            return None
        if (file.size_bytes or 0) <= draft.row.size_bytes or not await shards.exists(self._db, draft.row.id):
            return None
        reader, open_file = draft.reader, _opener(node, file)

        def continues(_: object) -> bool:
            with suppress(OSError), open_file() as opened:  # A full read will meet the error again.
                return reader.continues(opened)
            return False

        node.root.operations["open"] += 1
        return draft if await slow_lane.run(node, node.drive, continues) else None


def _source(file: File) -> str:
    return f"{file.size_bytes} {file.mtime_ns} {file.ctime_ns} {file.state} "


def _opener(node: Node, file: File) -> Callable[[], BinaryIO]:
    return partial(node.drive.open_for_long, os.path.join(node.path, file.name))


def _parse(open_file: Callable[[], BinaryIO], draft: _Draft, reader: Reader) -> Iterator[Sample]:
    """Runs in the slow lane, a page at a time."""
    with open_file() as file:
        try:
            yield from reader.read(file, draft.row.size_bytes)
        except BadFile as fault:
            draft.note(state=fault.state if isinstance(fault, Damaged) else "corrupt", reason=str(fault))
        finally:
            draft.note(layout=reader.layout, good_bytes=reader.good_bytes, content=reader.content)


def _next_page(samples: Iterator[Sample], give_way: Callable[[], None]) -> tuple[list[Sample], bool]:
    """The next samples, and whether those were the last."""
    give_way()
    page, deadline = [], time.monotonic() + slow_lane.WORK_S
    try:
        for sample in samples:
            page.append(sample)
            if len(page) == _PAGE_SAMPLES or time.monotonic() > deadline:
                return page, False
    except MemoryError:
        raise OSError(errno.EIO, "Out of memory") from None
    return page, True
