"""Read again the files that another may have replaced unseen, on drives with neither a ctime nor real inodes.

There `mv 2.txt 1.txt` leaves no trace in the stat of `1.txt`, if the two were as long and were written in the same
second. But it does leave a trace nearby: `2.txt` is gone, or the folder's times have moved.
"""

from collections import defaultdict
from collections.abc import Sequence

from dsindex.model import File
from dsindex.store import files, lookalikes

from .drive.file_systems import Inodes
from .folder_tree import FolderTree
from .node import Node

# A folder that gains names has a reason for its new times. Only a small one is suspected all the same.
_SMALL_FOLDER = 2000


async def before_losing(tree: FolderTree, node: Node, names: Sequence[str]) -> None:
    """Call before the rows of `names` are deleted or replaced. Their content may be under another name now."""
    if node.file_system.tells_files_apart or not names:
        return
    coarse = _is_only_coarse(node)
    rows = [row for row in (await files.named(tree.db, node.id, names)).values() if row.mtime_ns is not None]
    rows = [row for row in rows if not (coarse and (row.mtime_ns or 0) % 1_000_000_000)]
    doomed = {below.id for name in names if name in node.children for below in node.children[name].subtree()}
    if doomed and coarse and not await lookalikes.has_coarse_times(tree.db, doomed):
        doomed = set()
    if not (rows or doomed):
        return
    neighbours = {id: other for id, other in _neighbours(node).items() if id not in doomed}
    found = await lookalikes.of_files(tree.db, rows, neighbours, coarse) if rows else []
    found += await lookalikes.of_folders(tree.db, doomed, neighbours, coarse) if doomed else []
    own = set(names)
    await _unread(tree, neighbours, [each for each in found if each.folder_id != node.id or each.row.name not in own])


async def after_renames(tree: FolderTree, node: Node, *, has_new_names: bool) -> None:
    """Call when a folder's times have moved."""
    if node.file_system.tells_files_apart or (has_new_names and sum(node.tally.values()) > _SMALL_FOLDER):
        return
    coarse = _is_only_coarse(node)
    if not coarse or await lookalikes.has_coarse_times(tree.db, [node.id]):
        neighbours = _neighbours(node)
        await _unread(tree, neighbours, await lookalikes.in_folder(tree.db, node.id, neighbours, coarse))


def _is_only_coarse(node: Node) -> bool:
    """Where inodes are hints, they and times in nanoseconds are evidence enough."""
    return node.file_system.inodes is Inodes.HINTS


def _neighbours(node: Node) -> dict[int, Node]:
    return {other.id: other for other in node.root.top.subtree() if other.mounted_on == node.mounted_on}


async def _unread(tree: FolderTree, nodes: dict[int, Node], found: Sequence[lookalikes.Lookalike]) -> None:
    rows: dict[int, dict[str, File]] = defaultdict(dict)
    for folder_id, row in found:
        rows[folder_id][row.name] = row
    for folder_id, by_name in rows.items():
        await tree.write(nodes[folder_id], list(by_name.values()))
