"""The kinds of file that are indexed, and which kind each name in a root is."""

import hashlib
import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from .errors import StartupError
from .formats import caches, captions, images, shards, video
from .model import Facts, Kind
from .names import composed

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class FileKind(NamedTuple):
    """`name` is how /v1/facts takes it. Status counts it under the plural, a field of `status.FileCounts`."""

    number: Kind
    name: str
    extensions: Collection[str] = ()
    matches: Callable[[str], bool] | None = None  # for names that no extension tells
    read: Callable[[str, BinaryIO, int], Facts] | None = None  # from its name, open file and length
    read_to_end: Callable[[str, BinaryIO, int], Facts] | None = None  # where `read` may leave a `Lack.END`
    priority: int = 2  # a first index reads all files of a lower number first
    counts_broken: bool = True  # in status
    has_plain_facts: bool = True  # which /v1/facts serves, and the layer answers with


KINDS = {
    int(kind.number): kind
    for kind in (
        FileKind(
            Kind.IMAGE, "image", images.EXTENSIONS, read=images.read, read_to_end=partial(images.read, to_end=True),
            priority=1, counts_broken=False,
        ),
        FileKind(Kind.CAPTION, "caption", captions.EXTENSIONS, read=captions.read),
        FileKind(Kind.CACHE, "cache", caches.READERS, read=caches.read),
        # Too long to read in passing: see indexer/shards.py.
        FileKind(Kind.SHARD, "shard", matches=shards.is_shard, has_plain_facts=False),
        FileKind(
            Kind.VIDEO, "video", video.EXTENSIONS, read=video.read, priority=3, counts_broken=False,
            has_plain_facts=False,
        ),
    )
}  # fmt: skip
_IGNORED = {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
# Raise this when a release matches some name differently, so that stored folders are listed again.
_REVISION = 2


def is_hidden(name: str) -> bool:
    """Whether it is ignored unless a pattern brings it back."""
    return name[0] == "." or name in _IGNORED


def _compiled(patterns: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(map(composed, patterns))
    except ValueError as error:
        raise StartupError(f"{error}. Patterns for --ignore are written as in .gitignore.") from None


class Classifier:
    """`digest` changes whenever a name might change kind."""

    def __init__(self, root: str, ignore: Sequence[str], caption_extensions: Sequence[str]) -> None:
        self._by_extension = {extension.rpartition(".")[2]: Kind.CAPTION.value for extension in caption_extensions}
        self._chosen = self._by_extension.keys() - {each for kind in KINDS.values() for each in kind.extensions}
        self._by_extension |= {extension: number for number, kind in KINDS.items() for extension in kind.extensions}
        self.extensions = {
            kind.name: sorted(extension for extension, its_kind in self._by_extension.items() if its_kind == number)
            for number, kind in KINDS.items()
            if kind.has_plain_facts
        }
        self._matchers = [(number, kind.matches) for number, kind in KINDS.items() if kind.matches]
        self._prefix_length = len(os.path.join(root, ""))
        self._patterns = _compiled(ignore) if ignore else None
        described = _REVISION, sorted(self._by_extension.items()), [*shards.FORMATS], ignore and (root, list(ignore))
        self.digest = hashlib.blake2b(
            repr((*described, sorted(self._chosen)) if self._chosen else described).encode(), digest_size=6
        ).hexdigest()

    def kind(self, folder: str, name: str, *, is_dir: bool = False, is_link: bool = False) -> int:
        ignored = is_hidden(name)
        if self._patterns:
            relative = os.path.join(folder, name)[self._prefix_length :] + ("/" if is_dir else "")
            verdict = self._patterns.check_file(composed(relative)).include
            ignored = ignored if verdict is None else verdict
        if ignored:
            return Kind.IGNORED.value
        if is_dir:
            return Kind.FOLDER.value
        _, dot, extension = name.rpartition(".")
        kind = self._by_extension.get(extension.lower()) if dot else None
        # A caption extension of the user's, such as json, doesn't take a name that another kind knows.
        if kind and extension.lower() not in self._chosen:
            return kind
        unmatched = Kind.LINK if is_link else Kind.OTHER
        return next((number for number, matches in self._matchers if matches(name)), kind or unmatched.value)
