"""Where sd-scripts would stop on its way from a dataset file to a batch, and what it would lose without a word."""

import os
from collections.abc import Collection, Iterator, Sequence

from dsindex.model import Problem, Size
from dsindex.wording import counted

from ..datasets import BAD_LIST, Dataset, Launch, Sources, Verdict, bucket_keys, checks, stem
from . import captions, files, list_file, plan
from .buckets import POLICY
from .dataset_file import SKIP
from .latents import Caches
from .plan import Picture, Selection
from .run import Run, clashes, faulty_step


def verdict_on(datasets: Sequence[Dataset], sources: Sources, launch: Launch) -> Verdict:
    run = Run.of(datasets, sources, launch)
    verdict = Verdict(has_several_models=bool(run.other_models))
    caches = Caches(run, sources, verdict, names_missing=bool(launch.model))
    if run.other_models:
        message = (
            f"There are caches for {', '.join(run.other_models)} too, and only {run.model}'s were checked in full."
        )
        verdict.warn(
            datasets[0].subsets[0].source if datasets[0].subsets else "", "not_checked", message, "Give --model."
        )
    subsets = [subset for dataset in datasets for subset in dataset.subsets]
    used = {os.path.abspath(dir) for subset in subsets for dir in (subset.image_dir, subset.control_dir) if dir}
    for dataset in datasets:
        selection = plan.select(dataset, sources, run.model, is_old=run.is_old)
        verdict.samples += sum(picture.repeats for picture in selection.trained)
        verdict.problems += faulty_step(dataset, run)
        verdict.problems += _left_out(dataset, selection, used, sources)
        _check_images(dataset, selection, caches)
        captions.check([*selection.trained, *selection.validating, *selection.spare], sources, verdict)
        _check_masks(dataset, selection.trained, run, sources, verdict)
        if run.may_be_old:
            verdict.problems += _of_old_lists(dataset, run, sources)
    return verdict


def _left_out(dataset: Dataset, selection: Selection, used: Collection[str], sources: Sources) -> Iterator[Problem]:
    for subset in dataset.subsets:
        if any(subset is other for other in selection.ignored):
            why = "its num_repeats is below 1" if subset.repeats < 1 else "an earlier subset of the dataset has it too"
            message = f"The trainer ignores this subset, since {why}."
            yield Problem.warning(subset.source, "unused_setting", message, "Correct the subset, or remove it.")
        elif not subset.list_file:
            yield from checks.passed_over(subset.source, files.EXTENSIONS, used, sources)
        elif not sources.records(subset.list_file, by_line=subset.list_file.endswith(".jsonl")):
            yield Problem.warning(subset.list_file, checks.EMPTY, "It lists no image.", "Make the list again.")
    for picture in selection.too_small:
        size = f"At {picture.pixel_size}" if picture.pixel_size else "Since it can't be read,"
        message = f"{size} it is left out by {SKIP}, which needs sd-scripts 0.11."
        yield Problem.warning(picture.path, "skipped_by_trainer", message, f"Lower {SKIP}, if it should train.")
    for picture in selection.displaced:
        message = "A later list of the dataset has the same key for another image, which takes its place."
        yield Problem.warning(picture.path, "skipped_by_trainer", message, "Use absolute paths, or two datasets.")
    if selection.spare:
        message = f"{counted(len(selection.spare), 'regularisation image is', 'regularisation images are')} never used."
        remedy = "Give the training images more repeats: the trainer takes only as many as they have samples."
        yield Problem.warning(selection.spare[0].subset.source, "skipped_by_trainer", message, remedy)


def _check_images(dataset: Dataset, selection: Selection, caches: Caches) -> None:
    run, sources, verdict = caches.run, caches.sources, caches.verdict
    pictures, bucketing = [*selection.trained, *selection.validating], bucket_keys.bucketing_of(POLICY, dataset.policy)
    sizes = {picture.path: picture.pixel_size for picture in pictures if picture.pixel_size}
    verdict.problems += checks.badly_placed(sizes, bucketing)
    buckets = bucket_keys.buckets_by_size(bucketing, sizes.values())
    spared = caches.check(selection.trained, buckets, dataset.batch_size)
    spared |= caches.check(selection.validating, buckets, dataset.batch_size)
    for subset in {picture.subset.source: picture.subset for picture in (*pictures, *selection.spare)}.values():
        verdict.problems += clashes(subset, run)
    for picture in pictures:
        verdict.taken.add(picture.path)
        if picture.subset.settings.get("alpha_mask"):
            verdict.keeps_alpha.add(picture.path)
        verdict.problems += _mistaken(picture, sources)
        size = None if picture.path in spared else checks.open_image(picture.path, sources, verdict)
        if size and not run.latents.is_likely:
            verdict.problems += _uncroppable(picture, size, dataset)


