"""Work out the results of folders that have settled, so that the first question finds them."""

from typing import Protocol

from dsindex.model import Folder, Scope


class Maker(Protocol):
    """Of one topic in `store/folder_results.py`."""

    def is_due(self, folder: Folder) -> bool: ...
    async def make(self, folder: Folder, everything: Scope) -> None: ...
    async def save(self) -> None: ...


class WorkAhead:
    def __init__(self, *makers: Maker) -> None:
        self._makers = makers
        self._versions_seen: dict[int, int] = {}

    async def __call__(self, at_rest: Scope) -> None:
        """Every few seconds, with the roots that aren't being indexed. A folder that is still changing is left."""
        due = [folder for folder in at_rest.folders if any(maker.is_due(folder) for maker in self._makers)]
        before, self._versions_seen = self._versions_seen, {folder.id: folder.version for folder in due}
        for maker in self._makers:
            for folder in due:
                if before.get(folder.id) == folder.version and folder.is_read and maker.is_due(folder):
                    await maker.make(folder, at_rest)
            await maker.save()
