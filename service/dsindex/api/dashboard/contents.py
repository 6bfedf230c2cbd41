"""Gather all that the page shows of one view."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath

from dsindex.buckets import Histogram
from dsindex.catalogue import Problem
from dsindex.check.indexed.question import Digest
from dsindex.errors import Refusal, Unavailable
from dsindex.formats.shards.base import ShardSet
from dsindex.indexer.need import HEADERS, VIDEOS
from dsindex.indexer.passes import WaitOptions
from dsindex.model import Kind
from dsindex.names import is_within
from dsindex.queries import buckets, gallery, images, shards, tags
from dsindex.queries.heavy import PLACING
from dsindex.queries.selection import Selection
from dsindex.status import Status

from ..common import Core
from . import bars, lists
from .bars import Bar
from .chosen import chosen, fitted
from .lists import Large, ListPage
from .view import BARS, PageView

_TAGS_SHOWN, _FOLDERS_AT_ONCE = 100, 60
_TAGS_WAIT_S, _PROBLEMS_WAIT_S, _LINKS_WAIT_S = 0.6, 0.3, 0.3


@dataclass
class PageContents:
    """`counts_samples` says that the figures are of shards' samples, for want of images.

    `others` are the chosen kind's problems that are of no picture. Unless it `is_final`, more is being found out.
    """

    above: list[str]
    folders: ListPage[Bar]
    summary: buckets.Summary
    passed_over: int
    unread_captions: int
    counts_samples: bool
    bucket_bars: list[Bar]
    buckets_in_use: int
    shape_bars: list[Bar]
    length_bars: list[Bar]
    seconds: float
    tags: tags.TagCounts
    captioned: int
    problems: Digest
    pictures: ListPage[gallery.Picture]
    videos: ListPage[gallery.Picture]
    others: ListPage[Problem]
    others_count: int
    remedy: str
    large: Large | None
    shard_sets: list[ShardSet]
    away: tuple[str, ...]
    offline: bool
    is_final: bool

    @property
    def links(self) -> list[str]:
        """The pictures in view that can change with no event in their folders."""
        shown = (*self.pictures.items, *self.videos.items, *([self.large.picture] if self.large else ()))
        return [picture.path for picture in shown if picture.file.link]


async def gather(core: Core, view: PageView, status: Status) -> PageContents:
    """The index as it is, but for the pictures that are links. Those get a moment to be compared with their files."""
    contents, revision = await _gather(core, view, status), core.indexer.revision
    if contents.links and not contents.offline:
        with suppress(Refusal):
            need, waiting = HEADERS | VIDEOS, WaitOptions("exact", _LINKS_WAIT_S)
            await core.indexer.holders(images.by_folder(contents.links), need, waiting)
        if core.indexer.revision != revision and status.state != "indexing":
            return await _gather(core, view, status)
    return contents


async def _gather(core: Core, view: PageView, status: Status) -> PageContents:
    choice = await chosen(core, view, _PROBLEMS_WAIT_S)
    selection, bucketing, scope = choice.selection, choice.bucketing, choice.selection.scope
    shard_sets, samples = list[ShardSet](), Histogram.of([])
    with suppress(Unavailable):  # The drive went away before they were read.
        shard_sets = (await shards.summary(core.db, scope)).sets
        if shard_sets and view.filters.needs_only_sizes and not any(folder.images for folder in scope.folders):
            samples = selection.of_sizes(await shards.histogram(core.db, scope))
    if len(samples.images):
        bucketing = await fitted(view, samples)
        choice = choice._replace(of_any_bucket=samples, of_any_shape=samples)
    summarise = partial(buckets.summarise, bucketing, caveats=scope.caveats)
    summary = await PLACING.run(partial(summarise, samples if len(samples.images) else choice.sizes))
    of_any = await PLACING.run(partial(summarise, choice.of_any_bucket)) if "bucket" in view.values else summary
    motions, videos = await gallery.videos(selection)
    lengths = Counter[int]()
    for motion, count in motions.items():
        lengths[motion.frames] += count
    with_captions = [folder for folder in scope.folders if folder.count((Kind.CAPTION,))]
    count_tags = partial(tags.count, replace(selection, scope=replace(scope, folders=with_captions)), _TAGS_SHOWN)
    of_images, of_videos = await count_tags(timeout_s=_TAGS_WAIT_S), await count_tags(videos=True)
    pictures, video_page, large = await lists.of_pictures(view, choice, videos)
    away = tuple(os.path.join(path, "") for root in status.roots for path in root.offline_folders)
    flagged = selection.flagged
    is_narrowed = view.filters.given_filters.keys() - {"problem"} or view.values.keys() & BARS
    return PageContents(
        above=_above(scope.folders[0].path if view.dir else "", status),
        folders=await _sub_folders(view, selection, status),
        summary=summary,
        passed_over=sum(selection.passed_over.values()),
        unread_captions=choice.unread_captions,
        counts_samples=bool(len(samples.images)),
        bucket_bars=bars.of_buckets(of_any.buckets),
        buckets_in_use=sum(bool(bucket.images) for bucket in of_any.buckets),
        shape_bars=bars.of_shapes(choice.of_any_shape),
        length_bars=bars.of_lengths(lengths),
        seconds=sum(count * motion.frames / motion.fps for motion, count in motions.items() if motion.fps),
        tags=of_images if summary.images else of_videos,
        captioned=of_images.captioned + of_videos.captioned,
        problems=choice.problems,
        pictures=pictures,
        videos=video_page,
        others=ListPage.of(flagged.others if flagged and not is_narrowed else [], view, "others"),
        others_count=flagged.others_count if flagged else 0,
        remedy=flagged.remedy if flagged else "",
        large=large,
        shard_sets=shard_sets,
        away=away,
        offline=any(os.path.join(folder.path, "").startswith(away) for folder in scope.folders),
        is_final=not choice.problems.unchecked and (not flagged or flagged.is_complete),
    )


def _above(dir: str, status: Status) -> list[str]:
    """From its root down to the folder itself."""
    ancestors = [PurePath(dir), *PurePath(dir).parents] if dir else []
    return [str(each) for each in reversed(ancestors) if any(is_within(str(each), root.path) for root in status.roots)]


async def _sub_folders(view: PageView, selection: Selection, status: Status) -> ListPage[Bar]:
    """With the images that pass in and below each. Under no folder, those of the only root."""
    folders, images = selection.scope.folders, Counter[str]()
    top = folders[0].path if folders[1:] and (view.dir or len(status.roots) == 1) else ""
    if top:
        prefix, by_folder = os.path.join(top, ""), await selection.by_folder()
        for folder in folders:
            if folder.path.startswith(prefix) and (name := folder.path[len(prefix) :].partition(os.sep)[0]):
                images[name] += by_folder.get(folder.id, 0)
    named: Sequence[Bar] = [Bar(name, images[name], os.path.join(top, name)) for name in sorted(images)]
    return ListPage.of(named, view, "folders", _FOLDERS_AT_ONCE)