def _mistaken(picture: Picture, sources: Sources) -> Iterator[Problem]:
    origin = os.path.basename(picture.size_from or "")
    if picture.latent and not origin.startswith(f"{stem(picture.path)}_"):
        message = f"The trainer takes {origin} for it, which is the latent of another image."
        yield Problem.warning(picture.path, "wrong_size", message, "Give each image its image_size in the list.")
    elif plan.has_wrong_size(picture, sources):
        message = f"The trainer takes its size for {picture.pixel_size}, from {origin}, and may distort it."
        remedy = "Correct the list." if picture.record else "Run `dsindex clean`, or make all stems equally long."
        yield Problem.warning(picture.path, "wrong_size", message, remedy)


def _uncroppable(picture: Picture, size: Size, dataset: Dataset) -> Iterator[Problem]:
    """In a run that caches no latents."""
    settings, words = picture.subset.settings, stem(picture.path).split("_")
    has_face = bool(settings.get("face_crop_aug_range")) and len(words) >= 5
    if has_face and not all(word.lstrip("+-").isdecimal() for word in words[-4:]):
        message = "With face_crop_aug_range, the trainer takes the last four words of its name for numbers."
        yield Problem.error(picture.path, "stray_file", message, "Give it a name with fewer underscores.")
    resolution = bucket_keys.size_in(dataset.settings["resolution"])
    is_cropped = (has_face and words[-4].strip("0")) or settings.get("random_crop")
    covers = size.width >= resolution.width and size.height >= resolution.height
    if not (dataset.policy["enable_bucket"] or size == resolution or (covers and is_cropped)):
        message = f"It is {size}, not {resolution}. Without buckets or cached latents, the trainer stops at it."
        remedy = "Set enable_bucket = true. If the run caches its latents, say so with --cache-latents."
        yield Problem.error(picture.path, "not_at_resolution", message, remedy)


def _check_masks(dataset: Dataset, pictures: list[Picture], run: Run, sources: Sources, verdict: Verdict) -> None:
    paired = set()
    for picture in pictures:
        if (dir := picture.subset.control_dir) is None:
            continue
        if not (mask := files.with_an_extension(os.path.join(dir, stem(picture.path)), sources)):
            message = f"There is no image with its stem in {dir}."
            verdict.fail(picture.path, "missing_control", message, "Add one, or move the image away.")
            continue
        paired.add(os.path.splitext(os.path.abspath(mask))[0])
        size, entry = checks.open_image(mask, sources, verdict), sources.entry(picture.path)
        read = entry.size if entry and picture.path in verdict.opened else None
        wanted = Size(*read) if read else picture.pixel_size  # which is then its latent's
        if size and wanted not in (None, size) and dataset.policy["enable_bucket"]:
            message = f"It is {size}, and its image is {wanted}."
            verdict.fail(mask, "control_size", message, "Give both the same size.")
    for dir in {subset.control_dir for subset in dataset.subsets if subset.control_dir is not None}:
        for mask in sources.listed(dir, files.EXTENSIONS):
            if os.path.splitext(os.path.abspath(mask))[0] not in paired:
                message = "It belongs to no image that is trained."
                verdict.problems.append(run.only_if_old(mask, "orphan_control", message, "Move it away."))


def _of_old_lists(dataset: Dataset, run: Run, sources: Sources) -> Iterator[Problem]:
    for subset in (subset for subset in dataset.subsets if subset.list_file and subset.repeats > 0):
        for listed in list_file.images(subset, sources, run.model, is_old=True):
            takes_legacy = run.model in files.CACHES.legacy_models and run.latents.to_disk is not False
            if listed.latent and not takes_legacy:
                message = f"{listed.record.where} has no image_size, and has a latent, which is taken for its image."
                yield run.only_if_old(subset.source, BAD_LIST, message, "Give each image its image_size.")
            elif not (run.is_old or sources.entry(listed.path)) and files.with_an_extension(listed.path, sources):
                message = f"{listed.record.where} lacks the extension of its image."
                yield run.only_if_old(subset.source, BAD_LIST, message, "Add it.")
