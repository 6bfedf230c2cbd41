"""A batch sampler for PyTorch's DataLoader that needs no torch."""

import hashlib
import os
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .client import Client, StrPath
from .errors import BadRequest, DataChanged
from .paths import absolute
from .records import Filters, Policy, Sync

_Bucket = tuple[int, int]
_LARGEST_BATCH, _TRIES = 65536, 4


class _Folder(NamedTuple):
    path: str
    repeats: int
    by_bucket: dict[_Bucket, list[str]]
    fingerprint: str


class BucketBatchSampler:
    """Pass as `DataLoader(dataset, batch_sampler=...)`. Every batch is of one bucket.

    `dir` is a folder, a list of folders, or `{folder: repeats}`. They are listed once, as the sampler is made, and each
    epoch has just those images. The dataset's `__getitem__` is given `(path, (bucket_width, bucket_height))`; or, with
    `paths` (the dataset's files in its own order), an index into them.
    """

    def __init__(
        self,
        client: Client,
        dir: StrPath | Iterable[StrPath | tuple[StrPath, int]] | Mapping[Any, int],
        policy: Policy | None = None,
        *,
        batch_size: int,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
        recursive: bool = True,
        sync: Sync = "exact",
        fingerprint: str | None = None,
        paths: Sequence[StrPath] | None = None,
        filters: Filters | None = None,
    ) -> None:
        if not (0 <= rank < world_size and batch_size > 0):
            raise BadRequest("batch_size must be 1 or more, and rank below world_size. Ranks count from 0.")
        self._batch_size, self._seed, self._epoch, self._drop_last = batch_size, seed, 0, drop_last
        self._rank, self._world_size = rank, world_size
        self._index = None if paths is None else {absolute(path): index for index, path in enumerate(paths)}

        named, which = _with_repeats(dir), {"recursive": recursive, "sync": sync, "filters": filters}
        if policy and policy.get("policy") == "optimal" and named[1:]:
            policy = _fitted_to_all(client, [path for path, _ in named], policy, which)
        folders = [_listed(client, path, repeats, policy, which) for path, repeats in named]
        self.fingerprint = _fingerprint_of(folders)
        if fingerprint and fingerprint != self.fingerprint:
            raise DataChanged("The images have changed since that fingerprint was taken. Start every rank anew.")
        self._by_bucket: dict[_Bucket, list[str]] = {}
        for folder in folders:
            for bucket, members in folder.by_bucket.items():
                self._by_bucket.setdefault(bucket, []).extend(sorted(members) * folder.repeats)
        self._refuse_idle(folders)

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        total = sum(self._parts(len(members), self._batch_size) for members in self._by_bucket.values())
        return self._parts(total, self._world_size)

    def __iter__(self) -> Iterator[list[Any]]:
        if self._index is not None:
            for path in (path for members in self._by_bucket.values() for path in members if path not in self._index):
                raise DataChanged(f"{path} is not in `paths`. List them again with Client.images().")
        shuffle, size, batches = random.Random(f"{self._seed} {self._epoch}").shuffle, self._batch_size, []
        for bucket, members in sorted(self._by_bucket.items()):
            shuffle(paths := members.copy())
            batches += [(bucket, paths[n * size : (n + 1) * size]) for n in range(self._parts(len(paths), size))]
        shuffle(batches)
        for turn in range(len(self)):  # A rank that comes up one short repeats one of the first.
            bucket, paths = batches[(turn * self._world_size + self._rank) % len(batches)]
            yield [(path, bucket) if self._index is None else self._index[path] for path in paths]

    def _parts(self, total: int, each: int) -> int:
        return total // each if self._drop_last else -(-total // each)

    def _refuse_idle(self, folders: Sequence[_Folder]) -> None:
        """A loop over nothing would look like a run that went well."""
        for folder in folders:
            if not folder.by_bucket:
                why = "it has no readable image that passes the filters and gets a bucket"
            elif not any(self._parts(len(self._by_bucket[bucket]), self._batch_size) for bucket in folder.by_bucket):
                why = f"with drop_last, none of its buckets fills one of {self._batch_size:,}"
            elif not len(self):
                why = f"with drop_last, there are fewer full batches than the {self._world_size:,} ranks"
            else:
                continue
            raise BadRequest(f"{folder.path} gives no batch: {why}.")


def _with_repeats(given: Any) -> list[tuple[str, int]]:
    entries = (
        given.items() if isinstance(given, Mapping) else [given] if isinstance(given, str | os.PathLike) else given
    )
    named = [(each, 1) if isinstance(each, str | os.PathLike) else each for each in entries]
    if not named or not all(isinstance(repeats, int) and repeats > 0 for _, repeats in named):
        raise BadRequest("Give at least one folder, and as its repeats a whole number from 1.")
    return [(absolute(path), repeats) for path, repeats in named]


def _fitted_to_all(client: Client, dirs: Sequence[str], policy: Policy, which: Mapping[str, Any]) -> Policy:
    """The daemon would fit buckets to each folder by itself."""
    images = (image for dir in dirs for image in client.assignments(dir, policy, **which))
    rows = client.assign([(image.width, image.height) for image in images], policy)
    sizes = ",".join(sorted({f"{row[0]}x{row[1]}" for row in rows if row}))
    return Policy(policy="custom", sizes=sizes, step=1, exif=policy.get("exif", "ignore")) if sizes else policy


def _listed(client: Client, dir: str, repeats: int, policy: Policy | None, which: Mapping[str, Any]) -> _Folder:
    def attempt() -> _Folder:
        fingerprint, by_bucket = client.batch_plan(dir, policy, **which)["fingerprint"], dict[_Bucket, list[str]]()
        as_planned = {**which, "sync": "none", "fingerprint": fingerprint, "batch_size": _LARGEST_BATCH}
        for bucket, paths in client.batches(dir, policy, **as_planned):
            by_bucket.setdefault(bucket, []).extend(paths)
        return _Folder(dir, repeats, by_bucket, fingerprint)

    for _ in range(_TRIES - 1):
        with suppress(DataChanged):
            return attempt()
    return attempt()


def _fingerprint_of(folders: Sequence[_Folder]) -> str:
    """For a plain folder, it is the daemon's."""
    parts = [folder.fingerprint + f" x{folder.repeats}" * (folder.repeats > 1) for folder in folders]
    is_plain = parts == [folders[0].fingerprint]
    return parts[0] if is_plain else hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()
