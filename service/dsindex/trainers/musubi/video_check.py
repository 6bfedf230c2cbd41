"""What is wrong with a dataset of videos, given how its dataset file has them cut."""

import os
from collections import defaultdict
from collections.abc import Iterator

from dsindex.formats.caches.names import as_clip
from dsindex.model import Problem, Severity, Size, counted

from ..base import Dataset, Sources
from . import files, videos
from .videos import Cut, Cuts

_RATE_TOLERANCE = 0.02  # 29.97 is as good as 30
_CACHE_AGAIN = "Run the caching scripts, which remove it."


def problems(dataset: Dataset, sources: Sources, model: str | None) -> Iterator[Problem]:
    if not dataset.extraction:
        return
    architecture, latents = files.latents(dataset, sources, model)
    where = dataset.subsets[0].list_file or dataset.subsets[0].image_dir or ""
    if why := videos.why_unknown(dataset, architecture):
        yield Problem(where, "not_checked", "warning", "Its clips and their caches were not checked.", why)
        return
    found = videos.cut_all(dataset, sources, architecture)
    for path, why in found.unreadable.items():
        if not why.startswith("unreadable"):  # The daemon names those.
            yield Problem(path, "unreadable_video", "error", f"It is listed, but is {why}.", "Take it off the list.")
    for cut in found.cuts:
        yield from _of_video(dataset, cut)
    if not dataset.policy["enable_bucket"]:
        yield from _mixed_shapes(dataset, where, found.cuts)
    if architecture and (model or latents):
        yield from _of_caches(dataset, sources, architecture, found)


def _of_video(dataset: Dataset, cut: Cut) -> Iterator[Problem]:
    extraction, video = dataset.extraction, cut.video
    assert extraction
    if not cut.clips:
        left = f", of which {cut.kept:,} are left at the model's rate" if cut.kept != video.frames else ""
        length = f"It has {counted(video.frames, 'frame')}{left}."
        message = f"{length} That makes no clip of {extraction.lengths[0]}, so it never trains."
        yield Problem(video.path, "too_short_video", "warning", message, "Add a shorter length to target_frames.")
    if cut.lacks_sections:
        message = f"FramePack stops at a clip of under {4 * extraction.fp_latent_window_size + 1} frames."
        yield Problem(video.path, "too_short_video", "error", message, "Use longer target_frames, or move it away.")
    if extraction.source_fps and video.fps and abs(video.fps / extraction.source_fps - 1) > _RATE_TOLERANCE:
        speed = "fast" if video.fps < extraction.source_fps else "slow"
        message = f"It has {video.fps:.4g} fps, but source_fps is {extraction.source_fps:g}. It trains too {speed}."
        yield Problem(video.path, "rate_mismatch", "warning", message, "Convert it, or give it a dataset of its own.")


def _mixed_shapes(dataset: Dataset, where: str, cuts: list[Cut]) -> Iterator[Problem]:
    """Caching uses buckets even so, but training then puts all clips of one length together."""
    shapes: dict[int, dict[Size, str]] = defaultdict(dict)
    for cut in cuts:
        for clip in cut.clips:
            shapes[clip.frames].setdefault(cut.bucket, os.path.basename(cut.video.path))
    if mixed := next((each for each in shapes.values() if len(each) > 1), None):
        (size, name), (other_size, other_name), *_ = mixed.items()
        severity: Severity = "error" if dataset.batch_size > 1 else "warning"
        effect = (
            "A batch with both stops the run."
            if dataset.batch_size > 1
            else "With a larger batch_size, that would stop the run."
        )
        message = f"Buckets are off, yet {name} is cached at {size} and {other_name} at {other_size}. {effect}"
        yield Problem(where, "mixed_shapes", severity, message, "Set enable_bucket = true.")


def _of_caches(dataset: Dataset, sources: Sources, architecture: str, found: Cuts) -> Iterator[Problem]:
    cache_dir, text_ending = dataset.cache_dir or "", files.CACHES.text_ending(architecture)
    names = sources.folder(cache_dir, "cache")
    for cut in found.cuts:
        absent = sum(name not in names for name in cut.latents)
        share = f"{absent:,} of " if absent < len(cut.latents) else ""
        lacks = [f"{share}its {counted(len(cut.latents), 'latent')}"] if absent else []
        lacks += ["its text cache"] if cut.latents and files.stem(cut.video.path) + text_ending not in names else []
        if lacks:
            message = f"It lacks {' and '.join(lacks)} for {architecture}."
            yield Problem(cut.video.path, "missing_cache", "warning", message, "Run the trainer's caching step on it.")
    stems, unjudged = {files.stem(cut.video.path) for cut in found.cuts}, set(map(files.stem, found.unreadable))
    expected = {name for cut in found.cuts for name in cut.latents}
    owners = {name: name.removesuffix(text_ending) for name in names if name.endswith(text_ending)}
    latents = files.latents(dataset, sources, architecture)[1]
    owners |= {latent.name: clip.stem for latent in latents if (clip := as_clip(latent.stem))}
    for name, stem in owners.items():
        path, is_latent = os.path.join(cache_dir, name), not name.endswith(text_ending)
        trains = " musubi-tuner trains on it all the same." * is_latent
        if stem not in stems and stem not in unjudged:
            yield Problem(
                path, "orphan_cache", "warning", f"There is no video with the stem {stem}.{trains}", _CACHE_AGAIN
            )
        elif is_latent and stem not in unjudged and name not in expected:
            yield Problem(path, "stale_cache", "warning", f"Its video now gives no such clip.{trains}", _CACHE_AGAIN)
