"""The only place that pairs a source with its captions and caches."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from .formats import captions
from .formats.caches import names
from .formats.caches.names import stem_of
from .model import File, Kind

_T = TypeVar("_T")


def caption_endings(chosen: str | None) -> tuple[str, ...]:
    """The one that the user chose, with or without its dot, or else the usual ones."""
    return tuple("." + extension.removeprefix(".") for extension in ([chosen] if chosen else captions.EXTENSIONS))


_USUAL = caption_endings(None)


def captions_of(stem: str, files: Mapping[str, _T], endings: Sequence[str] = _USUAL) -> list[_T]:
    """The preferred one first. As in the trainers, a name is the stem and an ending, to the letter: `a.TXT` is none."""
    return [files[stem + ending] for ending in endings if stem + ending in files]


def indexed_captions(stem: str, files: Iterable[File], chosen: str | None = None) -> list[File]:
    """With no ending `chosen`, any that the daemon reads will do, after the usual ones."""
    if chosen:
        return captions_of(stem, {file.name: file for file in files if file.kind != Kind.FOLDER}, [chosen])
    found = {file.name: file for file in files if file.kind == Kind.CAPTION and stem_of(file.name) == stem}
    others = [ending for name in found if (ending := name.removeprefix(stem)).islower() and ending not in _USUAL]
    return captions_of(stem, found, [*_USUAL, *others])


def caches_among(stem: str, files: Sequence[File]) -> list[File]:
    """`files` are all those whose names start with the stem."""
    image_stems = {stem_of(file.name) for file in files if file.kind == Kind.IMAGE}
    return [file for file in files if file.kind == Kind.CACHE and names.parse(file.name, image_stems).stem == stem]
