"""A folder's videos by size, with their lengths."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import TypedDict

from dsindex.model import Size
from dsindex_client import Video


class VideoSize(TypedDict):
    width: int
    height: int
    videos: int
    min_frames: int
    median_frames: int
    max_frames: int
    seconds: float
    fps: list[float]


def by_size(videos: Iterable[Video]) -> list[VideoSize]:
    groups: dict[Size, list[Video]] = defaultdict(list)
    for video in videos:
        groups[Size(video.width, video.height)].append(video)
    return [_summed_up(size, groups[size]) for size in sorted(groups)]


def _summed_up(size: Size, videos: list[Video]) -> VideoSize:
    lengths = [video.frames for video in videos]
    return VideoSize(
        width=size.width, height=size.height, videos=len(videos),
        min_frames=min(lengths), median_frames=statistics.median_low(lengths), max_frames=max(lengths),
        seconds=sum(video.frames / video.fps for video in videos if video.fps),
        fps=sorted({video.fps for video in videos if video.fps}),
    )  # fmt: skip
