"""What musubi-tuner trains on: the latents in its cache folder or, before any exist, what it will cache."""

import os
import re
from collections.abc import Sequence

from dsindex.errors import Invalid
from dsindex.model import Size
from dsindex.wording import counted
from dsindex_client import NotFound, Policy
from dsindex_client.musubi_clips import latent_name

from ..datasets import Dataset, Item, Launch, Sources, Training, stem
from . import controls, files, videos
from .files import Cached, Source

_DTYPE = re.compile(r"_(b?float|u?int|bool)[a-z0-9_]*$")
BRACKETS = "musubi finds no caches in it, because of the [ ] in its path."


def training(dataset: Dataset, sources: Sources, launch: Launch) -> Training:
    architecture = files.architecture_of(dataset, sources, launch.model)
    policy, repeats = policy_for(dataset, architecture), dataset.subsets[0].repeats
    if not sources.can_be_globbed(dataset.cache_dir or ""):
        sources.notes.append(f"{dataset.cache_dir}: {BRACKETS} Rename the folder.")
        return Training([], policy)
    latents = files.cached(dataset, sources, architecture)
    if repeats < 1:
        return Training([], policy)
    if dataset.is_video:
        return (_cached_videos if latents else _uncached_videos)(dataset, sources, policy, latents)
    found = files.sources_of(dataset, sources)
    if not latents:
        return Training(list(uncached_images(dataset, found, sources, architecture).values()), policy)
    items, listed = _cached(dataset, latents, sources), {stem(source.path) for source in found}
    stems = {latent.stem for latent in latents if latent.has_text}
    _note_gaps(dataset, sources, "image", len(listed - stems), len(items) - len(listed & stems))
    return Training(items, policy)


def policy_for(dataset: Dataset, architecture: str | None) -> Policy:
    return dataset.policy | {"architecture": architecture} if architecture else dataset.policy


def uncached_images(
    dataset: Dataset, found: Sequence[Source], sources: Sources, architecture: str | None
) -> dict[str, Item]:
    """By the name of the latent. Images with the same stem and size share one, and train as one."""
    paired, items = controls.of_images(dataset, found, sources, architecture), {}
    for path, _ in found:
        if header := sources.header(path):
            group = _control_group(dataset, paired.get(path, []), sources, architecture)
            name = latent_name(stem(path), header.pixel_size, architecture or "")
            items[name] = Item(path, header.pixel_size, dataset.subsets[0].repeats, group)
    is_split = len({item.group for item in items.values()}) > 1
    return items if is_split else {name: item._replace(group="") for name, item in items.items()}


def _control_group(dataset: Dataset, paths: list[str], sources: Sources, architecture: str | None) -> str:
    if architecture in controls.ONE_FRAME or not paths:
        return ""
    stride = files.STRIDES.get(architecture or "", 8)
    headers = filter(None, map(sources.header, paths))
    sizes = filter(None, (controls.resized(dataset, header.pixel_size, architecture) for header in headers))
    shapes = ", ".join(str(Size(width // stride * stride, height // stride * stride)) for width, height in sizes)
    return f"{counted(len(paths), 'control')} {shapes}".strip()


def _uncached_videos(dataset: Dataset, sources: Sources, policy: Policy, _: list[Cached]) -> Training:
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


def _cached_videos(dataset: Dataset, sources: Sources, policy: Policy, latents: list[Cached]) -> Training:
    items = _cached(dataset, latents, sources)
    try:
        found = videos.cut_all(dataset, sources, policy.get("architecture"))
    except (Invalid, NotFound) as error:
        sources.notes.append(f"The latents in {dataset.cache_dir} were not compared with their videos. {error}")
        return Training(items, policy)
    expected = {name for cut in found.cuts for name in cut.latents}
    trained = {os.path.basename(item.path) for item in items}
    _note_gaps(dataset, sources, "clip", len(expected - trained), len(trained - expected))
    return Training(items, policy, found.use)


def _cached(dataset: Dataset, latents: list[Cached], sources: Sources) -> list[Item]:
    found = [item_of(latent, dataset, sources) for latent in latents if latent.has_text]
    if skipped := len(latents) - len(found):
        sources.notes.append(f"In {dataset.cache_dir}, musubi skips {counted(skipped, 'latent')} with no text cache.")
    return found


def item_of(cached: Cached, dataset: Dataset, sources: Sources) -> Item:
    contents = "" if dataset.is_video else sources.cache(cached.path)
    keys = sorted(
        key for key in ([] if isinstance(contents, str) else contents.keys) if key.startswith("latents_control_")
    )
    group = ", ".join(_DTYPE.sub("", key).removeprefix("latents_") for key in keys)
    return Item(cached.path, cached.latent.pixel_size, dataset.subsets[0].repeats, group, cached.frames)


def _note_gaps(dataset: Dataset, sources: Sources, noun: str, missing: int, left_over: int) -> None:
    if missing or left_over:
        sources.notes.append(
            f"musubi trains on what is cached in {dataset.cache_dir}, where "
            f"{counted(missing, f'{noun} is', f'{noun}s are')} missing and "
            f"{counted(left_over, 'latent is', 'latents are')} left over. Run its caching scripts, then plan again."
        )
