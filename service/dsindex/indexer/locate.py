"""Find the folder that a path names, from memory. No path in a request ever reaches a drive."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from dsindex.errors import Unknown
from dsindex.names import as_prefix, composed, folded, is_within
from dsindex_client.paths import nearest

from .node import Node
from .root import Root


class Outside(Unknown):
    """The path lies in no root."""


def split(roots: Mapping[str, Root], path: str) -> tuple[Root, list[str]]:
    """The root that holds `path`, as it was given or as it resolves, and the names from there on."""
    normal = as_prefix(os.path.normpath(path))
    if found := nearest(os.path.normpath(path), roots):
        return roots[found], normal[len(as_prefix(found)) :].split(os.sep)[:-1]
    spellings = [(root, spelling) for root in roots.values() for spelling in (root.path, root.top.real)]
    for root, spelling in spellings:
        if normal.startswith(prefix := as_prefix(spelling)):
            return root, normal[len(prefix) :].split(os.sep)[:-1]
    parts = PurePath(normal).parts
    for root, spelling in spellings:
        depth = len(PurePath(spelling).parts)
        if _key(root, parts[:depth]) == _key(root, PurePath(spelling).parts):
            return root, list(parts[depth:])
    hint = (
        "Add its folder with `dsindex roots add`, or use --map if the daemon sees it elsewhere"
        if os.path.isabs(path)
        else "Give an absolute path"
    )
    raise Outside(f"{path} is outside every root. {hint}.")


def _key(root: Root, parts: Sequence[str]) -> PurePath:
    """Below its mount point, a drive may ignore case. Windows' paths do so by themselves."""
    exact = len(PurePath(root.top.mounted_on.point).parts) if root.top.ignores_case else len(parts)
    return PurePath(*map(composed, parts[:exact]), *map(folded, parts[exact:]))


def child(node: Node, name: str) -> Node | None:
    """By its name, or failing that by the same name in another Unicode form or, if the drive allows, another case."""
    if found := node.children.get(name):
        return found
    if name.isascii() and not node.ignores_case:
        return None
    form = folded if node.ignores_case else composed
    twins = [found for other, found in node.children.items() if form(other) == form(name)]
    return twins[0] if len(twins) == 1 else None


def is_inside(roots: Iterable[Root], real_path: str) -> bool:
    return any(is_within(real_path, root.top.real) for root in list(roots))
