"""A batch sampler for PyTorch's DataLoader that needs no torch."""

from collections.abc import Iterator, Sequence
from typing import Any

from .client import Client, StrPath
from .errors import DataChanged
from .paths import absolute
from .records import Filters, Policy, Sync


class BucketBatchSampler:
    """Pass as `DataLoader(dataset, batch_sampler=...)`. Every batch is of one bucket.

    The dataset's `__getitem__` is given `(path, (bucket_width, bucket_height))`; or, with `paths` (the
    dataset's files in its own order), an index into them. The data is pinned by `fingerprint`, taken when
    the sampler is made unless you pass rank 0's: after a change, iterating raises `DataChanged`.
    """

    def __init__(
        self,
        client: Client,
        dir: StrPath,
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
        self._client, self._dir, self._policy = client, absolute(dir), policy
        self._plan: dict[str, Any] = {
            "batch_size": batch_size,
            "seed": seed,
            "rank": rank,
            "world_size": world_size,
            "drop_last": drop_last,
            "recursive": recursive,
            "filters": filters,
        }
        plan = client.batch_plan(dir, policy, sync=sync, fingerprint=fingerprint, **self._plan)
        # A drive that is away for a moment, just as an epoch begins, is not to end the run.
        self._plan["sync"] = None if sync == "exact" else sync
        self.fingerprint: str = plan["fingerprint"]
        self._length: int = plan["batches"]
        self._index = None if paths is None else {absolute(path): index for index, path in enumerate(paths)}

    def set_epoch(self, epoch: int) -> None:
        self._plan["epoch"] = epoch

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[list[Any]]:
        # Read whole: an epoch lasts hours, and must outlive a restart of the daemon.
        batches = list(self._client.batches(self._dir, self._policy, fingerprint=self.fingerprint, **self._plan))
        for bucket, paths in batches:
            if self._index is None:
                yield [(path, bucket) for path in paths]
            elif unknown := [path for path in paths if path not in self._index]:
                raise DataChanged(f"{unknown[0]} is not in `paths`. List them again with Client.images().")
            else:
                yield [self._index[path] for path in paths]
