"""The only place that pairs a source with its captions and caches."""

from bisect import insort
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os.path import normcase
from typing import NamedTuple

from .formats import captions
from .formats.caches import names
from .formats.caches.names import CacheName
from .model import File, Kind, Size
from .names import as_prefix, stem_of
from .trainers.base import Trainer
from .trainers.registry import layout_of

_IMAGE, _VIDEO, _CACHE = int(Kind.IMAGE), int(Kind.VIDEO), int(Kind.CACHE)


def caption_endings(chosen: str | None) -> tuple[str, ...]:
    """The one that the user chose, with or without its dot, or else the usual ones."""
    return tuple("." + extension.removeprefix(".") for extension in ([chosen] if chosen else captions.EXTENSIONS))


_USUAL = caption_endings(None)


def is_indexed_caption(file: File, stem: str, chosen: str | None = None) -> bool:
    """With no ending `chosen`, any that the daemon reads will do, in the lower case that trainers ask for."""
    if chosen:
        return normcase(file.name) == normcase(stem + chosen) and file.kind != Kind.FOLDER
    return file.kind == Kind.CAPTION and captioned_stem(file.name) == stem


def captioned_stem(caption_name: str) -> str | None:
    """None if its extension is in a case that the trainers don't look for."""
    stem = stem_of(caption_name)
    return stem if normcase(caption_name[len(stem) :]).islower() else None


def indexed_captions(stem: str, files: Iterable[File]) -> list[File]:
    """The usual ones first."""
    found = {normcase(file.name): file for file in files if is_indexed_caption(file, stem)}
    usual = [found[name] for ending in _USUAL if (name := normcase(stem + ending)) in found]
    return list(dict.fromkeys([*usual, *found.values()]))


def caches_among(stem: str, files: Sequence[File]) -> list[File]:
    """`files` are all those whose names start with the stem."""
    image_stems = {stem_of(file.name) for file in files if file.kind == Kind.IMAGE}
    return [file for file in files if file.kind == Kind.CACHE and names.parse(file.name, image_stems).stem == stem]


def sizes_from_names(images: Collection[str], caches: Iterable[str]) -> dict[str, Size]:
    """Image name -> size, for each image that has its stem to itself and whose caches name one size."""
    stems = Counter(map(stem_of, images))
    sizes: dict[str, Size | None] = {}
    unsure_if_webp = set()  # only its header tells whether a trainer misread it
    for name in caches:
        stem, _, _, size = names.parse(name, stems)
        if size and stems.get(stem) == 1:
            sizes[stem] = size if sizes.get(stem, size) == size and min(size) > 0 else None
            if (layout := layout_of(name)) and layout.webp_error_px:
                unsure_if_webp.add(stem)
    sure = (image for image in images if not (image.lower().endswith(".webp") and stem_of(image) in unsure_if_webp))
    return {image: size for image in sure if (size := sizes.get(stem_of(image)))}


class Located(NamedTuple):
    """`parsed` is set for a cache, once the images around it are known."""

    file: File
    dir: str
    parsed: CacheName | None = None

    @property
    def path(self) -> str:
        return as_prefix(self.dir) + self.file.name


@dataclass(slots=True)
class StemGroup:
    """The files of one stem. `others` are its captions, sub-folders and files of no known kind."""

    stem: str
    images: list[Located] = field(default_factory=list)
    videos: list[Located] = field(default_factory=list)
    others: list[Located] = field(default_factory=list)
    caches: list[Located] = field(default_factory=list)
    unparsed_caches: list[Located] = field(default_factory=list)

    def captions(self, chosen: str | None) -> list[Located]:
        return [other for other in self.others if is_indexed_caption(other.file, self.stem, chosen)]


class Grouper:
    """Sorts files into groups as they come by name, in little memory. As a container, it holds the images' stems.

    A sidecar's name starts with its source's stem, and names with one prefix lie together when sorted. So only the
    groups whose stems are prefixes of the current name can still grow. Those are `open`, shortest stem first.
    With a `keeper`, caches are that trainer's, and go among the `others` of their sources.
    """

    def __init__(self, caption_ending: str | None, keeper: Trainer | None = None) -> None:
        self._caption_ending, self._keeper = caption_ending, keeper
        self.open: list[StemGroup] = []
        self.closed: list[StemGroup] = []

    def __contains__(self, stem: object) -> bool:
        return any(group.stem == stem and group.images for group in self.open)

    def add(self, located: Located) -> None:
        name, kind, ending = located.file.name, located.file.kind, self._caption_ending
        if self._keeper and kind == _CACHE:
            self._group(self._keeper.stem_in(name) or stem_of(name)).others.append(located)
            return
        group = self._group((name.removesuffix(ending) or name) if ending and name.endswith(ending) else stem_of(name))
        {_IMAGE: group.images, _VIDEO: group.videos, _CACHE: group.unparsed_caches}.get(kind, group.others).append(
            located
        )

    def close_before(self, name: str) -> None:
        while self.open and not name.startswith(self.open[-1].stem):
            group = self.open[-1]
            for file, dir, _ in group.unparsed_caches:
                parsed = names.parse(file.name, self)
                owner = group if parsed.role == "other" else self._group(parsed.stem)
                owner.caches.append(Located(file, dir, parsed))
            self.open.pop()
            if group.images or group.videos or group.others or group.caches:
                self.closed.append(group)

    def take_closed(self) -> list[StemGroup]:
        closed, self.closed = self.closed, []
        return closed

    def _group(self, stem: str) -> StemGroup:
        for group in self.open:
            if group.stem == stem:
                return group
        group = StemGroup(stem)
        insort(self.open, group, key=lambda each: len(each.stem))
        return group


def in_groups(listings: Mapping[str, Iterable[File]], caption_ending: str | None) -> list[StemGroup]:
    """The files of these folders, taken together."""
    grouper, members = Grouper(caption_ending), [Located(file, dir) for dir in listings for file in listings[dir]]
    for member in sorted(members, key=lambda member: member.file.name):
        grouper.close_before(member.file.name)
        grouper.add(member)
    grouper.close_before("")
    return grouper.closed
