"""It encodes each caption without the white space around it, but at a step it asks for the caption as it is."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from dsindex.catalogue import EMPTY_CAPTION, MISSING_CAPTION, UNUSED_SETTING, ProblemKind
from dsindex.model import Kind
from dsindex.names import extension_of, stem_of
from dsindex.wording import counted

from ..base import DryRun, Table

CAPTION_SPACES = ProblemKind("caption_spaces", "error", "Remove that white space, and end lines with LF alone.")
_SOUNDS = frozenset("wav wave flac mp3 mp4a m4a aac ogg oga opus wma aiff aif aifc alac".split())  # noqa: SIM905


def beside(path: str) -> str:
    return os.path.splitext(path)[0] + ".txt"


def is_on_demand(backend: Table) -> bool:
    return bool(backend["text_cache_ondemand"] or backend["text_cache_disable"])


def reads_files(backend: Table) -> bool:
    return backend["caption_strategy"] == "textfile" and not backend["only_instance_prompt"]


def sounds_in(run: DryRun) -> list[str]:
    """It lists these with the images."""
    paths = (os.path.join(dir, name) for dir in run.listed for name in run.folders.names(dir))
    return [path for path in paths if extension_of(path) in _SOUNDS]


def require(run: DryRun, paths: Iterable[str]) -> None:
    for path in paths:
        caption = run.folders.file(beside(path))
        if not (caption and (caption.is_folder or run.folders.is_file(beside(path)))):
            remedy = "Write one beside it, or move it away."
            run.report(MISSING_CAPTION, path, "It has no .txt caption, which stops SimpleTuner.", remedy, stops=True)


def warn_of_unread(run: DryRun, backend: Table, paths: Iterable[str]) -> None:
    unread = sum(run.folders.exists(beside(path)) for path in paths)
    if unread and backend["caption_strategy"] == "filename" and not backend["only_instance_prompt"]:
        message = f"SimpleTuner trains on the names of the files, and ignores {counted(unread, '.txt caption')} here."
        run.report(UNUSED_SETTING, backend["dir"], message, 'Set "caption_strategy": "textfile" in the back end.')


def texts_of(run: DryRun, backend: Table, path: str) -> list[str] | None:
    """Those that a step chooses from. None where its file can't be read, which the rules report."""
    texts = None
    if backend["only_instance_prompt"] or backend["caption_strategy"] not in ("filename", "textfile"):
        return None
    if backend["caption_strategy"] == "filename":
        texts = [stem_of(path).replace("_", " ")]
    elif (
        run.folders.exists(beside(path)) and (content := run.take(beside(path), Kind.CAPTION).file.content) is not None
    ):
        run.uses[path].caption_path = beside(path)
        with suppress(UnicodeDecodeError):
            text = content.decode()
            is_split = "\n" in text and not backend["disable_multiline_split"]
            texts = list(filter(None, text.split("\n"))) if is_split else [text]
    start = f"{backend['instance_prompt']} " if backend["prepend_instance_prompt"] else ""
    return texts and [start + text for text in texts]


def check_drawn(run: DryRun, backend: Table, path: str, encoded: Collection[str]) -> None:
    """For a source that comes into a batch. `encoded` are the texts in its cache."""
    place = beside(path) if reads_files(backend) else path
    if reads_files(backend) and run.folders.exists(place):
        run.open(place, Kind.CAPTION)
    if (texts := texts_of(run, backend, path)) == []:
        run.report(EMPTY_CAPTION, place, "It has only empty lines, which stops SimpleTuner.", stops=True)
    if (text := next((text for text in texts or () if text not in encoded), None)) is None or is_on_demand(backend):
        return
    if not text:
        run.report(EMPTY_CAPTION, place, "It is empty, which stops SimpleTuner unless it drops captions.", stops=True)
    else:
        shown = text if len(text) < 50 else f"{text[:20]}...{text[-20:]}"
        message = f"The caption {shown!r} starts or ends with white space, so SimpleTuner can't find it in its cache."
        remedy = "" if reads_files(backend) else "Rename it: a _ in a name counts as a space."
        run.report(CAPTION_SPACES, place, message, remedy)
