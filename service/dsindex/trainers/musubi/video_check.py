"""What is wrong with a dataset of videos, given how its dataset file has them cut."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dsindex.model import Problem, Severity, Size
from dsindex.wording import counted
from dsindex_client import NotFound
from dsindex_client.musubi_clips import TARGET_FPS

from ..datasets import BAD_LIST, Dataset, Item, Sources, Verdict
from ..datasets.schema import BAD_SETTING
from . import controls, videos
from .files import Source
from .videos import Cut

_RATE_TOLERANCE = 0.02  # 29.97 is as good as 30
_NEWER = ("mmh3",)  # architectures that came after the version whose way of cutting is known


def check(
    dataset: Dataset, found: Sequence[Source], sources: Sources, architecture: str | None, verdict: Verdict
) -> dict[str, Item] | None:
    """Returns what caching would make, by the latent's name, or None if there is no telling."""
    where = dataset.subsets[0].source
    if architecture not in (None, *TARGET_FPS, *_NEWER):
        verdict.fail(where, BAD_SETTING, f"{architecture} can't train on videos.", "Take the dataset out.")
        return None
    try:
        _open_all(dataset, found, sources, verdict)
        why = videos.why_unknown(dataset, architecture)
    except NotFound as error:
        why = str(error)
    if why:
        verdict.warn(where, "not_checked", "Its clips and their caches were not checked.", why)
        return None
    cuts = videos.cut_all(dataset, sources, architecture).cuts
    for cut in cuts:
        verdict.problems += _of_video(dataset, cut)
    if not dataset.policy["enable_bucket"]:
        verdict.problems += _mixed_shapes(dataset, where, cuts)
    repeats = dataset.subsets[0].repeats
    return {
        name: Item(cut.video.path, cut.bucket, repeats, frames=n) for cut in cuts for name, n in cut.latents.items()
    }


def _open_all(dataset: Dataset, found: Sequence[Source], sources: Sources, verdict: Verdict) -> None:
    subset, records = dataset.subsets[0], [source.record for source in found if source.record]
    if any("control_path" in record.fields for record in records):
        for record in (record for record in records if "control_path" not in record.fields):
            message = f"{record.where} has no `control_path`, and others have."
            verdict.fail(subset.source, BAD_LIST, message, "Add it.")
    for source in found:
        control = controls.of_video(dataset, source, sources)
        if subset.control_dir is not None and not control:
            message = f"There is no video or folder of frames with its stem in {subset.control_dir}."
            verdict.fail(source.path, controls.MISSING, message, "Add one, or move the video away.")
        for path in filter(None, (source.path, control)):
            verdict.taken.add(path)
            verdict.opened.add(path)
            if isinstance(why := videos.at(path, sources), str):
                verdict.fail(path, "unreadable_video", f"It is {why}.", "Replace it with a good copy, or take it out.")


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
        stops = dataset.batch_size > 1 and dataset.subsets[0].repeats > 0
        severity: Severity = "error" if stops else "warning"
        effect = "A batch with both stops the run." if stops else "With a larger batch_size, that would stop the run."
        message = f"Buckets are off, yet {name} is cached at {size} and {other_name} at {other_size}. {effect}"
        yield Problem(where, "mixed_shapes", severity, message, "Set enable_bucket = true.")
