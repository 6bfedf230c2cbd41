"""What musubi-tuner trains on: the latents in its cache folder or, before any exist, what it will cache."""

import os
import re
from collections.abc import Sequence

from dsindex.errors import Invalid
from dsindex.model import Kind, Size
from dsindex.names import stem_of
from dsindex.wording import counted
from dsindex_client import Policy
from dsindex_client.musubi_clips import latent_name

from ..base import DryRun, Item, Training
from ..kohya.files import can_be_globbed
from . import controls, files, videos
from .files import Cached, Source

_DTYPE = re.compile(r"_(b?float|u?int|bool)[a-z0-9_]*$")
BRACKETS = "musubi finds no caches in it, because of the [ ] in its path."


def training(run: DryRun) -> Training:
    dataset, run.model = run.dataset, files.architecture_of(run)
    if not can_be_globbed(dataset.cache_dir or ""):
        run.notes.append(f"{dataset.cache_dir}: {BRACKETS} Rename the folder.")
        return Training([], policy_of(run))
    latents = files.cached(run)
    if dataset.subsets[0].repeats < 1:
        return Training([], policy_of(run))
    if files.is_of_videos(dataset):
        return _cached_videos(run, latents) if latents else _uncached_videos(run)
    found = files.sources_of(run)
    if not latents:
        return Training(list(uncached_images(run, found).values()), policy_of(run))
    items, listed = _cached(run, latents), {stem_of(source.path) for source in found}
    stems = {latent.stem for latent in latents if latent.has_text}
    _note_gaps(run, "image", len(listed - stems), len(items) - len(listed & stems))
    return Training(items, policy_of(run))


def policy_of(run: DryRun) -> Policy:
    return run.dataset.policy | {"architecture": run.model} if run.model else run.dataset.policy


def uncached_images(run: DryRun, found: Sequence[Source]) -> dict[str, Item]:
    """By the name of the latent. Images with the same stem and size share one, and train as one."""
    paired, items = controls.of_images(run, found), {}
    for path, _ in found:
        if size := run.read_header(path).pixel_size:
            item = Item(path, size, run.dataset.subsets[0].repeats, _control_group(run, paired.get(path, [])))
            items[latent_name(stem_of(path), size, run.model or "")] = item
    is_split = len({item.group for item in items.values()}) > 1
    return items if is_split else {name: item._replace(group="") for name, item in items.items()}


def _control_group(run: DryRun, paths: list[str]) -> str:
    if run.model in controls.ONE_FRAME or not paths:
        return ""
    stride = files.STRIDES.get(run.model or "", 8)
    sizes = filter(None, (run.read_header(path).pixel_size for path in paths))
    resized = filter(None, (controls.resized(run, size) for size in sizes))
    shapes = ", ".join(str(Size(width // stride * stride, height // stride * stride)) for width, height in resized)
    return f"{counted(len(paths), 'control')} {shapes}".strip()


def _uncached_videos(run: DryRun) -> Training:
    found = videos.cut_all(run)
    for path, why in found.unreadable.items():
        raise Invalid(
            f"There is no telling what the trainer makes of {path}, which is unreadable: {why}. Fix or remove it."
        )
    for cut in (cut for cut in found.cuts if cut.lacks_sections):
        raise Invalid(f"FramePack would stop at {cut.video.path}, which gives a clip shorter than one section.")
    if not run.model:
        run.notes.append(f"These are the clips of {videos.USUAL} and its like. For FramePack, give --architecture fp.")
    repeats, items = run.dataset.subsets[0].repeats, dict[str, Item]()
    for cut in found.cuts:  # Videos of one stem may share latents.
        size = Size(cut.video.width, cut.video.height)
        items |= {name: Item(cut.video.path, size, repeats, frames=frames) for name, frames in cut.latents.items()}
    policy = policy_of(run) | {"no_upscale": False} if files.is_old(run) else policy_of(run)
    return Training(list(items.values()), policy, found.use)


def _cached_videos(run: DryRun, latents: list[Cached]) -> Training:
    items = _cached(run, latents)
    try:
        found = videos.cut_all(run)
    except Invalid as error:
        run.notes.append(f"The latents in {run.dataset.cache_dir} were not compared with their videos. {error}")
        return Training(items, policy_of(run))
    expected = {name for cut in found.cuts for name in cut.latents}
    trained = {os.path.basename(item.path) for item in items}
    _note_gaps(run, "clip", len(expected - trained), len(trained - expected))
    return Training(items, policy_of(run), found.use)


def _cached(run: DryRun, latents: list[Cached]) -> list[Item]:
    found = [item_of(run, latent) for latent in latents if latent.has_text]
    if skipped := len(latents) - len(found):
        run.notes.append(f"In {run.dataset.cache_dir}, musubi skips {counted(skipped, 'latent')} with no text cache.")
    return found


def item_of(run: DryRun, cached: Cached) -> Item:
    keys = [] if files.is_of_videos(run.dataset) else run.folders.read(cached.path, Kind.CACHE).key_names
    of_controls = sorted(key for key in keys if key.startswith("latents_control_"))
    group = ", ".join(_DTYPE.sub("", key).removeprefix("latents_") for key in of_controls)
    return Item(cached.path, cached.latent.pixel_size, run.dataset.subsets[0].repeats, group, cached.frames)


def _note_gaps(run: DryRun, noun: str, missing: int, left_over: int) -> None:
    if missing or left_over:
        run.notes.append(
            f"musubi trains on what is cached in {run.dataset.cache_dir}, where "
            f"{counted(missing, f'{noun} is', f'{noun}s are')} missing and "
            f"{counted(left_over, 'latent is', 'latents are')} left over. Run its caching scripts, then plan again."
        )
