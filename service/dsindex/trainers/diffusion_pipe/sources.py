"""The files that diffusion-pipe takes from one [[directory]], with their captions, masks and controls.

It takes nearly every file for an image, and skips those that it can't open.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from dsindex.catalogue import (
    BAD_LIST_FILE,
    BAD_SETTING,
    MISSING_CAPTION,
    MISSING_CONTROL,
    NOT_CHECKED,
    UNREADABLE_IMAGE,
)
from dsindex.formats import images, video
from dsindex.model import File, Kind
from dsindex.names import extension_of, in_both_cases, stem_of

from ..base import DryRun, Subset, Use

CAPTIONS = "captions.json"
_NO_MEDIA = (".txt", ".npz", ".json", ".parquet", ".bak", ".db")
# The commoner ones of imageio's. A mixed case goes to Pillow.
VIDEO_EXTENSIONS = tuple(
    f".{each}" for each in (*video.EXTENSIONS, "3gp", "asf", "f4v", "m2ts", "mts", "mxf", "ogv", "ts", "vob", "y4m")
)
_ANIMATED, _WEBP_FLAGS_AT = 2, 20


class Source(NamedTuple):
    """Each of its `captions` makes a sample."""

    path: str
    use: Use
    captions: int
    mask: str | None
    control: str | None


def kind_of(name: str) -> Kind | None:
    if os.path.splitext(name)[1] in _NO_MEDIA:
        return None
    return Kind.VIDEO if name.endswith(in_both_cases(VIDEO_EXTENSIONS)) else Kind.IMAGE


def candidates(run: DryRun, subset: Subset) -> Mapping[str, Kind]:
    found = run.walk(subset, enters=lambda _: False)
    return {path: kind for path, kind in found.items() if run.folders.is_file(path)}


def of(run: DryRun, subset: Subset, paths: Mapping[str, Kind]) -> Iterator[Source]:
    """Those that it can open, and that have a caption or need none."""
    settings, listed = subset.settings, _listed_captions(run, subset)
    masks, controls = _by_stem(run, settings.get("mask_path")), _by_stem(run, subset.control_dir)
    for path, kind in paths.items():
        if path.endswith(".tar") or (kind == Kind.VIDEO and not video.is_video(path)):
            run.is_partial = True
            run.report(
                NOT_CHECKED, path, "The trainer takes it, and dsindex doesn't look into it.", "Unpack or convert it."
            )
            continue
        if subset.control_dir is not None and stem_of(path) not in controls:
            run.report(MISSING_CONTROL, path, f"There is no file with its stem in {subset.control_dir}.")
        if not _is_media(run, path, kind):
            continue
        use = run.take_source(path, kind)
        use.keeps_alpha = True  # It is put on white.
        run.pair(path, masks.get(stem_of(path)), controls.get(stem_of(path)))
        if captions := _count_captions(run, subset, path, listed):
            _check_webp(run, path, use.file)
            if use.file.pixel_size and use.file.pixel_size.area <= images.MAX_PIXELS:
                mask = masks.get(stem_of(path), settings.get("default_mask_file"))
                yield Source(path, use, captions, mask, controls.get(stem_of(path)))
                continue
        use.pixel_size = None


def _is_media(run: DryRun, path: str, kind: Kind) -> bool:
    """Nobody expects any other file to train."""
    is_named_so = kind == Kind.VIDEO or extension_of(path) in (*images.EXTENSIONS, *video.EXTENSIONS)
    if os.path.basename(path).startswith("._") or (file := run.folders.file(path)) is None or file.kind == Kind.CACHE:
        return False
    return is_named_so or bool(run.folders.read(path, kind).pixel_size)


def _by_stem(run: DryRun, dir: str | None) -> Mapping[str, str]:
    """Of two files with one stem, the trainer takes whichever the drive lists last. An image is assumed."""
    files = run.folders.names(dir).values() if dir is not None else ()
    ordered = sorted(
        (file for file in files if not file.is_folder), key=lambda file: file.kind in (Kind.IMAGE, Kind.VIDEO)
    )
    paths = (os.path.join(dir or "", file.name) for file in ordered)
    return {stem_of(path): path for path in paths if run.folders.is_file(path)}


def _listed_captions(run: DryRun, subset: Subset) -> Mapping[str | None, object] | None:
    if not run.folders.exists(path := os.path.join(subset.source, CAPTIONS)):
        if subset.settings.get("online_captions"):
            run.report(BAD_SETTING, subset.source, f"It has online_captions, and no {CAPTIONS}.", "Remove that key.")
        return None
    if run.dataset.is_plain:
        run.report(
            NOT_CHECKED, subset.source, f"The captions in its {CAPTIONS} were not checked.", "Give the trainer's file."
        )
        return {}
    return {each.key: each.fields.get("texts", each.fields) for each in run.records(path, by_line=False, bare="texts")}


def _count_captions(run: DryRun, subset: Subset, path: str, listed: Mapping[str | None, object] | None) -> int:
    settings, name = subset.settings, os.path.basename(path)
    times = settings.get("cache_shuffle_num") or 1
    if listed is None:
        has_one = bool(run.open_caption(path, subset.caption_extension or ""))
    elif (texts := listed.get(name)) is not None:
        if isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts):
            return max(len(texts) * int(times), 0)
        if texts != []:
            message = f'The captions of {name} are not a list of texts, such as ["a cat"].'
            run.report(BAD_LIST_FILE, os.path.join(subset.source, CAPTIONS), message)
        else:
            run.report(MISSING_CAPTION, path, f"Its list in {CAPTIONS} is empty, so it never trains.", "Add a caption.")
        return 0
    elif not (has_one := run.dataset.is_plain) and settings["skip_empty_caption"]:
        run.report(
            MISSING_CAPTION, path, f"It is not in {CAPTIONS}, so it is skipped.", "Add it. A .txt doesn't count."
        )
    if settings.get("skip_empty_caption", True):
        return max(times, 0) * has_one
    run.uncaptioned.discard(path)
    return max(times, 0)


def _check_webp(run: DryRun, path: str, file: File) -> None:
    """The trainer counts its frames first, and any failure of that stops it."""
    if not path.endswith(".webp"):
        return
    if not file.pixel_size:
        run.open(path)
    elif file.extended and not run.dataset.is_plain:
        with suppress(OSError, IndexError), open(path, "rb") as opened:
            if opened.read(_WEBP_FLAGS_AT + 1)[_WEBP_FLAGS_AT] & _ANIMATED:
                run.report(UNREADABLE_IMAGE, path, "It is animated, which stops diffusion-pipe.", "Convert it to MP4.")
