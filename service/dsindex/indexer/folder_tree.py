"""The tree of all stored folders, kept in step with the store: it changes only after the store has."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from dsindex.model import File, Folder, Kind, Link, Stamp, State
from dsindex.store import folders
from dsindex.store.database import Database

from .node import Node
from .root import Root

# A folder that vanishes has often just moved. Its rows stay this long, to spare reopening its files.
_GRACE_S = 60.0
_SHARD, _FOLDER = int(Kind.SHARD), int(Kind.FOLDER)
_TO_BE_READ = (int(State.NAMED), int(State.UNREAD), int(State.PUT_OFF))


class _Gone(NamedTuple):
    at: float
    id: int
    stamp: Stamp | None


class FolderTree:
    """Whoever holds `lock` is the only one to change it."""

    def __init__(self, db: Database, now: Callable[[], float]) -> None:
        self.db, self._now = db, now
        self.nodes: dict[str, Node] = {}
        self._by_inode: defaultdict[int, dict[int, int]] = defaultdict(dict)  # folder ids, for each device
        self._gone: list[_Gone] = []
        self.lock, self._purging = asyncio.Lock(), asyncio.Lock()
        self.written_at = now()

    async def load(self) -> None:
        self._plant(await folders.load(self.db))
        self._gone = [_Gone(self._now(), folder_id, None) for folder_id in await folders.gone(self.db)]

    def _plant(self, parents_first: Iterable[Folder]) -> None:
        for stored in parents_first:
            node = Node(**{name: getattr(stored, name) for name in Folder.__slots__})
            self.nodes[node.path] = node
            parent_path, name = os.path.split(node.path)
            if name and (parent := self.nodes.get(parent_path)):
                parent.adopt(name, node)
            if node.stamp:
                self._by_inode[node.stamp.device][node.stamp.inode] = node.id

    async def open_root(self, root: Root) -> None:
        if root.path not in self.nodes:
            node = Node(0, root.path, root.path)
            async with self.lock:
                await folders.commit(self.db, 0, folders.FolderWrite(new_folders=[node]))
            self.nodes[root.path] = node
        root.top = self.nodes[root.path]
        root.top.leave_parent()
        root.serve(root.top)
        root.fell_behind(root.top)

    def close_root(self, root: Root) -> None:
        """Keep its rows, under new nodes: work that is still under way holds the old ones, and must change nothing."""
        nodes = sorted(root.top.subtree(), key=attrgetter("path"))
        for node in nodes:
            node.served = False
        self._plant(nodes)

    def twin(self, node: Node, stamp: Stamp) -> int | None:
        """The id of another folder with this inode: the same one before a move, or seen through a link."""
        twin = self._by_inode[stamp.device].get(stamp.inode)
        return None if twin == node.id else twin

    async def seed(self, node: Node, twin: int) -> None:
        async with self.lock:
            if node.served:
                await self._commit(node, folders.FolderWrite(copy_from=twin))

    async def write(
        self, node: Node, put: list[File], delete: Iterable[str] = (), *, listed: Stamp | None = None
    ) -> None:
        """Store rows, and add or drop the sub-folders among them. `listed` closes a listing."""
        async with self.lock:
            if not node.served:
                return
            change = folders.FolderWrite(put, list(delete))
            replaced = [*change.delete, *(file.name for file in put if file.name in node.children)]
            wanted = {file.name: file for file in put if file.kind == _FOLDER}
            dropped = [
                child
                for name in replaced
                if (child := node.children.get(name))
                and (name not in wanted or child.is_link != bool(wanted[name].link))
            ]
            change.gone_folders = [gone.id for child in dropped for gone in child.subtree()]
            arriving = {
                name: self._child(node, file, dropped)
                for name, file in wanted.items()
                if name not in node.children or node.children[name] in dropped
            }
            change.new_folders = [child for child in arriving.values() if not child.id]
            if listed:
                rules, mount = node.root.classifier.digest, node.mounted_on.point
                change.listed = Folder(node.id, node.path, node.real, node.is_link, mount, listed, rules)
                change.listed.volume = node.health.volume if node.is_mount_boundary else None
            lacked = sum(node.lacks.values())
            await self._commit(node, change)
            for name in change.delete if node.offline_links else ():
                node.set_link_offline(name, None)
            for child in dropped:
                self._drop(child)
            for name, child in arriving.items():
                node.adopt(name, child)
                self.nodes[child.path] = child
                node.root.serve(child)
                node.root.fell_behind(child)
            has_shards = any(file.kind == _SHARD for file in put)
            if change.delete or has_shards:
                node.shard_changes += 1
            may_have_lost_shards = change.delete and node.shard_changes_read is not None
            has_more_to_read = sum(node.lacks.values()) > lacked or any(file.state in _TO_BE_READ for file in put)
            if has_shards or may_have_lost_shards or has_more_to_read:
                node.root.fell_behind(node)

    async def forget(self, top: Node) -> None:
        """Drop a folder and all below it. Served as a root or not, the caller brings it back if it should be."""
        async with self.lock:
            parent = top.parent
            change = folders.FolderWrite(gone_folders=[node.id for node in top.subtree()])
            if parent and parent.served:
                change.delete = [os.path.basename(top.path)]
                await self._commit(parent, change)
            else:
                await folders.commit(self.db, 0, change)
            self._drop(top)

    async def purge(self, *, at_once: bool = False) -> None:
        """Delete the rows of folders that have been gone for long enough, or `at_once` of all that are gone."""
        async with self._purging:
            if due := [gone for gone in self._gone if at_once or self._now() - gone.at > _GRACE_S]:
                for gone in due:
                    if gone.stamp and self._by_inode[gone.stamp.device].get(gone.stamp.inode) == gone.id:
                        del self._by_inode[gone.stamp.device][gone.stamp.inode]
                await folders.purge(self.db, [gone.id for gone in due])
                del self._gone[: len(due)]

    def _child(self, parent: Node, file: File, dropped: list[Node]) -> Node:
        path = os.path.join(parent.path, file.name)
        real = file.target or os.path.join(parent.real, file.name)
        child = self.nodes.get(path)  # it may have been served as a root of its own before
        if child is None or child in dropped:
            child = Node(0, path, real)
        child.real, child.is_link = child.path if real == child.path else real, file.link == Link.SYMBOLIC
        return child

    async def _commit(self, node: Node, change: folders.FolderWrite) -> None:
        counted = await folders.commit(self.db, node.id, change)
        self.written_at = self._now()
        node.root.totals.subtract(node.totals())
        node.tally, node.digest, node.version = counted.tally, counted.digest, node.version + 1
        node.lacks = counted.lacks
        if (listed := change.listed) and listed.stamp:
            node.stamp, node.rules, node.mount, node.volume = listed.stamp, listed.rules, listed.mount, listed.volume
            self._by_inode[listed.stamp.device][listed.stamp.inode] = node.id
        node.root.totals.update(node.totals())

    def _drop(self, top: Node) -> None:
        top.leave_parent()
        for node in top.subtree():
            if self.nodes.get(node.path) is node:
                del self.nodes[node.path]
            self._gone.append(_Gone(self._now(), node.id, node.stamp))
            if node.served:
                node.served = False
                node.root.totals.subtract(node.totals())
                node.root.outages.discard(node)
                node.root.offline_links.discard(node)
                node.root.failing_since.pop(node, None)
                node.root.watch.drop(node)
