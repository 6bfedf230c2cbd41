"""Which sources of a musubi-tuner dataset are cached already.

Sources of one stem share their caches, and are judged together. A stem is finished only if its caches on the drive are
exactly those that the index predicts. Whatever the trainer might stop at, or the index doesn't know, is unfinished.
"""

import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from ...client import Client
from ...errors import NotFound
from ...musubi_clips import MODES, TARGET_FPS, Extraction, latent_name
from ...records import Entry, Video
from ..layer import Layer
from ..listing.once import Listings

Finished = dict[str, set[str]]  # stem -> the paths of its caches
# For each class of data source: the name of its list, and that of its folder.
_DATASOURCES = {
    "ImageDirectoryDatasource": ("image_paths", "image_directory"),
    "VideoDirectoryDatasource": ("video_paths", "video_directory"),
    "ImageJsonlDatasource": ("data", ""),
    "VideoJsonlDatasource": ("data", ""),
}
_BUCKETS, _MEDIA = "musubi_tuner.dataset.bucket", "musubi_tuner.dataset.media_utils"
_T = TypeVar("_T")


class Sources:
    """Raises LookupError or AttributeError for a dataset that we don't know. The index is asked with `exact`."""

    def __init__(self, layer: Layer, dataset: Any) -> None:
        self._dataset, self._daemon, self.datasource = dataset, layer.daemon, dataset.datasource
        if (cls := type(self.datasource).__name__) not in _DATASOURCES:
            raise LookupError(f"it has a {cls}")
        self.list_name, dir_name = _DATASOURCES[cls]
        self.dir: str | None = getattr(self.datasource, dir_name) if dir_name else None
        self.cache_dir: str = dataset.cache_directory
        self.are_videos = cls.startswith("Video")
        self._items = getattr(self.datasource, self.list_name)
        self.paths = [item if self.dir else self._path_in(item) for item in self._items]
        self._listings: Listings = vars(dataset).get("_dsindex_listings") or Listings()  # as it found its sources
        self._entries, self._videos = cache(self._fetch_entries), cache(self._fetch_videos)

    def with_latents(self, on_drive: Iterable[str]) -> Finished:
        cached, predicted, unsure = self.by_stem(on_drive), defaultdict[str, set[str]](set), set()
        predict = self._clip_predictor() if self.are_videos else self._image_latents
        for item, path in zip(self._items, self.paths, strict=True):
            if (stem := _stem(path)) in cached:
                names = predict(path) if self._has_caption(item) else []
                predicted[stem].update(names)
                if not names:
                    unsure.add(stem)
        is_equal = {stem: names == set(map(os.path.basename, cached[stem])) for stem, names in predicted.items()}
        return {stem: cached[stem] for stem in predicted if is_equal[stem] and stem not in unsure}

    def with_texts(self, on_drive: Collection[str], *, opens: bool) -> Finished:
        """`opens` says that the text encoder is shown the pictures too."""
        if opens and self.are_videos:
            raise LookupError("it shows videos to the text encoder")
        finished, unsure = {}, set()
        for item, path in zip(self._items, self.paths, strict=True):
            name = f"{_stem(path)}_{self._dataset.architecture}_te.safetensors"
            cache_path = os.path.normpath(os.path.join(self.cache_dir, name))
            if cache_path in on_drive and self._has_caption(item) and (not opens or self._image_size(path)):
                finished[_stem(path)] = {cache_path}
            else:
                unsure.add(_stem(path))
        return {stem: paths for stem, paths in finished.items() if stem not in unsure}

    def by_stem(self, latents: Iterable[str]) -> Finished:
        grouped: Finished = defaultdict(set)
        for path in latents:
            grouped[os.path.basename(path).rsplit("_", 3 if self.are_videos else 2)[0]].add(path)
        return grouped

    def without(self, stems: Collection[str]) -> list[Any]:
        return [item for item, path in zip(self._items, self.paths, strict=True) if _stem(path) not in stems]

    def _path_in(self, record: dict[str, Any]) -> str:
        path = record.get("video_path") if self.are_videos else record.get("image_path", record.get("image_path_0"))
        return path if isinstance(path, str) else ""

    def _has_caption(self, item: Any) -> bool:
        if not self.dir:
            return "caption" in item
        if not (ending := self.datasource.caption_extension):
            return False
        name = _stem(item) + ending
        entry = self._entries(self.dir, "caption").get(name)
        if entry and entry.caption is not None and name in self._listings.names(self.dir):
            with suppress(UnicodeDecodeError):
                entry.caption.decode()
                return True
        return False

    def _image_size(self, path: str) -> tuple[int, int] | None:
        entry = self._entries(os.path.dirname(path), "image").get(os.path.basename(path))
        return entry.size if entry else None

    def _image_latents(self, path: str) -> list[str]:
        size = self._image_size(path)
        return [latent_name(_stem(path), size, self._dataset.architecture)] if size else []

    def _clip_predictor(self) -> Callable[[str], list[str]]:
        dataset, architecture = self._dataset, self._dataset.architecture
        extraction = Extraction(*(getattr(dataset, key) for key in Extraction._fields))
        if TARGET_FPS.get(architecture) != dataset.target_fps or extraction.mode not in MODES:
            raise LookupError(f"it cuts videos for {architecture} by {extraction.mode}")
        # From 0.3.5 on, caching goes by these two settings. The trainer has no version to ask for.
        is_new = "enable_bucket" in inspect.unwrap(type(dataset).retrieve_latent_cache_batches).__code__.co_names
        settings = (dataset.enable_bucket, dataset.bucket_no_upscale) if is_new else ()
        selector = sys.modules[_BUCKETS].BucketSelector(dataset.resolution, *settings, architecture=architecture)
        bucket_of = selector.get_bucket_resolution

        def predict(path: str) -> list[str]:
            if not (video := self._video(path)):
                return []
            bucket = bucket_of((video.width, video.height))
            clips = extraction.clips(video.frames, architecture)
            names = [extraction.latent_names(_stem(path), clip, bucket, architecture) for clip in clips]
            return [name for sections in names for name in sections] if all(names) else []

        return predict

    def _video(self, path: str) -> Video | None:
        if video := self._videos(os.path.dirname(path)).get(os.path.basename(path)):
            return video
        frames = sys.modules[_MEDIA].glob_images(path)  # It may be a folder of them.
        sizes = list(map(self._image_size, frames))
        return Video(path, *sizes[0], len(frames), None, 0) if sizes and sizes[0] and all(sizes) else None

    def _fetch_entries(self, dir: str, kind: str) -> dict[str, Entry]:
        entries = self._ask(dir, lambda client: list(client.entries(dir or ".", sync="exact", kinds=(kind,))))
        return {entry.name: entry for entry in entries}

    def _fetch_videos(self, dir: str) -> dict[str, Video]:
        videos = self._ask(dir, lambda client: list(client.videos(dir or ".", recursive=False, sync="exact")))
        return {os.path.basename(video.path): video for video in videos}

    def _ask(self, dir: str, question: Callable[[Client], list[_T]]) -> list[_T]:
        try:
            return self._daemon.ask(dir, question)
        except NotFound:
            if os.path.isdir(dir or "."):
                raise
            return []  # The trainer has its own words for that.


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
