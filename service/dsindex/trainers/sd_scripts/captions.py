"""Where sd-scripts finds each image's caption."""

import os
from collections import defaultdict
from collections.abc import Iterable

from dsindex.catalogue import BAD_LIST_FILE, CAPTION_LINES, MISSING_CAPTION, ProblemKind
from dsindex.formats import captions
from dsindex.model import Kind

from ..base import DryRun, Subset
from .plan import INFO_FILE, SubsetImage

_STALE_LIST = ProblemKind("stale_list", "warning", f"Delete {INFO_FILE}. The trainer writes it anew.")


def open_all(run: DryRun, members: Iterable[SubsetImage]) -> None:
    by_source: dict[str, dict[str, SubsetImage]] = defaultdict(dict)
    for image in members:
        by_source[image.subset.source][image.path] = image
    for together in (list(found.values()) for found in by_source.values()):
        subset = together[0].subset
        if together[0].record and not subset.list_file:
            _check_info_file(run, subset, together)
        else:
            for image in together:
                (_check_listed if subset.list_file else _open_beside)(run, image)


def _caption_path(run: DryRun, image: SubsetImage) -> str | None:
    """Its second try cuts off what may be the place of a face: four more words after underscores, in the whole path."""
    base = os.path.splitext(image.path)[0]
    tries = [base, *([base.rsplit("_", 4)[0]] if base.count("_") >= 4 else [])]
    paths = (each + (image.subset.caption_extension or "") for each in tries)
    return next(filter(run.folders.is_file, paths), None)


def _open_beside(run: DryRun, image: SubsetImage) -> None:
    settings, base = image.subset.settings, os.path.splitext(image.path)[0]
    if path := _caption_path(run, image):
        run.take(image.path).caption_path = path
        run.open(path, Kind.CAPTION)
        run.uses[path].keeps_lines = bool(settings.get("enable_wildcard"))
    elif not settings.get("class_tokens") or any(run.folders.file(f"{base}.{other}") for other in captions.EXTENSIONS):
        run.uncaptioned.add(image.path)


def _check_listed(run: DryRun, image: SubsetImage) -> None:
    assert image.record
    where, list_file = image.record.where, image.subset.source
    texts = [image.record.fields.get(key) for key in ("caption", "tags")]
    if not all(text is None or isinstance(text, str) for text in texts):
        run.report(
            BAD_LIST_FILE, list_file, f"{where} has a caption or tags that are not one text.", "Put it in quotes."
        )
    elif not any(texts):
        message = f"{where} of {os.path.basename(list_file)} has no `caption` and no `tags`."
        run.report(MISSING_CAPTION, image.path, message, "Add one. sd-scripts trains on an empty text.")
    elif "\n" in ",".join(filter(None, texts)).rstrip() and not image.subset.settings.get("enable_wildcard"):
        message = f"{where} has a caption of several lines, and sd-scripts trains on the first alone."
        run.report(CAPTION_LINES, list_file, message)


def _check_info_file(run: DryRun, subset: Subset, members: list[SubsetImage]) -> None:
    """The trainer writes it once, and never compares it with the folder again."""
    info_file = os.path.join(subset.source, INFO_FILE)
    for image in members:
        assert image.record
        path = _caption_path(run, image)
        if not isinstance(kept := image.record.fields.get("caption"), str):
            run.report(BAD_LIST_FILE, info_file, f"{image.record.where} has no caption.", _STALE_LIST.remedy)
        elif path and (content := run.folders.read(path, Kind.CAPTION).content) is not None:
            run.take(image.path).caption_path = path
            lines = [line.decode(errors="replace").strip() for line in content.splitlines()] or [""]
            if kept not in (lines[0], "\n".join(filter(None, lines))):
                run.report(_STALE_LIST, path, f"The trainer takes an older text from {INFO_FILE}.")
    known = {record.key for record in run.records(info_file, by_line=False)}
    for path in run.list_sources(subset):
        if path not in known:
            run.report(_STALE_LIST, path, f"It is not in {INFO_FILE}, so it never trains.")
