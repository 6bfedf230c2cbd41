"""Follow sd-scripts from its datasets to a batch."""

import os
from collections.abc import Sequence

from dsindex.buckets import parse_size
from dsindex.catalogue import (
    BAD_LIST_FILE,
    CONTROL_SIZE,
    EMPTY_DATASET,
    MISSING_CONTROL,
    SKIPPED_BY_TRAINER,
    STRAY_FILE,
    UNUSED_SETTING,
    ProblemKind,
)
from dsindex.model import Size
from dsindex.names import stem_of
from dsindex.wording import counted

from ..base import DryRun
from ..kohya import bucket_keys
from . import captions, files, metadata_file, plan
from .buckets import POLICY
from .dataset_file import SKIP
from .flags import Flags, check_clashes, check_step
from .latents import Latents
from .plan import SubsetImage, SubsetImages

_WRONG_SIZE = ProblemKind("wrong_size", "warning", "Run `dsindex clean`, or make all stems equally long.")
_ORPHAN_CONTROL = ProblemKind("orphan_control", "warning", "Move it away.")
_NOT_AT_RESOLUTION = ProblemKind(
    "not_at_resolution",
    "error",
    "Set enable_bucket = true. If the run caches its latents, say so with --cache-latents.",
)


def dry_run(runs: Sequence[DryRun]) -> None:
    flags, made = Flags.guess(runs), dict[str, Size]()
    for run in runs:
        run.bucketing = run.bucketing or bucket_keys.bucketing_of(POLICY, run.dataset.policy)
        members = plan.select(run, is_old=flags.is_old)
        run.samples = sum(image.repeats for image in members.trained)
        check_step(run)
        _name_left_out(run, members)
        _open_images(run, members, Latents(run, flags, made))
        captions.open_all(run, [*members.trained, *members.validating, *members.spare])
        _open_masks(run, members.trained, flags)
        if flags.may_be_old:
            _check_old_lists(run, flags)


def _name_left_out(run: DryRun, members: SubsetImages) -> None:
    for subset in run.dataset.subsets:
        if any(subset is other for other in members.ignored):
            why = "its num_repeats is below 1" if subset.repeats < 1 else "an earlier subset of the dataset has it too"
            message = f"The trainer ignores this subset, since {why}."
            run.report(UNUSED_SETTING, subset.source, message, "Correct the subset, or remove it.")
        elif not subset.list_file:
            run.list_sources(subset)
        elif not run.records(subset.list_file, by_line=subset.list_file.endswith(".jsonl")):
            run.report(EMPTY_DATASET, subset.list_file, "It lists no image.", "Make the list again.")
    for image in members.too_small:
        size = f"At {image.pixel_size}" if image.pixel_size else "Since it can't be read,"
        message = f"{size} it is left out by {SKIP}, which needs sd-scripts 0.11."
        run.report(SKIPPED_BY_TRAINER, image.path, message, f"Lower {SKIP}, if it should train.")
    for image in members.displaced:
        message = "A later list of the dataset has the same key for another image, which takes its place."
        run.report(SKIPPED_BY_TRAINER, image.path, message, "Use absolute paths, or two datasets.")
    if members.spare:
        message = f"{counted(len(members.spare), 'regularisation image is', 'regularisation images are')} never used."
        remedy = "Give the training images more repeats: the trainer takes only as many as they have samples."
        run.report(SKIPPED_BY_TRAINER, members.spare[0].subset.source, message, remedy)


def _open_images(run: DryRun, members: SubsetImages, latents: Latents) -> None:
    used, spared = [*members.trained, *members.validating], latents.open_all(members.trained)
    spared |= latents.open_all(members.validating)
    for subset in {image.subset.source: image.subset for image in (*used, *members.spare)}.values():
        check_clashes(run, subset, latents.flags)
    for image in used:
        use = run.take(image.path)
        use.is_source, use.pixel_size = True, image.pixel_size
        use.keeps_alpha |= bool(image.subset.settings.get("alpha_mask"))
        _check_size(run, image)
        size = None if image.path in spared else run.open(image.path).pixel_size
        if size and not latents.flags.latents.is_likely:
            _check_crop(run, image, size)


