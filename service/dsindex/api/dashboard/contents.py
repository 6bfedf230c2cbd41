"""Gather all that the page shows of one view."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from dsindex.buckets import Bucketing, Histogram
from dsindex.catalogue import Problem
from dsindex.check.indexed.question import Digest, digest
from dsindex.errors import Invalid, Unavailable
from dsindex.formats.shards.base import ShardSet
from dsindex.model import Kind
from dsindex.names import is_within
from dsindex.queries import buckets, gallery, shards, tags
from dsindex.queries.gallery import AT_ONCE, Picture
from dsindex.queries.heavy import PLACING
from dsindex.queries.selection import Selection
from dsindex.status import Status

from ..common import Core
from . import bars
from .bars import Bar
from .view import PageView, in_the_forms_words

_TAGS_SHOWN, _TAGS_TIMEOUT_S, _FOLDERS_AT_ONCE = 100, 1.0, 60


class ListPage(NamedTuple):
    """One page of a list. `key` is the parameter that says where it starts."""

    items: list[Picture] | list[tuple[Problem, Picture | None]] | list[Bar]
    total: int
    key: str
    at_once: int = AT_ONCE


@dataclass
class PageContents:
    """`counts_samples` says that the figures are of shards' samples, for want of images."""

    above: list[str]
    folders: ListPage
    summary: buckets.Summary
    passed_over: int
    counts_samples: bool
    bucket_bars: list[Bar]
    shape_bars: list[Bar]
    length_bars: list[Bar]
    seconds: float
    tags: tags.TagCounts
    problems: Digest
    pictures: ListPage
    videos: ListPage
    shard_sets: list[ShardSet]
    away: tuple[str, ...]
    offline: bool


async def gather(core: Core, view: PageView, status: Status) -> PageContents:
    scope = gallery.narrowed(core.indexer.everything(), view.dir)
    selection = await Selection(core.db, scope, view.filters, view.params.apply_exif).under(view.values.get("policy"))
    found, shard_sets, samples = await selection.histogram(), [], Histogram.of([])
    unread_captions = selection.unread_captions
    with suppress(Unavailable):  # The drive went away before they were read.
        shard_sets = (await shards.summary(core.db, scope)).sets
        if shard_sets and not (view.filters.needs or any(folder.images for folder in scope.folders)):
            samples = selection.of_sizes(await shards.histogram(core.db, scope))
    sizes = samples if len(samples.images) else found
    bucketing = await _bucketing(view, sizes)
    summary = await PLACING.run(partial(buckets.summarise, bucketing, sizes, scope.caveats))
    problems = await digest(core.counts, scope, bucketing, view.values)
    frames = bars.frames_in(view.values.get("frames", ""))
    motions, videos = await gallery.videos(selection, frames, view.start("videos"))
    lengths = Counter[int]()
    for motion, count in motions.items():
        lengths[motion.frames] += count
    captioned = replace(scope, folders=[folder for folder in scope.folders if folder.count((Kind.CAPTION,))])
    away = tuple(os.path.join(path, "") for root in status.roots for path in root.offline_folders)
    if unread_captions:
        view.faults.append(f"Images that are left out since their caption can't be read: {unread_captions:,}.")
    return PageContents(
        above=_above(view.dir, status),
        folders=await _sub_folders(view, selection, status),
        summary=summary,
        passed_over=sum(selection.passed_over.values()),
        counts_samples=sizes is samples,
        bucket_bars=bars.of_buckets(summary.buckets),
        shape_bars=bars.of_shapes(sizes),
        length_bars=bars.of_lengths(lengths),
        seconds=sum(count * motion.frames / motion.fps for motion, count in motions.items() if motion.fps),
        tags=await tags.count(
            replace(selection, scope=captioned), _TAGS_SHOWN, videos=not summary.images, timeout_s=_TAGS_TIMEOUT_S
        ),
        problems=problems,
        pictures=await _pictures(view, selection, bucketing, found, problems),
        videos=ListPage(
            videos, sum(n for length, n in lengths.items() if frames is None or length in frames), "videos"
        ),
        shard_sets=shard_sets,
        away=away,
        offline=any(os.path.join(folder.path, "").startswith(away) for folder in scope.folders),
    )


async def _bucketing(view: PageView, found: Histogram) -> Bucketing:
    try:
        return await buckets.fitted(view.params, found)
    except Invalid as error:
        view.faults.append(f"{in_the_forms_words(error)} The figures are for the default policy.")
        return await buckets.fitted(PageView([]).params, found)


async def _pictures(
    view: PageView, selection: Selection, bucketing: Bucketing, found: Histogram, problems: Digest
) -> ListPage:
    start = view.start("start")
    if kind := view.values.get("problem"):
        some = await problems.report.some(kind, start, AT_ONCE)
        pairs = list(zip(some, await gallery.of_problems(selection, bucketing, some), strict=True))
        return ListPage(pairs, sum(each.total for each in problems.kinds if each.kind == kind), "start")
    bucket, shape = view.values.get("bucket"), view.values.get("shape")
    if bucket or shape:
        found = (
            await PLACING.run(partial(bars.in_bucket, found, bucketing, bucket))
            if bucket
            else bars.in_shape(found, shape or "")
        )
        selection = replace(selection, sizes=found.sizes)
    if view.values.get("order") == "name":
        return ListPage(await gallery.by_name(selection, bucketing, start), int(found.images.sum()), "start")
    return ListPage(await gallery.by_crop(selection, bucketing, found, start), int(found.images.sum()), "start")


def _above(dir: str, status: Status) -> list[str]:
    """From its root down to the folder itself."""
    ancestors = [PurePath(os.path.normpath(dir)), *PurePath(os.path.normpath(dir)).parents] if dir else []
    return [str(each) for each in reversed(ancestors) if any(is_within(str(each), root.path) for root in status.roots)]


async def _sub_folders(view: PageView, selection: Selection, status: Status) -> ListPage:
    """With the images that pass in and below each. Under no folder, those of the only root."""
    top = os.path.normpath(view.dir) if view.dir else status.roots[0].path if len(status.roots) == 1 else None
    images = Counter[str]()
    if top and selection.scope.folders[1:]:
        prefix, by_folder = os.path.join(top, ""), await selection.by_folder()
        for folder in selection.scope.folders:
            if folder.path.startswith(prefix) and (name := folder.path[len(prefix) :].partition(os.sep)[0]):
                images[name] += by_folder.get(folder.id, 0)
    names = sorted(images)[view.start("folders") :][:_FOLDERS_AT_ONCE]
    items = [Bar(name, images[name], os.path.join(top or "", name)) for name in names]
    return ListPage(items, len(images), "folders", _FOLDERS_AT_ONCE)
