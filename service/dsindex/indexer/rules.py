"""Which kind of thing each name in a root is."""

import hashlib
import os
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from dsindex.formats import caches, images
from dsindex.formats.shards import is_shard
from dsindex.model import Kind, StartupError
from dsindex.store.names import composed

_IGNORED = {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information"}
# Raise this when a release sorts some name differently, so that stored folders are listed again.
_REVISION = 1


class Rules:
    """`digest` changes whenever a name might change kind."""

    def __init__(self, root: str, ignore: Sequence[str], caption_extensions: Sequence[str]) -> None:
        captions = {"txt", "caption", *(extension.rpartition(".")[2] for extension in caption_extensions)}
        self._kinds = {
            **dict.fromkeys(sorted(captions), Kind.CAPTION.value),
            **dict.fromkeys(caches.READERS, Kind.CACHE.value),
            **dict.fromkeys(sorted(images.EXTENSIONS), Kind.IMAGE.value),
        }
        self._prefix_length = len(os.path.join(root, ""))
        try:
            self._patterns = GitIgnoreSpec.from_lines(map(composed, ignore)) if ignore else None
        except ValueError as error:
            raise StartupError(f"{error}. Patterns for --ignore are written as in .gitignore.") from None
        described = repr((_REVISION, self._kinds, ignore and (root, list(ignore))))
        self.digest = hashlib.blake2b(described.encode(), digest_size=6).hexdigest()

    def kind(self, folder: str, name: str, *, is_dir: bool = False, is_link: bool = False) -> int:
        ignored = name[0] == "." or name in _IGNORED
        if self._patterns:
            relative = os.path.join(folder, name)[self._prefix_length :] + ("/" if is_dir else "")
            verdict = self._patterns.check_file(composed(relative)).include
            ignored = ignored if verdict is None else verdict
        if ignored:
            return Kind.IGNORED.value
        if is_dir:
            return Kind.FOLDER.value
        _, dot, extension = name.rpartition(".")
        if dot and (kind := self._kinds.get(extension.lower())):
            return kind
        return (Kind.SHARD if is_shard(name) else Kind.LINK if is_link else Kind.OTHER).value