def _check_size(run: DryRun, image: SubsetImage) -> None:
    origin = os.path.basename(image.size_from or "")
    if image.latent and not origin.startswith(f"{stem_of(image.path)}_"):
        message = f"The trainer takes {origin} for it, which is the latent of another image."
        run.report(_WRONG_SIZE, image.path, message, "Give each image its image_size in the list.")
    elif plan.has_wrong_size(run, image):
        message = f"The trainer takes its size for {image.pixel_size}, from {origin}, and may distort it."
        run.report(_WRONG_SIZE, image.path, message, "Correct the list." if image.record else "")


def _check_crop(run: DryRun, image: SubsetImage, size: Size) -> None:
    """In a run that caches no latents."""
    settings, policy, words = image.subset.settings, run.dataset.policy, stem_of(image.path).split("_")
    has_face = bool(settings.get("face_crop_aug_range")) and len(words) >= 5
    if has_face and not all(word.lstrip("+-").isdecimal() for word in words[-4:]):
        message = "With face_crop_aug_range, the trainer takes the last four words of its name for numbers."
        run.report(STRAY_FILE, image.path, message, "Give it a name with fewer underscores.")
    if policy["enable_bucket"]:
        return
    resolution = parse_size(str(policy["resolution"]), "resolution")
    is_cropped = (has_face and words[-4].strip("0")) or settings.get("random_crop")
    covers = size.width >= resolution.width and size.height >= resolution.height
    if not (size == resolution or (covers and is_cropped)):
        message = f"It is {size}, not {resolution}. Without buckets or cached latents, the trainer stops at it."
        run.report(_NOT_AT_RESOLUTION, image.path, message)


def _open_masks(run: DryRun, members: list[SubsetImage], flags: Flags) -> None:
    paired = set()
    for image in members:
        if (dir := image.subset.control_dir) is None:
            continue
        if not (mask := files.with_an_extension(os.path.join(dir, stem_of(image.path)), run.folders)):
            run.report(MISSING_CONTROL, image.path, f"There is no image with its stem in {dir}.")
            continue
        run.pair(image.path, mask)
        paired.add(os.path.splitext(os.path.abspath(mask))[0])
        size, use = run.open(mask).pixel_size, run.uses[image.path]
        wanted = (use.is_opened and use.file.pixel_size) or image.pixel_size  # which is then its latent's
        if size and wanted not in (None, size) and run.dataset.policy["enable_bucket"]:
            run.report(CONTROL_SIZE, mask, f"It is {size}, and its image is {wanted}.")
    for dir in {subset.control_dir for subset in run.dataset.subsets if subset.control_dir is not None}:
        for mask in run.folders.ending_in(dir, files.IMAGE_EXTENSIONS):
            if os.path.splitext(os.path.abspath(mask))[0] not in paired:
                message = "It belongs to no image that is trained."
                run.problems.append(flags.only_if_old(_ORPHAN_CONTROL, mask, message, _ORPHAN_CONTROL.remedy))


def _check_old_lists(run: DryRun, flags: Flags) -> None:
    takes_legacy = run.model in files.LEGACY_MODELS and flags.latents.to_disk is not False
    for subset in (subset for subset in run.dataset.subsets if subset.list_file and subset.repeats > 0):
        for _, path, record, _, latent in metadata_file.images(run, subset, run.model, is_old=True):
            if latent and not takes_legacy:
                message = f"{record.where} has no image_size, and has a latent, which is taken for its image."
                remedy = "Give each image its image_size."
                run.problems.append(flags.only_if_old(BAD_LIST_FILE, subset.source, message, remedy))
            elif not (flags.is_old or run.folders.file(path)) and files.with_an_extension(path, run.folders):
                message = f"{record.where} lacks the extension of its image."
                run.problems.append(flags.only_if_old(BAD_LIST_FILE, subset.source, message, "Add it."))
