"""The images that a `metadata_file` names."""

import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from dsindex.catalogue import BAD_LIST_FILE
from dsindex.model import Size

from ..base import DryRun, Subset
from ..kohya.files import starting_with
from ..list_file import Record
from . import files


class ListedImage(NamedTuple):
    """`latent` is a cache that the trainer takes for the image, since the record gives no size."""

    key: str
    path: str
    record: Record
    pixel_size: Size | None
    latent: str | None = None


def stated_size(run: DryRun, value: Any, record: Record, list_file: str) -> Size | None:
    if isinstance(value, list) and len(value) == 2 and all(type(n) in (int, float) and 1 <= n < 2**31 for n in value):
        return Size(*map(int, value))
    run.report(BAD_LIST_FILE, list_file, f"{record.where} has a faulty size.", "Write it as [width, height].")
    return None


def images(run: DryRun, subset: Subset, model: str | None, *, is_old: bool) -> list[ListedImage]:
    """Longest key first, as the trainer has them. `is_old` means before version 0.11."""
    list_file, by_key = subset.source, {}
    by_line = list_file.endswith(".jsonl")
    for record in run.records(list_file, by_line=by_line):
        key, fields = record.fields.get("image_path") if by_line else record.key, record.fields
        if not isinstance(key, str) or "\0" in key:
            run.report(BAD_LIST_FILE, list_file, f"{record.where} has no image_path.", "Add it.")
        elif subset.image_dir is None and not os.path.isabs(key):
            run.report(BAD_LIST_FILE, list_file, "It has relative paths.", "Give its subset an image_dir.")
        else:
            path = os.path.join(subset.image_dir or "", key)
            if not (is_old or (os.path.splitext(key)[1] and run.folders.file(path))):
                path = files.with_an_extension(path, run.folders) or path
            has_sides = by_line and not is_old and {"width", "height"} <= fields.keys()
            stated = [fields["width"], fields["height"]] if has_sides else fields.get("image_size")
            size = None if stated is None else stated_size(run, stated, record, list_file)
            by_key[key] = ListedImage(key, path, record, size)
    dirs = {os.path.dirname(key) for key in by_key if os.path.isabs(key)} | set(filter(None, [subset.image_dir]))
    spelled: Callable[[str], str] = str if is_old else os.path.normpath
    latents = _Latents((path for dir in dirs for path in files.latents_in(dir, model, run.folders)), spelled)
    found = sorted(by_key.values(), key=lambda each: -len(each.key))
    for place, each in enumerate(found):
        if not each.pixel_size and (latent := latents.take(os.path.splitext(each.key if is_old else each.path)[0])):
            found[place] = each._replace(latent=latent, pixel_size=files.size_in_name(run, latent))
    return found


class _Latents:
    """Hands out each one once: of those whose path has a given beginning, the one with the longest name."""

    def __init__(self, paths: Iterable[str], spelled: Callable[[str], str]) -> None:
        self._spelled, self._left = spelled, {spelled(path): path for path in paths}
        self._sorted = sorted(self._left)

    def take(self, beginning: str) -> str | None:
        matches = filter(self._left.__contains__, starting_with(self._spelled(beginning), self._sorted))
        longest = max(matches, key=lambda path: len(os.path.basename(path)), default=None)
        return self._left.pop(longest) if longest else None
