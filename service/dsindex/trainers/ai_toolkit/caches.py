"""The caches that ai-toolkit keeps in sub-folders beside its sources, named `STEM_HASH.safetensors`.

The hash covers a latent's size and a text cache's caption, but no pixels. So an edited caption gets a new cache, and an
edited image keeps its old one.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from dsindex.model import File, Kind, are_a_models, may_be_a_source
from dsindex.names import stem_of

from ..base import Cache, DryRun, Folders, Item
from .config import CACHING
from .models import MODELS

LATENTS, TEXTS, CLIP_VISION = FOLDERS = ("_latent_cache", "_t_e_cache", "_clip_vision_cache")
_NAME = re.compile(r"(.+)_[A-Za-z0-9_-]{22}\.safetensors", re.DOTALL)


def stem_in(name: str) -> str | None:
    return match[1] if (match := _NAME.fullmatch(name)) else None


def in_folder(dir: str, folders: Folders) -> Iterator[Cache]:
    beside: dict[str, list[File]] = defaultdict(list)
    for file in filter(may_be_a_source, folders.names(os.path.dirname(dir)).values()):
        beside[stem_of(file.name)].append(file)
    for name in folders.names(dir):
        if name[0] == "." or not (stem := stem_in(name)):
            continue
        file = folders.read(path := os.path.join(dir, name), Kind.CACHE)
        if are_a_models(file.key_names):
            continue
        sources = [each for each in beside[stem] if file.metadata.get("filename", each.name) == each.name]
        lost = "" if beside[stem] else f"There is no image or video with the stem {stem}."
        yield Cache(path, file, () if os.path.basename(dir) == TEXTS else sources, lost=lost)


def add_to(run: DryRun, flips: int, controls: Mapping[str, Sequence[File]]) -> set[str]:
    """`controls` are those that go into text caches, by source. Returns the sources whose caches can't be loaded."""
    settings, failing = run.dataset.settings, set[str]()
    by_stem: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in run.items:
        by_stem[os.path.dirname(item.path), stem_of(item.path)].append(item)
    is_on = {LATENTS: any(map(settings.get, CACHING)), TEXTS: settings["cache_text_embeddings"]}
    for dir, name in product(sorted({*run.listed, *(dir for dir, _ in by_stem)}), FOLDERS):
        groups: dict[str | None, list[Cache]] = defaultdict(list)
        for cache in in_folder(os.path.join(dir, name), run.folders) if name in run.folders.names(dir) else ():
            groups[stem_in(cache.file.name)].append(cache._replace(stops=name == LATENTS and _loads_all(run)))
        for stem, group in groups.items():
            items = by_stem.get((dir, stem or ""), []) if is_on.get(name) else []
            used = _used(group, items, flips if name == LATENTS else 1, settings["buckets"])
            if sum(bool(cache.file.error) for cache in used) >= len(items) * (flips if name == LATENTS else 1):
                failing.update(item.path for item in items)
            encoded = [file for item in items for file in controls.get(item.path, ())]
            for cache in group:
                is_used = cache in used if name in is_on and settings["model"] in MODELS else None
                run.caches.append(cache._replace(is_used=is_used, sources=encoded if name == TEXTS else cache.sources))
    return failing


def _loads_all(run: DryRun) -> bool:
    """At its start, where no other source can stand in."""
    return bool(run.dataset.settings.get("cache_latents"))


def _used(group: list[Cache], items: Sequence[Item], each: int, has_buckets: bool) -> list[Cache]:
    """Of one stem. A damaged cache says nothing of itself, and is taken for the run's if that lacks one."""
    valid = [cache for cache in group if not cache.file.error and any(_fits(cache, i, has_buckets) for i in items)]
    return valid + [cache for cache in group if cache.file.error and len(valid) < len(items) * each]


def _fits(cache: Cache, item: Item, has_buckets: bool) -> bool:
    """A latent's metadata has its source and its bucket. A text cache has none."""
    wanted = {"filename": os.path.basename(item.path)}
    if item.placed and has_buckets:
        wanted |= {"crop_width": str(item.placed.bucket.width), "crop_height": str(item.placed.bucket.height)}
    return all(cache.file.metadata.get(key, value) == value for key, value in wanted.items())
