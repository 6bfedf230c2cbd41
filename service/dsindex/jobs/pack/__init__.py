"""Write a folder of images as shards.

A shard takes its name only once it is complete, and a hidden note records the plan's fingerprint first.
So after any interruption the folder holds only finished shards of a known plan, and a rerun writes the rest.
"""

import hashlib
import io
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from dsindex import drafts
from dsindex.errors import TooLarge
from dsindex.formats.images import pillow, why_refused
from dsindex.formats.images.embedded import size_of_bytes
from dsindex.formats.shards import FORMATS
from dsindex.formats.shards.base import Packed, ShardFormat, Written
from dsindex.model import NO_SIZE, Size
from dsindex.wording import counted
from dsindex_client import Client, Filters, Policy, Sync
from dsindex_client.paths import absolute

from .. import JobError, retry_on_change
from ..atomic import atomic_file
from ..omissions import left_out
from .plan import PlannedShard, SourceImage, divide, gather

_WEBP_ANIMATED = 2
# 24 or 32 bits and no compression. TensorFlow takes a palette's numbers for grey levels.
_PLAIN_BITMAPS = (b"\x18\0\0\0\0\0", b"\x20\0\0\0\0\0")
_NOTE = ".dsindex-pack"
_LOCK = ".dsindex-pack.lock"
_AFRESH = "Choose an empty folder, or delete this one to start again."

# (samples written, samples to write), from any thread
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Options:
    format: str
    policy: Policy
    shard_samples: int | None
    shard_bytes: int
    by_bucket: bool
    writers: int
    filters: Filters | None = None


def pack(client: Client, dir: Path, out: Path, options: Options, *, sync: Sync, progress: Progress) -> str:
    dir, target = Path(absolute(dir)), FORMATS[options.format]
    if out.resolve().is_relative_to(dir.resolve()):
        raise JobError(f"{out} is inside {dir}, where it would count as a class. Choose a folder outside it.")
    sources = retry_on_change(lambda: gather(client, dir, target, options.policy, sync, options.filters))
    shards = divide(
        sources, target, samples=options.shard_samples, size_bytes=options.shard_bytes, by_bucket=options.by_bucket
    )
    fingerprint = _fingerprint(shards)
    index_names = {target.index_name} if target.index_name else set()
    try:
        with _claim(out, {shard.name for shard in shards} | index_names, fingerprint) as present:
            wanted = [shard for shard in shards if shard.name not in present]
            _Writers(dir, out, target, progress).run(wanted, options.writers)
            for name in index_names - present:
                _write_index(out / name, target, shards, fingerprint)
    except OSError as error:
        raise JobError(f"Can't write in {out}: {error.strerror or error}. Finished shards are kept.") from error
    summary = f"Packed {counted(len(sources), 'image')} into {counted(len(shards), 'shard')} in {out}."
    summary += left_out(client, dir, options.policy, options.filters)
    kept = len(shards) - len(wanted)
    return f"{summary} Shards kept from an earlier run: {kept:,}." if kept else summary


def _fingerprint(shards: Sequence[PlannedShard]) -> str:
    digest = hashlib.sha256()
    for shard in shards:
        for path, format, size, *facts, bucket in shard.sources:
            # Spelled as every release spells it, so that a run can be finished after an upgrade.
            digest.update(ascii((shard.name, path, format, *size, *facts, tuple(bucket))).encode())
    return digest.hexdigest()


@contextmanager
def _claim(out: Path, names: set[str], fingerprint: str) -> Iterator[set[str]]:
    """Take `out` for this plan, and yield the names that it already holds."""
    out.mkdir(parents=True, exist_ok=True)
    _finished(out, names, fingerprint)  # before the lock, which would leave its file in a stranger's folder
    try:
        with FileLock(out / _LOCK, blocking=False):
            present = _finished(out, names, fingerprint)
            for partial in out.glob(drafts.PATTERN):
                partial.unlink()
            if not present:  # Whatever plan was begun here left nothing that could get mixed in.
                with atomic_file(out / _NOTE, force=True) as file:
                    file.write(fingerprint.encode())
            yield present
    except Timeout as error:
        raise JobError(f"Another `dsindex pack` is writing in {out}. Wait for it to end.") from error


