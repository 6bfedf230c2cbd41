"""What is wrong with a video. What depends on how it is cut is in `trainers/musubi/video_check.py`."""

import os

from dsindex.formats import video
from dsindex.model import Problem, State
from dsindex.wording import counted

from ..rule import ON_FOLDERS, ON_VIDEOS, Case, FolderCase

_TAKEN = {case(extension) for extension in video.EXTENSIONS for case in (str.lower, str.upper)}

ON_VIDEOS.add_unreadable("unreadable_video", "video", "Replace it with a good copy, or move it away.")


@ON_VIDEOS.add("skipped_by_trainer", "warning", "Write the extension in lower case.")
def skipped(case: Case) -> str | None:
    extension = case.located.file.name.rpartition(".")[2]
    return (
        None
        if os.path.normcase(extension) in _TAKEN
        else f"musubi-tuner passes over .{extension} files without a word."
    )


@ON_VIDEOS.add("uncaptioned_video", "warning", "Write one beside it: musubi-tuner's caching stops at a video without.")
def uncaptioned(case: Case) -> str | None:
    ending = case.context.options.caption_ending
    return None if case.captions else f"It has no {ending + ' ' if ending else ''}caption."


@ON_VIDEOS.add("rotated_video", "warning", "Encode it again with ffmpeg, which turns the pixels themselves.")
def rotated(case: Case) -> str | None:
    if case.located.file.state != State.READ or not (degrees := video.Motion.of(case.located.file).rotation):
        return None
    how = "upside down" if abs(degrees) == 180 else "sideways"
    return f"It is meant to be turned by {abs(degrees)} degrees, which musubi-tuner ignores, so it trains {how}."


@ON_VIDEOS.add("shared_stem", "warning", "Rename one of them, or remove the duplicate.")
def namesake(case: Case) -> str | None:
    twins = [each.file.name for each in case.group.videos if each is not case.located]
    return f"It has the same stem as {twins[0]}, so they share a caption and caches." if twins else None


@ON_FOLDERS.append
async def unread(case: FolderCase) -> list[Problem]:
    if video.HAS_READER or not (count := case.folder.unread_videos):
        return []
    message = f"{counted(count, 'video')} in this folder could not be read, for want of PyAV."
    return [Problem(case.folder.path, "not_checked", "warning", message, video.NO_READER)]
