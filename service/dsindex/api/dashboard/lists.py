"""The page's lists of pictures, and the one that is shown large."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from dsindex.catalogue import Problem
from dsindex.check.indexed import flagging
from dsindex.queries import gallery
from dsindex.queries.gallery import Found, Picture

from .chosen import Chosen
from .view import PageView

AT_ONCE = 24
_T = TypeVar("_T")
_Take = Callable[[int, int], Awaitable[Sequence[Found]]]  # so many, from a place on


@dataclass
class ListPage(Generic[_T]):
    """One page of a list. `key` is the parameter that says where it starts."""

    items: Sequence[_T]
    total: int
    key: str
    at_once: int = AT_ONCE

    @classmethod
    def of(cls, items: Sequence[_T], view: PageView, key: str, at_once: int = AT_ONCE) -> "ListPage[_T]":
        start = view.keep_within(key, len(items), at_once)
        return cls(items[start : start + at_once], len(items), key, at_once)


class Neighbours(NamedTuple):
    """The links are empty at the ends of the list. `number` is 0 for a picture that has left it."""

    previous: str = ""
    next: str = ""
    number: int = 0
    total: int = 0


class Large(NamedTuple):
    picture: Picture
    caches: dict[str, int]
    problems: list[Problem]
    neighbours: Neighbours


async def of_pictures(
    view: PageView, choice: Chosen, videos: Sequence[Found]
) -> tuple[ListPage[Picture], ListPage[Picture], Large | None]:
    """The images, after the files that can't be read, and then the videos."""
    selection, broken = choice.selection, await gallery.broken(choice.selection)

    async def take_images(start: int, wanted: int) -> Sequence[Found]:
        first = broken[start : start + wanted]
        start, wanted = max(start - len(broken), 0), wanted - len(first)
        if not wanted:
            return first
        if view.values.get("order") == "name":
            return first + await gallery.by_path(selection, start, wanted)
        return first + await gallery.by_crop(selection, choice.bucketing, choice.sizes, start, wanted)

    async def take_videos(start: int, wanted: int) -> Sequence[Found]:
        return videos[start : start + wanted]

    images, among_images = await _page(view, choice, "start", len(broken) + int(choice.sizes.images.sum()), take_images)
    video_page, among_videos = await _page(view, choice, "videos", len(videos), take_videos)
    return images, video_page, await _large(view, choice, among_images or among_videos or Neighbours())


async def _page(
    view: PageView, choice: Chosen, key: str, total: int, take: _Take
) -> tuple[ListPage[Picture], Neighbours | None]:
    """With the neighbours of the large picture, if that is on it."""
    start, opened = view.keep_within(key, total, AT_ONCE), view.values.get("open")
    first = max(start - 1, 0) if opened else start
    taken = dict(enumerate(await take(first, start - first + AT_ONCE + bool(opened)), first))
    shown = [each for place, each in taken.items() if start <= place < start + AT_ONCE]
    page = ListPage(await gallery.described(choice.selection, choice.bucketing, shown), total, key)

    def link(place: int) -> str:
        its_start = max(start + (place - start) // AT_ONCE * AT_ONCE, 0)
        return view.link(open=taken[place].path, **{key: its_start}) if place in taken else ""

    place = next((place for place, each in taken.items() if each.path == opened), None)
    return page, None if place is None else Neighbours(link(place - 1), link(place + 1), place + 1, total)


async def _large(view: PageView, choice: Chosen, neighbours: Neighbours) -> Large | None:
    if not (path := view.values.get("open")):
        return None
    (dir, name), report = os.path.split(path), choice.problems.report
    found = [Found(report.folders[dir], name)] if dir in report.folders else []
    pictures = await gallery.described(choice.selection, choice.bucketing, found)
    if not (pictures and (pictures[0].pixel_size or neighbours.number)):
        del view.values["open"]
        view.notices.append(f"{path} is no longer there to be shown.")
        return None
    (picture,) = pictures
    problems = await flagging.problems_of(report, picture.folder, name, None if picture.motion else picture.pixel_size)
    return Large(picture, await gallery.caches_of(choice.selection, picture), problems, neighbours)