def _finished(out: Path, names: set[str], fingerprint: str) -> set[str]:
    present = {name for name in os.listdir(out) if not name.startswith(".") and name != "lost+found"}
    is_ours = (out / _NOTE).exists()
    if present and is_ours and not _holds(out / _NOTE, fingerprint.encode()):
        raise JobError(f"The source or the options changed since {out} was begun, so it was left as it is. {_AFRESH}")
    if foreign := present - names if is_ours else present:
        raise JobError(f"{out} holds other data ({min(foreign)}), so it was left as it is. Choose an empty folder.")
    return present


def _holds(note: Path, content: bytes) -> bool:
    return note.stat().st_size == len(content) and note.read_bytes() == content


def _write_index(path: Path, target: ShardFormat, shards: Sequence[PlannedShard], fingerprint: str) -> None:
    written = [Written(name, len(sources), path.with_name(name).stat().st_size) for name, sources in shards]
    newest_s = max(source.mtime_ns for shard in shards for source in shard.sources) // 10**9
    with atomic_file(path, force=False) as file:
        file.write(target.encode_index(written, f"{newest_s}.{int(fingerprint[:12], 16)}"))


class _Writers:
    def __init__(self, dir: Path, out: Path, target: ShardFormat, progress: Progress) -> None:
        self._dir, self._out, self._target, self._progress = dir, out, target, progress
        self._stop = threading.Event()
        self._count_lock = threading.Lock()
        self._done = self._total = 0

    def run(self, shards: Sequence[PlannedShard], count: int) -> None:
        """The first failure, or Ctrl-C, stops all writers at their next sample."""
        self._total = sum(len(shard.sources) for shard in shards)
        pool = ThreadPoolExecutor(count)
        try:
            for future in as_completed([pool.submit(self._write, shard) for shard in shards]):
                future.result()
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)

    def _write(self, shard: PlannedShard) -> None:
        with atomic_file(self._out / shard.name, force=False) as file:
            try:
                self._target.write(file, map(self._sample, shard.sources), len(shard.sources))
            except TooLarge as limit:
                raise JobError(f"{shard.name} would pass {limit}. Choose smaller shards.") from limit

    def _sample(self, source: SourceImage) -> Packed:
        if self._stop.is_set():
            raise JobError("Stopped.")
        path = os.fsencode(source.path).decode(errors="backslashreplace")
        sample = Packed(self._image(source), *source.pixel_size, source.caption, source.label, *source.bucket, path)
        with self._count_lock:
            self._done += 1
            self._progress(self._done, self._total)
        return sample

    def _image(self, source: SourceImage) -> bytes:
        path = self._dir / source.path
        try:
            with path.open("rb") as file:
                data = file.read(source.size_bytes + 1)
                mtime_ns = os.fstat(file.fileno()).st_mtime_ns
        except OSError as error:
            raise JobError(f"Can't read {path}: {error.strerror}. Finished shards are kept for a rerun.") from error
        if (len(data), mtime_ns) != (source.size_bytes, source.mtime_ns):
            raise JobError(f"{path} changed while it was being packed. {_AFRESH}")
        if size_of_bytes(data) not in (source.pixel_size, source.pixel_size.turned(), NO_SIZE):
            raise JobError(f"{path} changed after the index last saw it. Pack afresh, with --sync exact.")
        try:
            return _decodable(data, source.format, self._target)
        except Exception as error:  # Decoders raise all kinds.
            raise JobError(f"{path} can't be decoded ({error}). Replace or remove it, and pack afresh.") from error


def _decodable(data: bytes, image_format: str, target: ShardFormat) -> bytes:
    """`data` itself where the format's loader decodes it, else the same pixels as a PNG."""
    is_animated = data[8:16] == b"WEBPVP8X" and data[20] & _WEBP_ANIMATED
    is_odd_bitmap = image_format == "BMP" and data[28:34] not in _PLAIN_BITMAPS
    if image_format in target.decoded and not is_animated and not is_odd_bitmap:
        return data
    image = pillow().open(io.BytesIO(data))
    if why := why_refused(Size(*image.size)):
        raise TooLarge(why)
    if image.mode not in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.save(out := io.BytesIO(), "PNG")
    return out.getvalue()
