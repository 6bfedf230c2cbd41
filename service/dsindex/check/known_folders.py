"""Folders whose rows are at hand, for a trainer's dry run. `trainers.base.Folders` describes each method."""

import os
from collections.abc import Iterable, Mapping, Sequence

from dsindex.model import NOTHING, File, Kind, Link, State
from dsindex.names import composed, folded, in_both_cases


class KnownFolders:
    def __init__(self, listings: Mapping[str, Mapping[str, File]] = NOTHING) -> None:
        self._listings = listings
        self._by_folded_name: dict[str, dict[str, str]] = {}

    def names(self, dir: str) -> Mapping[str, File]:
        return self._listings.get(dir, NOTHING)

    def file(self, path: str) -> File | None:
        dir, name = os.path.split(path)
        names = self.names(dir)
        if name not in names and self.ignores_case(dir) and (twin := self._twin(path)).lower() == name.lower():
            name = twin
        return names.get(name)

    def ignores_case(self, dir: str) -> bool:
        return os.name == "nt"

    def _twin(self, path: str) -> str:
        """A name that differs only in its letter case or Unicode form, or else an empty one."""
        dir, name = os.path.split(path)
        if dir not in self._by_folded_name:
            self._by_folded_name[dir] = {folded(each): each for each in self.names(dir)}
        return self._by_folded_name[dir].get(folded(name), "")

    def is_file(self, path: str) -> bool:
        file = self.file(path)
        is_dead_link = file and file.link == Link.SYMBOLIC and file.state == State.DENIED
        return bool(file and not file.is_folder and not is_dead_link)

    def is_folder(self, path: str) -> bool:
        return path in self._listings or bool((file := self.file(path)) and file.is_folder)

    def exists(self, path: str) -> bool:
        return self.is_file(path) or bool((file := self.file(path)) and file.is_folder)

    def ending_in(self, dir: str, endings: Iterable[str]) -> list[str]:
        either = in_both_cases(tuple(endings))
        names = (name for name in self.names(dir) if name[0] != "." and os.path.normcase(name).endswith(either))
        return [os.path.join(dir, name) for name in names]

    def sub_folders(self, dir: str) -> list[str]:
        return [os.path.join(dir, name) for name, file in self.names(dir).items() if name[0] != "." and file.is_folder]

    def holds(self, dir: str, endings: Sequence[str]) -> bool:
        return bool(self.ending_in(dir, endings))

    def read(self, path: str, kind: Kind) -> File:
        name = os.path.basename(path)
        if not (file := self.file(path)):
            is_in_another_form = (twin := self._twin(path)) and composed(twin) == composed(name)
            in_another_form = "the file's name is in another Unicode form, with its accents joined or apart"
            return File(name, kind, State.BAD, error=in_another_form if is_in_another_form else "there is no such file")
        if file.is_folder:  # One of frames may stand for a video.
            return file if kind == Kind.VIDEO else File(file.name, kind, State.BAD, error="it is a folder")
        return file if file.kind == kind else File(file.name, kind)
