"""The caches of OneTrainer: a folder for each concept, `CACHE_DIR/image/HASH`, and one in `text`.

Files in it are numbered by their place in the concept, and nothing ties them to a source's content. By default all are
deleted at each start, and then none can be wrong.
"""

import hashlib
import json
import os
import pickletools
import zipfile
from collections.abc import Collection, Sequence
from contextlib import suppress

from dsindex import limits
from dsindex.model import File, Kind, State
from dsindex.wording import counted

from ..base import Cache, DryRun, Subset
from ..pickles import look_at_all, names_in

_LAST = "aggregate.pt"


def is_kept(run: DryRun) -> bool:
    return bool(run.dataset.settings["latent_caching"] and not run.dataset.settings["clear_cache_before_training"])


def key_of(subset: Subset, block: str) -> str:
    parts = [subset.settings[key] for key in ("path", "seed", "include_subdirectories", block)]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def of_concept(
    run: DryRun, subset: Subset, block: str, samples: Sequence[str], made_from: Sequence[File]
) -> Cache | None:
    """`block` is `image` or `text`. None until a variation is complete."""
    top = os.path.join(run.dataset.settings["cache_dir"], block, key_of(subset, block))
    oldest, outdated, stops = None, "", False
    for variation in (os.path.join(top, name) for name in names_in(top)):
        if _LAST not in (names := names_in(variation)):
            continue
        numbered = [name for name in names if name.removesuffix(".pt").isdecimal()]
        last, *others = look_at_all(os.path.join(variation, name) for name in (_LAST, *numbered))
        if damaged := next((file for file in (last, *others) if file.error), None):
            return Cache(top, damaged._replace(error=f"its {damaged.name} is damaged: {damaged.error}"), is_used=True)
        if len(numbered) != len(samples):
            outdated = f"It has {counted(len(numbered), 'sample')}, and {subset.source} now has {len(samples):,}."
            stops |= len(numbered) < len(samples)
        elif gone := sorted(_paths_in(os.path.join(variation, _LAST), subset.source).difference(samples)):
            outdated = f"It was made from {gone[0]}, which is gone."
        oldest = min(oldest or last, last, key=lambda file: file.mtime_ns or 0)
    return oldest and Cache(top, oldest, made_from, outdated, is_short=stops, is_used=True)


def _paths_in(aggregate: str, dir: str) -> set[str]:
    """The samples that it names. Its pickle is only taken apart into its instructions, and none is carried out."""
    with suppress(Exception), zipfile.ZipFile(aggregate) as archive:  # A damaged file lets all sorts out.
        entry = next(each for each in archive.infolist() if each.filename.endswith("/data.pkl"))
        if entry.file_size <= limits.LIST_BYTES:
            texts = (value for _, value, _ in pickletools.genops(archive.read(entry)) if isinstance(value, str))
            return {text for text in texts if text.startswith(os.path.join(dir, ""))}
    return set()


def of_others(run: DryRun, own: Collection[str]) -> list[Cache]:
    """Those of concepts that are gone, disabled or set up otherwise."""
    tops = (os.path.join(run.dataset.settings["cache_dir"], block) for block in ("image", "text"))
    paths = (os.path.join(top, name) for top in tops for name in names_in(top) if len(name) == 64 and name not in own)
    lost = "It is for no concept of this config, or for one whose path, seed or settings have changed."
    return [Cache(path, File(path, Kind.CACHE, State.READ), lost=lost, is_apart=True) for path in paths]
