"""What keeps SimpleTuner on old files: a latent for each stem, its list of buckets, and the listings that it preserves.

It never looks at a source again once that is in its list of buckets. Without that list it measures all anew.
"""

import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dsindex import limits
from dsindex.errors import TooLarge
from dsindex.formats.capped import read_all
from dsindex.model import File, Kind, Size, State
from dsindex.names import stem_of

from ..base import Cache, DryRun, Table
from ..pickles import look_at_all
from .command import loads
from .sources import Buckets

MARK = "aspect_ratio_bucket_"
_LATENT = re.compile(r"[0-9a-f]{64}\.pt")


class _Record(NamedTuple):
    """One of its JSON files."""

    path: str
    file: File
    content: Mapping[str, Any]


def _as_spelled(backend: Table, source: str) -> str:
    """It takes the dataset's path, as typed, out of the source's absolute one, wherever that occurs."""
    inner = os.path.dirname(os.path.abspath(source)).replace(backend["dir"], "").lstrip(os.sep)
    name = hashlib.sha256(os.fsencode(stem_of(source))).hexdigest()
    return os.path.join(os.path.abspath(backend["cache_dir_vae"]), inner, f"{name}.pt")


def latent_of(backend: Table, source: str) -> str:
    return os.path.normpath(_as_spelled(backend, source))


def is_encoded(backend: Table, source: str) -> bool:
    """A doubled slash in a latent's path makes it lose track of the source."""
    return _as_spelled(backend, source) == latent_of(backend, source)


def add_to(run: DryRun, backend: Table, listed: Sequence[str], buckets: Buckets) -> None:
    if not backend["finds_caches"]:
        return
    ending = f"_{backend['cache_file_suffix'] or backend['id']}.json"
    indices, sizes = (_record(os.path.join(backend["dir"], MARK + name + ending)) for name in ("indices", "metadata"))
    known = sizes.content if sizes else {}
    is_a_copy = backend["conditioning_type"] == "reference_strict"  # of the sizes of its sources
    changes = {} if is_a_copy else dict(_changes(run, backend, listed, buckets, known))
    latents = list(_latents(run, backend, listed, buckets, known, changes))
    run.caches += latents
    if sizes and sizes.file.error:
        run.caches.append(Cache(sizes.path, sizes.file, is_used=True))
    if indices:
        members = indices.content.get("aspect_ratio_bucket_indices")
        bucketed = {path for _, paths in _items(members) if isinstance(paths, list) for path in map(str, paths)}
        outdated = next((change for path, change in changes.items() if path in bucketed), "")
        if backend["ignore_missing_files"] and (gone := sorted(bucketed - set(map(os.path.abspath, listed)))):
            outdated = f"It lists {gone[0]}, which is gone."
        run.caches.append(Cache(indices.path, indices.file, outdated=outdated, is_used=True, stops=False))
    if backend["preserve_data_backend_cache"]:
        run.caches += _listings(backend, listed, latents)


def _items(content: object) -> list[tuple[str, Any]]:
    return list(content.items()) if isinstance(content, dict) else []


def _record(path: str) -> _Record | None:
    if not os.path.isfile(path):
        return None
    file = File(os.path.basename(path), Kind.CACHE, State.READ)
    try:
        with open(path, "rb") as opened:
            return _Record(path, file, dict(_items(loads(read_all(opened, limits.LIST_BYTES).decode()))))
    except TooLarge:
        return None
    except OSError as error:
        return _Record(path, file._replace(state=State.DENIED, error=f"it can't be read ({error.strerror})"), {})
    except (ValueError, RecursionError):
        return _Record(path, file._replace(state=State.BAD, error="it is no valid JSON"), {})


def _size(facts: object, key: str) -> Size | None:
    sides = dict(_items(facts)).get(key)
    is_valid = isinstance(sides, list) and len(sides) == 2 and all(type(side) is int and side > 0 for side in sides)
    return Size(*sides) if is_valid and sides else None


