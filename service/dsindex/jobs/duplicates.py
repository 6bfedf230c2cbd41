"""Find the files that are the same byte for byte, among those that the index can't tell apart."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from dsindex_client.records import Json

_THREADS = 4


class Copy(NamedTuple):
    """One file on the drive, under all its names. The first is no symbolic link, if it has such a name."""

    paths: list[str]
    size_bytes: int


@dataclass
class Duplicates:
    """Each group has several copies, or one under several names. `unread` says why a file was left out."""

    groups: list[list[Copy]] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)

    @property
    def spare_bytes(self) -> int:
        return sum(copy.size_bytes for group in self.groups for copy in group[1:])


def find(candidates: Iterable[Json], watch: Callable[[Iterator[None], int], Iterable[None]]) -> Duplicates:
    """`watch` is given the work and its length, and may show its progress."""
    found, alike = Duplicates(), list(_alike(candidates))

    def compare(paths: list[str]) -> None:
        copies = _copies(paths, found.unread)
        same: dict[bytes, list[Copy]] = defaultdict(list)
        for copy in copies:
            try:
                same[_digest(copy.paths[0]) if copies[1:] else b""].append(copy)
            except OSError as error:
                found.unread |= dict.fromkeys(copy.paths, error.strerror or str(error))
        found.groups.extend([group for group in same.values() if group[1:] or group[0].paths[1:]])

    pool = ThreadPoolExecutor(_THREADS)
    try:
        for _ in watch(pool.map(compare, alike), len(alike)):
            pass
    finally:
        pool.shutdown(cancel_futures=True)
    found.groups.sort()
    return found


def _alike(candidates: Iterable[Json]) -> Iterator[list[str]]:
    by_shape: dict[Hashable, list[Json]] = defaultdict(list)
    for file in candidates:
        by_shape[file["bytes"], *file["size"]].append(file)
    for files in by_shape.values():
        has_checksums = all(file["checksum"] for file in files)  # An earlier release kept none.
        by_start: dict[str | None, list[str]] = defaultdict(list)
        for file in files:
            by_start[file["checksum"] if has_checksums else None].append(file["path"])
        yield from (paths for paths in by_start.values() if paths[1:])


def _copies(paths: list[str], unread: dict[str, str]) -> list[Copy]:
    by_identity: dict[Hashable, Copy] = {}
    for path in paths:
        try:
            info = os.stat(path)
        except OSError as error:
            unread[path] = error.strerror or str(error)
            continue
        # Some drives give many files one inode number, so it counts only where a file says that it has other names.
        identity = (info.st_dev, info.st_ino) if info.st_nlink > 1 and info.st_ino else os.path.realpath(path)
        by_identity.setdefault(identity, Copy([], info.st_size)).paths.append(path)
    for copy in by_identity.values():
        if copy.paths[1:]:
            copy.paths.sort(key=lambda path: (os.path.realpath(path) != path, os.path.islink(path), path))
    return sorted(by_identity.values())


def _digest(path: str) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
