"""sd-scripts' fine-tuning `metadata_file`. Without `image_size` it would mistake a cache for the image."""

import os
from collections.abc import Hashable

from dsindex.model import Size

from ..base import Exported, ListFormat, Table
from .files import CACHES


def _record(image: Exported) -> Table:
    return {"image_path": image.path, "caption": image.caption, "image_size": _size(image)}


def _cache_key(image: Exported) -> Hashable:
    return os.path.normcase(os.path.splitext(image.path)[0]), _size(image)


def _size(image: Exported) -> Size:
    """Where the trainer has misread a WebP's size and cached it so, keep that cache."""
    true, misread = image.pixel_size, CACHES.misread(image.pixel_size)
    is_misread = misread in image.cached_sizes and true not in image.cached_sizes
    return misread if is_misread and image.path.lower().endswith(".webp") else true


FORMAT = ListFormat(_record, _cache_key, suffix=".jsonl")