def _changes(
    run: DryRun, backend: Table, listed: Sequence[str], buckets: Buckets, known: Table
) -> Iterator[tuple[str, str]]:
    """By absolute path, how a source or its bucket differs from what the trainer has recorded."""
    rule = backend["rule"]
    placed = {item.path: item.placed.bucket for items in buckets.values() for item in items if item.placed}
    for path in (path for path in listed if path in run.uses and os.path.abspath(path) in known):
        facts, name = known[os.path.abspath(path)], os.path.basename(path)
        size, old_size = run.uses[path].file.pixel_size, _size(facts, "original_size")
        bucket, old_bucket = placed.get(path), _size(facts, "target_size")
        if size and old_size and size != old_size:
            yield os.path.abspath(path), f"It has {name} at {old_size}, which is now {size}."
        elif bucket and old_bucket and backend["has_main"] and not backend["unfollowed"]:
            # Which size stands for a ratio is a matter of chance, within a step.
            is_near = max(abs(new - old) for new, old in zip(bucket, old_bucket, strict=True)) <= rule.step
            is_the_same = bucket == old_bucket or (is_near and rule.ratio(bucket) == rule.ratio(old_bucket) != 1)
            if not is_the_same:
                yield (
                    os.path.abspath(path),
                    f"It has {name} in a bucket of {old_bucket}, and these settings give {bucket}.",
                )


def _latents(
    run: DryRun, backend: Table, listed: Sequence[str], buckets: Buckets, known: Table, changes: Mapping[str, str]
) -> Iterator[Cache]:
    sources: dict[str, list[str]] = {}
    for path in (path for path in listed if path in run.uses):
        sources.setdefault(latent_of(backend, path), []).append(path)
    in_batches = {item.path for items in buckets.values() for item in items}
    former = {latent_of(backend, path): path for path in known if "\0" not in path}
    paths: list[str] = []
    for dir, _, names in os.walk(os.path.abspath(backend["cache_dir_vae"])):
        paths += (os.path.join(dir, name) for name in sorted(names) if _LATENT.fullmatch(name))
    for path, file in zip(paths, look_at_all(paths), strict=True):
        if not file.error and _is_cut_short(path):
            file = file._replace(state=State.BAD, error="it is cut short")
        if its := sources.get(path):
            outdated = next(filter(None, (changes.get(os.path.abspath(each)) for each in its)), "")
            files = [run.uses[each].file for each in its]
            for each in its:
                run.pair(each, path)
            yield Cache(path, file, files, outdated, is_used=not in_batches.isdisjoint(its) or None)
        elif path in former and not os.path.lexists(former[path]):
            yield Cache(path, file, lost=f"It was made from {former[path]}, which is gone.", is_used=False)
        else:
            yield Cache(path, file, lost="It is for no file of this back end.", is_apart=True, is_used=False)


def _is_cut_short(path: str) -> bool:
    """By default a latent is packed with gzip, which ends with the unpacked length. If that is odd, all is read."""
    try:
        with open(path, "rb") as file:
            if file.read(2) != b"\x1f\x8b":
                return False
            length = file.seek(-4, os.SEEK_END)
            if length / 2 <= int.from_bytes(file.read(), "little") <= length * 4:
                return False
        with gzip.open(path) as unpacked:
            unpacked.seek(limits.NPZ_BYTES)
    except (OSError, EOFError, zlib.error):
        return True
    return False


def _listings(backend: Table, listed: Sequence[str], latents: Sequence[Cache]) -> Iterator[Cache]:
    def listing(name: str) -> _Record | None:
        return _record(os.path.join(backend["output_dir"], f"all_{name}_files_{backend['id']}.json"))

    if files := listing("image"):
        differing = sorted(files.content.keys() ^ set(map(os.path.abspath, listed)))
        outdated = f"{differing[0]} has come or gone since it was made." if differing else ""
        yield Cache(files.path, files.file, outdated=outdated, is_used=True, stops=False)
    if made := listing("vae_cache"):  # It makes no latent again that this still lists, so this goes with any of them.
        going = sorted(made.content.keys() - {cache.path for cache in latents if not cache.file.error})
        outdated = f"It lists {going[0]}, which has to be made again." if going else ""
        yield Cache(made.path, made.file, outdated=outdated, is_used=True, stops=False)
        yield from (cache._replace(path=made.path) for cache in latents if cache.sources and not cache.file.error)
