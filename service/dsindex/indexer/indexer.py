"""The indexer as the daemon and the API see it: serve roots, wait for scopes, report status."""

import asyncio
import logging
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import NamedTuple, TypeVar

from async_lru import alru_cache

from dsindex import __version__
from dsindex.errors import Invalid, Refusal, Unavailable, Unknown
from dsindex.formats import video
from dsindex.model import Folder, Holders, Kind, Scope
from dsindex.names import is_within
from dsindex.settings import RootSettings
from dsindex.status import Status
from dsindex.store import folders
from dsindex.store.database import Database
from dsindex.wording import counted

from . import locate
from .drive import Drive, Host, thumbnails
from .drive.mounts import Mount
from .folder_tree import FolderTree
from .need import NAMES, Need
from .node import Node
from .passes import Passes, Target, WaitOptions
from .reconcile import Reconciler
from .root import Root
from .root_runner import RootRunner
from .tasks import Tasks, ordered

log = logging.getLogger(__name__)
_PREVIEWS_KEPT = 1500  # of about 15 kB each
_Key = TypeVar("_Key")


class Want(NamedTuple):
    """A folder that a query is about, and what must have been read in it."""

    path: str
    need: Need
    recursive: bool = False


class Indexer:
    """With `serves_link_targets`, a file's content is served even where its link leads out of the roots."""

    def __init__(self, db: Database, host: Host, *, serves_link_targets: bool = False) -> None:
        self._ordered_now = ordered(host.clock)
        self._mount_changes = host.mounts.changes
        self._db, self._host, self._tree, self.tasks = db, host, FolderTree(db, self._ordered_now), Tasks(host.clock)
        self._reconciler = Reconciler(self._tree)
        self._passes = Passes(self._reconciler, self.tasks, self._notice_mounts)
        self._roots: dict[Root, RootRunner] = {}
        self._by_path: dict[str, Root] = {}
        self._drives: dict[tuple[Mount, int], Drive] = {}
        self._steady = asyncio.Event()  # clear while one root takes the place of others
        self._steady.set()
        self._is_inside = lambda real_path: serves_link_targets or locate.is_inside(self._roots, real_path)
        self._decoding = asyncio.Semaphore(2)  # It takes memory.
        self.small_preview = alru_cache(_PREVIEWS_KEPT)(self.preview)
        self._owes_scrub = False
        self._warnings = []
        if not (mount := host.mounts.of(os.path.realpath(db.path))).file_system.is_local:
            self._warnings.append(
                f"The index {db.path} is on a network mount ({mount.fstype}), where SQLite is slow and can be "
                "damaged. Put it on a local disk with --db, or for your own daemon with XDG_STATE_HOME."
            )
            log.warning(self._warnings[0])

    async def start(self) -> None:
        await self._tree.load()
        if cluster := self._host.cluster:
            await cluster.tend()
            self.tasks.repeat(cluster.tend, 5.0)
        self.tasks.repeat(self._tick, 1.0)
        self.tasks.repeat(self._tidy, 0.25)
        self.tasks.repeat(lambda: folders.prune_histories(self._db), 3600)

    async def close(self) -> None:
        await self.tasks.close()
        for root in list(self._roots):
            await self.stop_root(root.path)
        if self._host.cluster:
            await self._host.cluster.close()

    async def start_root(self, settings: RootSettings, instead_of: Collection[str] = ()) -> None:
        """It must lie in no root that is served, and around none but those `instead_of`."""
        runner = RootRunner(Root(settings, self._host, self._ordered_now, self._drives), self._tree, self._reconciler)
        self._steady.clear()
        try:
            for path in instead_of:
                await self.stop_root(path)
            await runner.start()
            self._roots[runner.root], self._by_path[settings.path] = runner, runner.root
        finally:
            self._steady.set()

    async def stop_root(self, path: str) -> None:
        await self._roots.pop(self._by_path.pop(path)).stop()

    @property
    def real_paths(self) -> dict[str, str]:
        """Of each root, by its path."""
        return {root.path: root.top.real for root in self._roots}

    def was_ever_listed(self, path: str) -> bool:
        return path in self._tree.nodes and self._tree.nodes[path].stamp is not None

    @property
    def has_been_ready(self) -> bool:
        """Every root has been indexed once, or is offline. Later work doesn't take the daemon out of service."""
        return all(runner.state != "indexing" or root.was_ready for root, runner in self._roots.items())

    def status(self) -> Status:
        roots, cluster = [runner.status() for runner in self._roots.values()], self._host.cluster
        problems = [self._db.write_error, cluster.problem if cluster else None]
        problems += [root.watch.problem for root in self._roots]
        problems += [root.link_limit.warning for root in self._roots]
        problems += [
            next(iter(root.offline_links)).why_links_offline(tuple(Kind)) for root in self._roots if root.offline_links
        ]
        if not video.HAS_READER and (skipped := sum(root.totals["put_off"] for root in self._roots)):
            problems.append(f"{counted(skipped, 'video is', 'videos are')} counted, but not read. {video.NO_READER}")
        is_degraded = self._db.write_error or any(root.outages or root.offline_links for root in self._roots)
        is_indexing = any(root.state == "indexing" for root in roots)
        return Status(
            state="degraded" if is_degraded else "indexing" if is_indexing else "ready",
            roots=roots,
            warnings=[*self._warnings, *filter(None, problems)],
            index_bytes=self._db.size_bytes,
            files_read_on_cluster=cluster.files_read if cluster else None,
            version=__version__,
        )

    async def scopes(
        self, wants: Sequence[Want], wait_options: WaitOptions, extras: Sequence[Want] = ()
    ) -> list[Scope]:
        """The folders of each, once all meet their needs: one wait, under one `sync_id`. Raises Unknown or Unavailable.

        Those of `extras` follow, where they are indexed.
        """

        def aim() -> dict[int, Target]:
            targets = [self._target(want) for want in wants]
            for extra in extras:
                with suppress(locate.Outside):
                    targets.append(self._target(extra))
            return dict(enumerate(targets))

        found = [self._scope_of(target) for target in (await self._settled(aim, wait_options)).values()]
        for want, scope in zip(wants, found, strict=False):
            if not scope.folders:
                raise Unknown(
                    f"{want.path} is not an indexed folder. It is missing, ignored, or newer than the last sync."
                )
        return [scope for scope in found if scope.folders]

    async def holders(
        self, names_by_folder: Mapping[str, Sequence[str]], need: Need, wait_options: WaitOptions
    ) -> Holders:
        """Each folder, once its named images and videos meet `need`. No other file is waited for."""

        def aim() -> dict[str, Target]:
            targets = {}
            for path, images in names_by_folder.items():
                with suppress(locate.Outside):
                    targets[path] = self._target(Want(path, need), tuple(images))
            return targets

        targets = await self._settled(aim, wait_options)
        trails = {path: target.trail() for path, target in targets.items()}
        nearest = [(trail.folders or trail.ancestors)[-1] for trail in trails.values()]
        offline = any(node.why_offline for node in nearest)
        for path, trail in trails.items():
            offline |= any(node.why_links_offline(need.kinds, targets[path].images) for node in trail.folders)
        folders: dict[str, Folder | None] = {path: next(iter(trail.folders), None) for path, trail in trails.items()}
        return Holders(folders, offline, [node for node in nearest if node.error or node.is_cut])

    async def _settled(self, aim: Callable[[], dict[_Key, Target]], wait_options: WaitOptions) -> dict[_Key, Target]:
        """If a root stops meanwhile, the question goes to whichever holds its folders then."""
        while True:
            await self._steady.wait()
            targets = aim()
            for root in {target.root for target in targets.values()} & self._roots.keys():
                self._roots[root].wake()
            try:
                await self._passes.settle(list(targets.values()), wait_options)
                return targets
            except Refusal:
                if not any(target.root.is_stopped for target in targets.values()):
                    raise

    def wake_all(self) -> None:
        for runner in self._roots.values():
            runner.wake()

    def everything(self) -> Scope:
        """All served folders as they are now, finished or not."""
        return self._scope([node for root in self._roots for node in root.top.subtree()], tuple(Kind), lambda: False)

    def is_at_rest(self, path: str) -> bool:
        """Whether its root has nothing to wait for and nothing to warn of. That takes no walk over the folders."""
        root, _ = locate.split(self._by_path, path)
        is_behind = any(root.totals[key] for key in ("pending", "unlisted", "put_off", "incomplete"))
        return not (is_behind or root.outages or root.offline_links or root.link_limit.warning)

    @property
    def revision(self) -> float:
        """Another one after each write to any folder."""
        return self._tree.written_at

    async def preview(self, path: str, stamp: str, apply_exif: bool, side: int) -> bytes | str:
        """As `thumbnails.render`. `stamp` tells the cache one content of the file from another."""
        node = self._tree.nodes.get(os.path.dirname(path))
        if node is None or not node.served:
            raise Unknown(f"{path} has just been moved or removed.")
        if cause := node.why_offline:
            raise Unavailable("offline", cause)
        try:
            async with self._decoding:
                preview = await node.on_drive(
                    "open", partial(thumbnails.render, self._host.disk, path, apply_exif, side, self._is_inside)
                )
        except OSError as error:
            raise Unavailable("offline", f"{path} can't be read: {error.strerror}.") from error
        node.drive.handles.note_closed()
        return preview

    async def forget(self, path: str) -> int:
        """Drop what is offline at or below `path`, or no longer served. Returns how many images that was."""
        if self._owes_scrub:  # The last try failed, as on a full disk, and left no rows to ask about again.
            await self._scrub()
        try:
            target = self._target(Want(path, NAMES))
        except locate.Outside:
            doomed = self._unserved(os.path.normpath(path))
        else:
            with suppress(Unavailable):
                await self._passes.settle([target], WaitOptions("folders", 2.0))
            doomed = [node for node in target._replace(recursive=True).trail().folders if node.outage]
            if not doomed:
                raise Invalid(f"Nothing at {path} is offline, and what is served would only be indexed again.")
        images = 0
        for node in doomed:
            if self._tree.nodes.get(node.path) is node:
                images += sum(below.images for below in node.subtree())
                await self._forget(node)
        await self._scrub()
        return images

    async def _scrub(self) -> None:
        self._owes_scrub = True
        await self._tree.purge(at_once=True)
        await self._db.scrub()
        self._owes_scrub = False

    async def _forget(self, node: Node) -> None:
        parent, served = node.parent, node.served
        await self._tree.forget(node)
        if served and parent:
            parent.mark_dirty(os.path.basename(node.path))
        elif served:
            await self._tree.open_root(node.root)

    def _unserved(self, path: str) -> list[Node]:
        stored = self._tree.nodes.values()
        if found := [node for node in stored if not node.served and is_within(node.path, path)]:
            return found
        raise Unknown(f"The index holds nothing at {path}.")

    def _target(self, want: Want, images: tuple[str, ...] | None = None) -> Target:
        root, names = locate.split(self._by_path, self._without_parents(want.path))
        return Target(root, tuple(names), want.need, want.recursive, images)

    def _without_parents(self, path: str) -> str:
        """A `..` steps out of where a link leads, and not back to the folder that holds the link."""
        above, dots, below = os.path.join(path, "").partition(f"{os.sep}{os.pardir}{os.sep}")
        if not dots:
            return path
        node = self._tree.nodes.get(os.path.normpath(above))
        left = node.real if node and (node.is_link or not node.parent) else os.path.normpath(above or os.sep)
        return self._without_parents(os.path.join(os.path.dirname(left), below.lstrip(os.sep)))

    def _scope_of(self, target: Target) -> Scope:
        nodes = target.trail().folders
        return self._scope(nodes, target.need.kinds, lambda: set(target.trail().folders) != set(nodes))

    def _scope(self, nodes: list[Node], kinds: Collection[int], has_changed: Callable[[], bool]) -> Scope:
        roots = {node.root for node in nodes}
        offline = any(root.outages for root in roots) and any(node.why_offline for node in nodes)
        offline |= any(root.offline_links for root in roots) and any(node.why_links_offline(kinds) for node in nodes)
        return Scope(sorted(nodes, key=attrgetter("path")), offline, self._is_inside, has_changed, video.HAS_READER)

    def _notice_mounts(self) -> None:
        """Mounting and unmounting raise no event in the folders that they cover."""
        self._host.mounts.refresh()
        if self._mount_changes != self._host.mounts.changes:
            self._mount_changes = self._host.mounts.changes
            for root in self._roots:
                root.let_go_of_unmounted()
                for node in root.top.subtree():
                    before, node.mounted_on = node.mounted_on, self._host.mounts.of(node.real)
                    if node.mounted_on != before:
                        node.health.identity = None
                        node.request_rescan(below=False)

    async def _tick(self) -> None:
        self._notice_mounts()

    async def _tidy(self) -> None:
        await self._db.trim_log()
        if self._db.write_error:
            await folders.touch(self._db)
        await self._tree.purge()
