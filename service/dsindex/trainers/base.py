"""What can be known of a trainer. Only its buckets have to be."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dsindex.buckets import BucketPolicy, Params, parse_size
from dsindex.errors import Invalid
from dsindex.model import Problem, Size

from .datasets import DatasetFile


@dataclass(frozen=True)
class CacheLayout:
    extension: str
    models: tuple[str, ...]  # the suffixes in its caches' names
    strides: Mapping[str, int]  # pixels to a latent cell, for the models whose keys tell a latent's bucket
    latent_key: str  # a glob, with {cells} for the latent's HxW
    text_endings: Mapping[str, str] = field(default_factory=dict)  # where not `_MODEL_te`
    legacy_models: tuple[str, ...] = ()  # those that prefer a latent named by its stem alone
    latent_marks: frozenset[str] = frozenset()  # keys that give a latent away, whatever its name
    # It trains on what a cache folder holds, wherever that is: a latent needs a text cache, and no image.
    is_the_dataset: bool = False
    webp_error_px: int = 0  # how much too short it reads the sides of an extended WebP, and names its cache

    def text_ending(self, model: str) -> str:
        return self.text_endings.get(model, f"_{model}_te") + self.extension

    def misread(self, webp_size: Size) -> Size:
        return Size(webp_size.width - self.webp_error_px, webp_size.height - self.webp_error_px)


class Trainer(NamedTuple):
    title: str
    policy: BucketPolicy
    drops_short_batches: bool = False
    tolerates: tuple[str, ...] = ()  # kinds of problem that are errors, but don't stop this trainer
    alone_minds: tuple[str, ...] = ()  # kinds of problem that are none for any other trainer
    # From a folder, and those in it that hold images, to the ones that its own layout leaves out.
    passes_over: Callable[[str, Collection[str]], Iterable[Problem]] | None = None
    image_extensions: tuple[str, ...] = ()  # each taken in lower or in upper case
    caches: CacheLayout | None = None
    dataset_file: DatasetFile | None = None


def one_resolution(params: Params) -> Size:
    """For a trainer in whose settings `512,768` is two resolutions, and not one size."""
    if "," in params.resolution:
        raise Invalid(f"resolution: {params.resolution!r} is a list. Ask for one resolution at a time.")
    return parse_size(params.resolution, "resolution")
