"""The images and videos of a trainer's file that pass some filters, by its own captions, buckets and problems."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from dsindex.catalogue import MISSING_CAPTION, why_unknown
from dsindex.check.rules.files import SOURCE_KINDS
from dsindex.errors import Invalid
from dsindex.filters import Filters, Needs
from dsindex.filters.page import Page
from dsindex.filters.tags import folded
from dsindex.formats.captions import text_of
from dsindex.formats.video import Motion
from dsindex.model import NO_SIZE, File, Kind
from dsindex.names import extension_of
from dsindex_client import Image, Video
from dsindex_client.records import Json

from .check.config import ConfigCheck
from .companions import Companions


class Found(NamedTuple):
    """The images first. `remarks` are as those of the daemon's answers."""

    records: list[Image | Video]
    remarks: Json


def find(check: ConfigCheck, filters: Filters, *, apply_exif: bool) -> Found:
    """Raises Invalid."""
    sources = {path: use.file for run in check.runs for path, use in run.uses.items() if use.is_source}
    remarks: Json = dict(check.folders.caveats)
    if filters.problem:
        flagged, remarks["other_problems"] = _having(check, filters.problem)
        sources = {path: sources.get(path) or check.folders.read(path, _kind_of(path)) for path in flagged}
    else:
        broken = [file.kind for file in sources.values() if not file.pixel_size]
        remarks |= {"unreadable_images": broken.count(Kind.IMAGE), "unreadable_videos": broken.count(Kind.VIDEO)}
        sources = {path: file for path, file in sources.items() if file.pixel_size}
    records, remarks["unread_captions"] = list[Image | Video](), 0
    for are_videos in False, True:
        files = {path: sources[path] for path in sorted(sources) if (sources[path].kind == Kind.VIDEO) == are_videos}
        alike = [_record(path, file, apply_exif) for path, file in files.items()]
        page = _page(check, alike, filters)
        records += compress(alike, filters.keeps(page))
        remarks["unread_captions"] += len(page.unread)
    return Found(records, remarks)


def _kind_of(path: str) -> Kind:
    return SOURCE_KINDS.get(extension_of(path), Kind.IMAGE)


def _having(check: ConfigCheck, kind: str) -> tuple[Collection[str], int]:
    """Also gives how many such problems are of no image or video."""
    if why := why_unknown(kind):
        raise Invalid(why)
    problems, companions = (
        [each for each in check.problems() if each.kind == kind],
        Companions(check.folders, check.runs),
    )
    taken = {companions.key(path): path for run in check.runs for path, use in run.uses.items() if use.is_source}
    companions.add({os.path.dirname(path) for path in taken.values()})
    uncaptioned = defaultdict[str, list[str]](list)  # A folder with no caption at all is one problem.
    for path in (path for run in check.runs for path in run.uncaptioned if kind == MISSING_CAPTION.name):
        uncaptioned[os.path.dirname(path)].append(path)
    found, others = set[str](), 0
    for path in (problem.path for problem in problems):
        its = uncaptioned.get(path) or [taken[key] for key in companions.sources_of(path) if key in taken]
        its = its or [path] * (extension_of(path) in SOURCE_KINDS and check.folders.is_file(path))
        found.update(its)
        others += not its
    return found, others


def _record(path: str, file: File, apply_exif: bool) -> Image | Video:
    size = file.pixel_size or NO_SIZE
    if file.kind == Kind.VIDEO:
        return Video(path, *size, *(Motion.of(file) if file.pixel_size else (0, None, 0)))
    return Image(path, *(size.turned(file.orientation) if apply_exif else size), file.orientation)


def _page(check: ConfigCheck, records: list[Image | Video], filters: Filters) -> Page:
    width, height = np.array([record[1:3] for record in records], np.int64).reshape(-1, 2).T
    page = Page(width, height, [os.path.basename(record.path) for record in records])
    if frames := [record.frames for record in records if isinstance(record, Video)]:
        page.frames = np.array(frames, np.int64)
    if filters.needs_captions:
        texts = [_caption_of(check, record.path) for record in records]
        page.captions, page.unread = (
            [folded(text or "") for text in texts],
            [n for n, text in enumerate(texts) if text is None],
        )
    if Needs.BUCKETS in filters.needs:
        worst = defaultdict[str, float](float)
        for path, crop in _crops(check):
            worst[path] = max(worst[path], crop)
        page.crop = np.array([worst[record.path] for record in records], np.float64)
    return page


def _caption_of(check: ConfigCheck, path: str) -> str | None:
    """None if it can't be read."""
    for use in filter(None, (run.uses.get(path) for run in check.runs)):
        if use.listed_caption is not None:
            return use.listed_caption
        if use.caption_path:
            content = check.folders.read(use.caption_path, Kind.CAPTION).content
            return None if content is None else text_of(content)
    return ""


def _crops(check: ConfigCheck) -> Iterator[tuple[str, float]]:
    """A source may train at several resolutions."""
    for run in check.runs:
        placed = [(os.path.abspath(item.path), item.placed) for item in run.items if item.placed]
        yield from ((path, 1 - bucket.area / max(resized.area, 1)) for path, (bucket, resized) in placed)
        sizes = {
            path: size
            for path, use in run.uses.items()
            if use.is_source and (size := use.pixel_size or use.file.pixel_size)
        }
        if run.bucketing and sizes and not placed:
            yield from zip(
                sizes, run.bucketing.place(*np.array(list(sizes.values()), np.int64).T).crop.tolist(), strict=True
            )
