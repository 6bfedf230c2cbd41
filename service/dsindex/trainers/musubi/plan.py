"""What musubi-tuner trains on: the latents in its cache folder or, before any exist, what it will cache."""

import os
import re

from dsindex.formats.caches.names import Latent, as_clip
from dsindex.model import Invalid, Size, counted
from dsindex_client import NotFound, Policy

from ..base import Dataset, Item, Sources, Training
from . import files, videos

_DTYPE = re.compile(r"_(b?float|u?int|bool)[a-z0-9_]*$")


def training(dataset: Dataset, sources: Sources, architecture: str | None) -> Training:
    architecture, latents = files.latents(dataset, sources, architecture)
    policy, repeats = dataset.policy.copy(), dataset.subsets[0].repeats
    if architecture:
        policy["architecture"] = architecture
    if repeats < 1:
        return Training([], policy)
    if dataset.is_video:
        return (_cached_videos if latents else _uncached_videos)(dataset, sources, policy, latents)
    if latents:
        items = _cached(dataset, latents, sources)
        listed = set(map(files.stem, files.source_paths(dataset, sources)))
        stems = {latent.stem for latent in latents if _has_text(dataset, latent.stem, latent.model, sources)}
        _note_gaps(dataset, sources, "image", len(listed - stems), len(items) - len(listed & stems))
        return Training(items, policy)
    if dataset.has_controls:
        sources.notes.append("Control images may split these buckets. Plan again after caching.")
    # Images with the same stem and size share a latent, and train as one.
    paths = {(files.stem(path), sources.header(path).pixel_size): path for path in files.source_paths(dataset, sources)}
    return Training([Item(path, size, repeats) for (_, size), path in paths.items()], policy)


def _uncached_videos(dataset: Dataset, sources: Sources, policy: Policy, _: list[Latent]) -> Training:
    found = videos.cut_all(dataset, sources, policy.get("architecture"))
    for path, why in found.unreadable.items():
        raise Invalid(f"There is no telling what the trainer makes of {path}, which is {why}. Fix or remove it.")
    for cut in (cut for cut in found.cuts if cut.lacks_sections):
        raise Invalid(f"FramePack would stop at {cut.video.path}, which gives a clip shorter than one section.")
    if "architecture" not in policy:
        sources.notes.append(
            f"These are the clips of {videos.USUAL} and its like. For FramePack, give --architecture fp."
        )
    repeats, items = dataset.subsets[0].repeats, dict[str, Item]()
    for cut in found.cuts:  # Videos of one stem may share latents.
        size = Size(cut.video.width, cut.video.height)
        items |= {name: Item(cut.video.path, size, repeats, frames=frames) for name, frames in cut.latents.items()}
    return Training(list(items.values()), policy | {"no_upscale": False}, found.use)


def _cached_videos(dataset: Dataset, sources: Sources, policy: Policy, latents: list[Latent]) -> Training:
    items = _cached(dataset, latents, sources)
    try:
        found = videos.cut_all(dataset, sources, policy.get("architecture"))
    except (Invalid, NotFound) as error:
        sources.notes.append(f"The latents in {dataset.cache_dir} were not compared with their videos. {error}")
        return Training(items, policy)
    expected, trained = (
        {name for cut in found.cuts for name in cut.latents},
        {os.path.basename(item.path) for item in items},
    )
    _note_gaps(dataset, sources, "clip", len(expected - trained), len(trained - expected))
    return Training(items, policy, found.use)


def _cached(dataset: Dataset, latents: list[Latent], sources: Sources) -> list[Item]:
    cache_dir, found = dataset.cache_dir or "", []
    entries = sources.folder(cache_dir, "cache")
    for latent in latents:
        path, stem, group, frames = os.path.join(cache_dir, latent.name), latent.stem, "", 0
        if dataset.is_video:
            if not (clip := as_clip(stem)):
                raise Invalid(f"The trainer would stop at {path}, which is not named like a clip. Move it.")
            stem, frames = clip
        else:
            controls = sorted(k for k in entries[latent.name].keys or () if k.startswith("latents_control_"))
            group = ", ".join(_DTYPE.sub("", key).removeprefix("latents_") for key in controls)
        if _has_text(dataset, stem, latent.model, sources):
            found.append(Item(path, latent.pixel_size, dataset.subsets[0].repeats, group, frames))
    if len(found) < len(latents):
        sources.notes.append(
            f"In {cache_dir}, musubi skips {counted(len(latents) - len(found), 'latent')} with no text cache."
        )
    return found


def _has_text(dataset: Dataset, stem: str, architecture: str, sources: Sources) -> bool:
    return stem + files.CACHES.text_ending(architecture) in sources.folder(dataset.cache_dir or "", "cache")


def _note_gaps(dataset: Dataset, sources: Sources, noun: str, missing: int, left_over: int) -> None:
    if missing or left_over:
        sources.notes.append(
            f"musubi trains on what is cached in {dataset.cache_dir}, where "
            f"{counted(missing, f'{noun} is', f'{noun}s are')} missing and "
            f"{counted(left_over, 'latent is', 'latents are')} left over. Run its caching scripts, then plan again."
        )
