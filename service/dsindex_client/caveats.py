"""What an answer says of itself, in words: the commands print these, and the client warns of them."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from .errors import DsindexWarning

_NAMED = "`dsindex check` names them."
# For each count: the words for one, those for several, and the rest of the sentence.
_COUNTS = {
    "unreadable_folders": ("folder", "folders", f"can't be read in full, and may be out of date. {_NAMED}"),
    "unreadable_images": ("image is", "images are", f"left out as empty, damaged or unreadable. {_NAMED}"),
    "unreadable_videos": ("video is", "videos are", f"left out as empty, damaged or unreadable. {_NAMED}"),
    "skipped_videos": ("video is", "videos are", "left out. Install dsindex with its `video` extra, and restart it."),
    "unread_captions": (
        "caption can't be read, or lies",
        "captions can't be read, or lie",
        "outside the roots. Their images pass no filter of tags or text.",
    ),
    "passed_over": ("image is", "images are", "left out, which the policy's trainer passes over or takes for masks."),
    "other_problems": ("such problem is", "such problems are", f"of no image or video. {_NAMED}"),
    "bad_captions": ("caption", "captions", f"can't be read, and their files are left out. {_NAMED}"),
    "uncaptioned": ("file has", "files have", "no caption, and so an empty text."),
    "unverified": ("size comes", "sizes come", "from cache names. --sync exact reads their headers first."),
}
FIELDS = ("offline", *_COUNTS)


def in_words(answer: Mapping[str, Any]) -> Iterator[str]:
    if answer.get("offline"):
        yield "The drive is offline, so this is what was last known."
    for field, (one, several, rest) in _COUNTS.items():
        if count := answer.get(field):
            yield f"{count:,} {one if count == 1 else several} {rest}"


def warn(answer: Mapping[str, Any], *fields: str) -> None:
    """For a caller who gets rows, and so doesn't see these fields."""
    for sentence in in_words(
        {field: answer.get(field) for field in ("offline", "unread_captions", "passed_over", *fields)}
    ):
        warnings.warn(f"dsindex: {sentence}", DsindexWarning, stacklevel=3)
