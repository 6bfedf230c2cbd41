"""sd-scripts' fine-tuning `metadata_file`. Without `image_size` it would mistake a cache for the image."""

import os
from collections.abc import Iterable
from itertools import groupby
from typing import BinaryIO

from dsindex.model import Size
from dsindex.trainers.sd_scripts.files import CACHES

from ..atomic import STDOUT
from .request import Request, Row, json_line, with_caches_apart, write_list


def export(request: Request) -> str:
    summary = write_list(_write, request)
    if request.out.suffix != ".jsonl" and request.out != STDOUT:
        request.warn("sd-scripts reads this file only under a name that ends in .jsonl.")
    return summary


def _write(rows: Iterable[Row], file: BinaryIO) -> None:
    for _, neighbours in groupby(rows, lambda row: os.path.dirname(row.path)):
        for row in with_caches_apart(neighbours, lambda row: (row.stem, _size(row)), "sd-scripts", "Rename one."):
            file.write(json_line({"image_path": row.path, "caption": row.caption or "", "image_size": _size(row)}))


def _size(row: Row) -> Size:
    """Where the trainer has misread a WebP's size and cached it so, keep that cache."""
    true = Size(row.width, row.height)
    cached = {latent.pixel_size for latent in row.latents if latent.name.endswith(CACHES.extension)}
    is_misread = CACHES.misread(true) in cached and true not in cached and row.name.lower().endswith(".webp")
    return CACHES.misread(true) if is_misread else true
