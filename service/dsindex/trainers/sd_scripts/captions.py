"""Where sd-scripts finds each image's caption, and what is wrong with it."""

import os
from collections import defaultdict
from collections.abc import Iterable

from dsindex.formats import captions

from ..datasets import BAD_LIST, Sources, Subset, Verdict, checks
from . import files
from .plan import INFO_FILE, Picture


def check(pictures: Iterable[Picture], sources: Sources, verdict: Verdict) -> None:
    by_source: dict[str, dict[str, Picture]] = defaultdict(dict)
    for picture in pictures:
        by_source[picture.subset.source][picture.path] = picture
    for members in (list(found.values()) for found in by_source.values()):
        subset = members[0].subset
        if subset.list_file:
            for picture in members:
                _check_listed(picture, verdict)
        elif members[0].record:
            _check_info_file(subset, members, sources, verdict)
        else:
            _check_folder(subset, members, sources, verdict)


def _caption_path(picture: Picture, sources: Sources) -> str | None:
    """Its second try cuts off what may be the place of a face: four more words after underscores, in the whole path."""
    base = os.path.splitext(picture.path)[0]
    tries = [base, *([base.rsplit("_", 4)[0]] if base.count("_") >= 4 else [])]
    paths = (each + (picture.subset.caption_extension or "") for each in tries)
    return next((path for path in paths if sources.is_file(path)), None)


def _check_folder(subset: Subset, pictures: list[Picture], sources: Sources, verdict: Verdict) -> None:
    minds = ["empty_caption", *[captions.HAS_MORE_LINES] * (not subset.settings.get("enable_wildcard"))]
    bare, tokens = [], subset.settings.get("class_tokens")
    for picture in pictures:
        if path := _caption_path(picture, sources):
            checks.open_caption(path, sources, verdict, minds=minds)
            continue
        base = os.path.splitext(picture.path)[0]
        if not tokens or any(sources.entry(f"{base}.{other}") for other in captions.EXTENSIONS):
            bare.append(picture.path)
    effect = "sd-scripts trains on the class tokens alone" if tokens else "sd-scripts trains on an empty text"
    verdict.problems += checks.uncaptioned(subset.source, bare, len(pictures), subset.caption_extension or "", effect)


def _check_listed(picture: Picture, verdict: Verdict) -> None:
    assert picture.record
    where, list_file = picture.record.where, picture.subset.source
    texts = [picture.record.fields.get(key) for key in ("caption", "tags")]
    if not all(text is None or isinstance(text, str) for text in texts):
        verdict.fail(list_file, BAD_LIST, f"{where} has a caption or tags that are not one text.", "Put it in quotes.")
    elif not any(texts):
        message = f"{where} of {os.path.basename(list_file)} has no `caption` and no `tags`."
        verdict.warn(picture.path, "missing_caption", message, "Add one. sd-scripts trains on an empty text.")
    elif "\n" in ",".join(filter(None, texts)).rstrip() and not picture.subset.settings.get("enable_wildcard"):
        message = f"{where} has a caption of several lines, and sd-scripts trains on the first alone."
        verdict.warn(list_file, captions.HAS_MORE_LINES, message, "Make it one line, or set enable_wildcard.")


def _check_info_file(subset: Subset, pictures: list[Picture], sources: Sources, verdict: Verdict) -> None:
    """The trainer writes it once, and never compares it with the folder again."""
    info_file, remedy = os.path.join(subset.source, INFO_FILE), f"Delete {INFO_FILE}. The trainer writes it anew."
    for picture in pictures:
        assert picture.record
        if not isinstance(kept := picture.record.fields.get("caption"), str):
            verdict.fail(info_file, BAD_LIST, f"{picture.record.where} has no caption.", remedy)
        elif (path := _caption_path(picture, sources)) and (content := sources.caption(path, must=False)) is not None:
            verdict.taken.add(path)
            lines = [line.decode(errors="replace").strip() for line in content.splitlines()] or [""]
            if kept not in (lines[0], "\n".join(filter(None, lines))):
                verdict.warn(path, "stale_list", f"The trainer takes an older text from {INFO_FILE}.", remedy)
    known = {record.key for record in sources.records(info_file, by_line=False)}
    for path in sources.listed(subset.source, files.EXTENSIONS):
        if path not in known:
            verdict.warn(path, "stale_list", f"It is not in {INFO_FILE}, so it never trains.", remedy)
