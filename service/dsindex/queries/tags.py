"""How many images have each tag."""

import math
import time
from typing import NamedTuple

import numpy as np
from pydantic import Field

from dsindex.store.word_counts import WordCounts

from .answers import Answer
from .selection import Selection


class Tags(Answer, extra="allow"):
    """Has `videos` in the place of `images`, if those were counted."""

    tags: list[dict[str, str | int]] = Field(examples=[[{"tag": "blue sky", "images": 35}]])
    distinct: int = Field(description="How many tags there are, whatever the limit.")
    images: int | None = Field(None, description="How many pass the filters.")
    captioned: int = Field(description="How many of those have any tag.")
    unread_captions: int = Field(description="Images whose caption can't be read, or lies outside the roots.")


class TagCounts(NamedTuple):
    commonest: list[tuple[str, int]]
    distinct: int
    files: int
    captioned: int
    is_whole: bool


async def count(selection: Selection, limit: int, *, videos: bool = False, timeout_s: float = math.inf) -> TagCounts:
    """When its time is up, it gives what it has counted so far."""
    counts, files, captioned, deadline = WordCounts(), 0, 0, time.monotonic() + timeout_s
    is_whole = True
    async for *_, page, kept in (selection.videos if videos else selection.judged)(with_tags=True):
        files += int(kept.sum())
        captioned += int(np.count_nonzero(page.tags.lengths[kept]))
        await counts.add(page.tags.keys, page.tags.counts(kept), page.tags.words)
        if time.monotonic() > deadline:
            is_whole = False
            break
    return TagCounts(*await counts.commonest(limit), files, captioned, is_whole)


async def answer(selection: Selection, limit: int, videos: bool) -> Tags:
    caveats, nouns = selection.scope.caveats, "videos" if videos else "images"
    found = await count(selection, limit, videos=videos)
    figures = {nouns: found.files, "unread_captions": selection.unread_captions, **selection.remarks, **caveats}
    tags: list[dict[str, str | int]] = [{"tag": tag, nouns: files} for tag, files in found.commonest]
    return Tags.model_construct(tags=tags, distinct=found.distinct, captioned=found.captioned, **figures)
