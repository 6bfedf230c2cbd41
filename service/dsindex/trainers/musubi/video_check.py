"""What is wrong with a dataset of videos, given how its dataset file has them cut."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from dsindex.catalogue import (
    BAD_LIST_FILE,
    BAD_SETTING,
    MISSING_CONTROL,
    MIXED_SHAPES,
    NO_BUCKET,
    NOT_CHECKED,
    TOO_SHORT_VIDEO,
    UNREADABLE_VIDEO,
    ProblemKind,
)
from dsindex.errors import Invalid
from dsindex.model import Kind, Size
from dsindex.wording import counted
from dsindex_client.musubi_clips import TARGET_FPS

from ..base import DryRun, Item
from . import controls, videos
from .dataset_file import extraction_in
from .files import Source
from .videos import Cut

_RATE_MISMATCH = ProblemKind("rate_mismatch", "warning", "Convert it, or give it a dataset of its own.")
_RATE_TOLERANCE = 0.02  # 29.97 is as good as 30
_NEWER = ("mmh3",)  # architectures that came after the version whose way of cutting is known


def open_all(run: DryRun, found: Sequence[Source]) -> dict[str, Item] | None:
    """Returns what caching would make, by the latent's name, or None if there is no telling."""
    subset = run.dataset.subsets[0]
    if run.model not in (None, *TARGET_FPS, *_NEWER) and not run.dataset.is_plain:
        run.report(BAD_SETTING, subset.source, f"{run.model} can't train on videos.", "Take the dataset out.")
        return None
    _open_with_controls(run, found)
    if run.dataset.is_plain:
        return None
    try:
        cuts = videos.cut_all(run).cuts
    except Invalid as error:
        run.report(NOT_CHECKED, subset.source, "Its clips and their caches were not checked.", str(error))
        return None
    for cut in cuts:
        _check_cut(run, cut)
    if not run.dataset.policy["enable_bucket"]:
        _check_shapes(run, cuts)
    cached = run.folders.names(run.dataset.cache_dir or "")
    # A latent that the other version would use is good too, but none is missing for that.
    others = (cut.of_other_version for cut in cuts if cut.of_other_version)
    spare = [cut._replace(latents={name: n for name, n in cut.latents.items() if name in cached}) for cut in others]
    return {
        name: Item(cut.video.path, cut.bucket, subset.repeats, frames=frames)
        for cut in cuts + spare
        for name, frames in cut.latents.items()
    }


def _open_with_controls(run: DryRun, found: Sequence[Source]) -> None:
    subset, records = run.dataset.subsets[0], [source.record for source in found if source.record]
    if any("control_path" in record.fields for record in records):
        for record in (record for record in records if "control_path" not in record.fields):
            run.report(
                BAD_LIST_FILE, subset.source, f"{record.where} has no `control_path`, and others have.", "Add it."
            )
    for source in found:
        control = controls.of_video(run, source)
        if subset.control_dir is not None and not control:
            message = f"There is no video or folder of frames with its stem in {subset.control_dir}."
            run.report(MISSING_CONTROL, source.path, message)
        run.pair(source.path, control)
        run.uses[source.path].made_with = [run.open(control, Kind.VIDEO)] if control else []
        for path in filter(None, (source.path, control)):
            run.open(path, Kind.VIDEO)
            if run.folders.is_folder(path) and videos.at(run, path) == videos.NO_FRAME:
                run.report(UNREADABLE_VIDEO, path, f"The video can't be used: {videos.NO_FRAME}.")


def _check_cut(run: DryRun, cut: Cut) -> None:
    extraction, video = extraction_in(run.dataset.settings), cut.video
    if not cut.bucket.area:
        message = f"At {video.width}x{video.height}, it gets no bucket under bucket_no_upscale."
        run.report(NO_BUCKET, video.path, message)
    if not cut.clips:
        left = f", of which {cut.kept:,} are left at the model's rate" if cut.kept != video.frames else ""
        length = f"It has {counted(video.frames, 'frame')}{left}."
        run.report(
            TOO_SHORT_VIDEO, video.path, f"{length} That makes no clip of {extraction.lengths[0]}, so it never trains."
        )
    if cut.lacks_sections:
        message = f"FramePack stops at a clip of under {4 * extraction.fp_latent_window_size + 1} frames."
        run.report(TOO_SHORT_VIDEO, video.path, message, "Use longer target_frames, or move it away.", stops=True)
    if extraction.source_fps and video.fps and abs(video.fps / extraction.source_fps - 1) > _RATE_TOLERANCE:
        speed = "fast" if video.fps < extraction.source_fps else "slow"
        message = f"It has {video.fps:.4g} fps, but source_fps is {extraction.source_fps:g}. It trains too {speed}."
        run.report(_RATE_MISMATCH, video.path, message)


def _check_shapes(run: DryRun, cuts: list[Cut]) -> None:
    """Before 0.3.5, caching uses buckets even so, but training then puts all clips of one length together."""
    subset, cached = run.dataset.subsets[0], run.folders.names(run.dataset.cache_dir or "")
    stops = run.dataset.batch_size > 1 and subset.repeats > 0
    if mixed := _mixed(cuts):
        (size, name), (other_size, other_name), *_ = mixed.items()
        effect = "A batch with both stops the run." if stops else "With a larger batch_size, that would stop the run."
        message = f"Buckets are off, yet {name} is cached at {size} and {other_name} at {other_size}. {effect}"
        run.report(MIXED_SHAPES, subset.source, message, stops=stops)
    elif stops and _mixed(cut if cached.keys() & cut.latents else cut.of_other_version or cut for cut in cuts):
        message = "Buckets are off, so a musubi-tuner before 0.3.5 would cache its videos in shapes that stop a batch."
        run.report(NOT_CHECKED, subset.source, message, "Give --trainer-version, or set enable_bucket = true.")


def _mixed(cuts: Iterable[Cut]) -> dict[Size, str] | None:
    """The sizes that clips of one length have, with a video for each, if those are several."""
    shapes: dict[int, dict[Size, str]] = defaultdict(dict)
    for cut in cuts:
        for clip in cut.clips:
            shapes[clip.frames].setdefault(cut.bucket, os.path.basename(cut.video.path))
    return next((each for each in shapes.values() if len(each) > 1), None)
