"""A cache folder of musubi-tuner, as training would find it now, and after caching with --skip_existing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from dsindex.catalogue import EMPTY_DATASET
from dsindex.model import Kind, Size
from dsindex.names import stem_of
from dsindex.wording import counted

from ..base import DryRun, Item
from ..kohya.files import can_be_globbed, unfit
from . import files, plan
from .files import Cached, Source

_SHAPE = re.compile(r"latents_(?:[0-9]+x)?([0-9]+)x([0-9]+)_")


def open_all(run: DryRun, found: Sequence[Source], expected: Mapping[str, Item] | None) -> None:
    """`expected` is what caching would make, by the latent's name, if that can be told."""
    dir, repeats = run.dataset.cache_dir or "", run.dataset.subsets[0].repeats
    if not can_be_globbed(dir):
        run.report(EMPTY_DATASET, dir, f"{plan.BRACKETS} So it never trains.", "Rename the folder.")
        return
    latents = {each.latent.name: each for each in files.cached(run)}
    now = [each for each in latents.values() if each.has_text]
    run.samples += max(repeats, 0) * max(len(now), len(found if expected is None else expected))
    if not run.model:
        return
    if expected is None:  # Any clip will do.
        stems = {each.stem for each in latents.values()}
        for path, _ in found:
            if not run.uses[path].file.error:
                run.uses[path].lacks_latents = "" if stem_of(path) in stems else "its latent"
    else:
        _compare(run, found, expected, latents)
    kept = [latents[name] for name in expected or () if name in latents]
    to_make = {name: item for name, item in (expected or {}).items() if name not in latents}
    for existing, new in ((now, {}), (kept, to_make)) if repeats > 0 else ():
        _stack(run, existing, new)


def _compare(run: DryRun, found: Sequence[Source], expected: Mapping[str, Item], latents: Mapping[str, Cached]) -> None:
    by_source: dict[str, list[str]] = defaultdict(list)
    for name, item in expected.items():
        by_source[item.path].append(name)
    for path, names in by_source.items():
        absent = sum(name not in latents for name in names)
        share, all_of_them = f"{absent:,} of " * (absent < len(names)), counted(len(names), "latent")
        run.uses[path].lacks_latents = f"{share}its {all_of_them if names[1:] else 'latent'}" if absent else ""
    unread = {stem_of(path) for path, _ in found if not (run.uses[path].file.pixel_size or path in by_source)}
    stems = {stem_of(path) for path, _ in found} - unread
    for name, cached in latents.items():
        if cached.stem in stems and name not in expected:
            run.take(cached.path, Kind.CACHE).is_left_over = True


def _stack(run: DryRun, existing: Iterable[Cached], new: Mapping[str, Item]) -> None:
    """The trainer goes by the size in a latent's name, and never by the shape of what it holds."""
    shapes: dict[str, tuple[Item, Size | None]] = {}  # None stands for a latent that is still to be made.
    for cached in existing:
        if cached.has_text:
            run.open(files.text_cache(run, cached.stem), Kind.CACHE)
        if match := next(filter(None, map(_SHAPE.match, run.open(cached.path, Kind.CACHE).key_names)), None):
            shapes[cached.path] = plan.item_of(run, cached), Size(int(match[2]), int(match[1]))
    for name, item in new.items():
        if run.folders.file(text := files.text_cache(run, stem_of(item.path))):
            run.open(text, Kind.CACHE)
        shapes[name] = item, None
    assert run.bucketing
    buckets = run.bucketing.buckets_of(item.pixel_size for item, _ in shapes.values())
    groups: dict[tuple[Size, int, str], dict[str, Size | None]] = defaultdict(dict)
    for path, (item, shape) in shapes.items():
        groups[buckets[item.pixel_size], item.frames, item.group][path] = shape
    stride = files.STRIDES.get(run.model or "")
    is_known = run.dataset.policy["enable_bucket"] or not files.is_of_videos(run.dataset)
    for (bucket, _, _), members in groups.items():
        wanted = Size(bucket.width // stride, bucket.height // stride) if stride and is_known else None
        known = {path: cells for path, shape in members.items() if (cells := shape or wanted)}
        run.problems += unfit(known, wanted, stride or 1, run.dataset.batch_size > 1)
