"""Follow OneTrainer from its concepts to a batch."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from dsindex.buckets import Bucketing, Histogram, Params
from dsindex.catalogue import (
    BAD_SETTING,
    EMPTY_DATASET,
    MISSING_CAPTION,
    MISSING_CONTROL,
    MIXED_SHAPES,
    NEVER_BATCHED,
    NOT_CHECKED,
    SKIPPED_BY_TRAINER,
    TOO_SHORT_VIDEO,
    UNUSED_SETTING,
)
from dsindex.errors import Invalid
from dsindex.formats.video import Motion
from dsindex.model import File, Kind
from dsindex.wording import counted, no_such_folder

from ..base import DryRun, Item, Subset
from ..batches import buckets_of, name_unbatched, placements, report_no_step, spread
from . import buckets, caches

MARKS = ("-masklabel", "-condlabel")
_CLIP_TOKENS = 75


def dry_run(runs: Sequence[DryRun]) -> None:
    for run in runs:
        if not run.dataset.is_plain:
            _follow(run)
            continue
        for subset in run.dataset.subsets:
            for path, kind in _samples(run, subset).items():
                run.open(path, kind)
                run.open_caption(path, subset.caption_extension or "")
    if not runs[0].dataset.is_plain and caches.is_kept(runs[0]):
        subsets = [subset for run in runs for subset in run.dataset.subsets]
        own = {caches.key_of(subset, block) for subset in subsets for block in ("image", "text")}
        runs[0].caches += caches.of_others(runs[0], own)


def _follow(run: DryRun) -> None:
    settings = run.dataset.settings
    if re.match("STABLE_DIFFUSION_(15|2|XL)", settings["model_type"]):
        run.most_tokens = _CLIP_TOKENS
    alike: dict[str, list[Subset]] = defaultdict(list)  # The trainer takes such concepts for one.
    for subset in run.dataset.subsets:
        alike[caches.key_of(subset, "image")] += [subset] * _is_there(run, subset)
    possible: list[Item] = []  # each sample at each of its resolutions, as often as an epoch can have it
    planned: list[Item] = []
    for subset, *twins in filter(None, alike.values()):
        if not (samples := _samples(run, subset)):
            continue
        try:
            ways = [_placed(run, samples, bucketing) for bucketing in _bucketings(run, subset)]
        except Invalid as error:
            run.report(BAD_SETTING, "", str(error))
            continue
        if total := _total(run, subset, len(samples) * (1 + len(twins))):
            _open(run, subset, samples)
        possible += (item._replace(repeats=math.ceil(total / len(samples))) for way in ways for item in way if total)
        in_turn = sorted(range(len(ways[0])), key=lambda place: ways[0][place].placed or ())
        drawn = {place: ways[turn % len(ways)][place] for turn, place in enumerate(in_turn)}
        planned += spread([drawn[place] for place in sorted(drawn)], total)
        if len(ways) > 1 and run.dataset.batch_size > 1:
            message = "Each sample draws one resolution, and short batches are dropped, so some may never train."
            run.report(
                NEVER_BATCHED, subset.source, message, "Use fewer resolutions or smaller batches, if that matters."
            )
            run.notes.append("OneTrainer draws each sample's resolution at random. This plan deals them out evenly.")
    run.items = possible
    _check_video_masks(run)
    if not (most := name_unbatched(run)) and not settings["validates"]:
        report_no_step(run)
    run.items, run.samples = planned, sum(item.repeats for item in planned)
    batches = sum(bucket.batches(run) for bucket in buckets_of(planned, run.dataset.batch_size))
    run.steps = 0 if settings["validates"] else batches or min(most, 1)
    run.samples *= not settings["validates"]


def _check_video_masks(run: DryRun) -> None:
    """A video's own mask has one frame, and the one that is made for it has all."""
    for bucket in buckets_of(run.items, run.dataset.batch_size) if run.dataset.batch_size > 1 else ():
        masked = {os.path.splitext(item.path)[0] + MARKS[0] + ".png" in run.uses for item in bucket.items}
        if bucket.frames and bucket.batches(run) and len(masked) > 1:
            message = f"Only some videos of its bucket, {bucket.size}, have a mask, and those can't share a batch."
            run.report(MIXED_SHAPES, bucket.items[0].path, message, "Give each video a mask.")


def _is_there(run: DryRun, subset: Subset) -> bool:
    path = subset.source
    if run.folders.is_folder(path):
        return True
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", path) and not os.path.exists(os.path.dirname(path)):
        run.is_partial = True
        message = f"{no_such_folder(path)} OneTrainer would look for it on Hugging Face."
        run.report(NOT_CHECKED, path, message, "Correct the path, unless it is such a dataset.")
    else:
        run.report(EMPTY_DATASET, path, no_such_folder(path) if path else "A concept has no path.", stops=True)
    return False


def _samples(run: DryRun, subset: Subset) -> Mapping[str, Kind]:
    found = run.walk(subset, lambda folder: bool(subset.settings["include_subdirectories"]) and folder.name[0] != ".")
    samples = {path: kind for path, kind in found.items() if run.folders.is_file(path)}
    for path, kind in found.items():
        (run.take_source if path in samples else run.take)(path, kind)  # So that a dead link is named.
    for dir in (dir for dir, its in run.listed.items() if its is subset and Kind.VIDEO not in run.dataset.kinds):
        for name in (name for name in run.folders.names(dir) if run.trainer.lists(name, Kind.VIDEO)):
            message = "OneTrainer passes over videos for this model."
            run.report(SKIPPED_BY_TRAINER, os.path.join(dir, name), message, "Move it away.")
    return samples


def _bucketings(run: DryRun, subset: Subset) -> list[Bucketing]:
    """One for each resolution that it draws from. With buckets, it reads a concept's own even if that is off."""
    settings, image = run.dataset.settings, subset.settings["image"]
    if not re.fullmatch(r"\s*[0-9]+\s*", settings["frames"]):
        raise Invalid(f'frames is {settings["frames"]!r}, and should be a whole number in quotes, such as "25".')
    own, usual = image["resolution_override"], settings["resolution"]
    chosen = own if image["enable_resolution_override"] else usual
    if not settings["aspect_ratio_bucketing"]:
        return [
            buckets.build(Params(resolution=f"{each}x{each}", step=1), Histogram.of([]))
            for each in _resolutions(chosen, False)
        ]
    step = run.dataset.policy["step"]
    built = {
        text: [buckets.build(Params(resolution=each, step=step), Histogram.of([])) for each in _resolutions(text, True)]
        for text in (own, usual)
    }
    return built[chosen]


def _resolutions(text: str, may_be_a_size: bool) -> list[str]:
    number = r"\s*[0-9]{1,9}\s*"
    if not re.fullmatch(f"{number}(,{number})*" + f"|{number}x{number}" * may_be_a_size, text):
        one_size = ' or "768x512"' if may_be_a_size else ". One such as 768x512 needs aspect_ratio_bucketing"
        raise Invalid(f'The resolution {text[:40]!r} should be like "512" or "512,768"{one_size}.')
    return ["".join(each.split()) for each in text.split(",")]


def _placed(run: DryRun, samples: Mapping[str, Kind], bucketing: Bucketing) -> list[Item]:
    frames, items = int(run.dataset.settings["frames"]), []
    for path, kind in samples.items():
        file = run.uses[path].file
        if file.pixel_size:  # Its reader of WebP doesn't turn an image.
            size = file.pixel_size.turned(None if file.format == "WEBP" else file.orientation)
            items.append(Item(path, size, 1, frames=frames if kind == Kind.VIDEO and frames > 1 else 0))
    placed = placements(bucketing, (item.pixel_size for item in items))
    return [item._replace(placed=placed.get(item.pixel_size)) for item in items]


def _total(run: DryRun, subset: Subset, files: int) -> int:
    """Its samples in an epoch."""
    settings = subset.settings
    total = settings["balancing"] * (files if settings["balancing_strategy"] == "REPEATS" else 1)
    variations = min(settings["image_variations"], settings["text_variations"])
    if not math.isfinite(total) or (variations < 1 <= total and run.dataset.settings["latent_caching"]):
        run.report(BAD_SETTING, subset.source, "Its balancing should be a number, and its variations 1 or more.")
    elif total < 1:
        run.report(UNUSED_SETTING, subset.source, "Its balancing leaves no sample, so it never trains.", "Raise it.")
    return int(total) if 1 <= total < math.inf else 0


def _open(run: DryRun, subset: Subset, samples: Mapping[str, Kind]) -> None:
    """With caches that it keeps, it opens no source."""
    pixels = [path for sample in samples for path in (sample, *_companions(run, sample))]
    texts = _captions(run, subset, samples)
    for block, paths, kind in ("image", pixels, Kind.IMAGE), ("text", texts, Kind.CAPTION):
        files = [run.take(path, samples.get(path, kind)).file for path in paths]
        cache = caches.of_concept(run, subset, block, list(samples), files) if caches.is_kept(run) else None
        run.caches += [cache] if cache else []
        for path, file in zip(paths, files, strict=True) if not cache else ():
            run.uses[path].is_opened = True
            if file.kind == Kind.VIDEO and file.pixel_size:
                _check_length(run, path, file)


def _companions(run: DryRun, sample: str) -> list[str]:
    settings, base = run.dataset.settings, os.path.splitext(sample)[0]
    has_condition = settings["custom_conditioning_image"] and re.search("INPAINTING|FILL", settings["model_type"])
    found = [
        base + mark + ".png"
        for mark, is_on in zip(MARKS, (settings["masked_training"], has_condition), strict=True)
        if is_on
    ]
    if settings["masked_training"] and not run.folders.exists(found[0]):
        message = f"There is no {os.path.basename(found[0])}, so all of it trains."
        run.report(MISSING_CONTROL, sample, message, "Add one, if it needs one.", stops=False)
    run.pair(sample, *(found := list(filter(run.folders.exists, found))))
    return found


def _captions(run: DryRun, subset: Subset, samples: Mapping[str, Kind]) -> list[str]:
    source, shared = subset.settings["text"]["prompt_source"], subset.settings["text"]["prompt_path"]
    if source == "filename":
        return []
    if source == "concept":
        if not (has_one := bool(shared) and run.folders.exists(shared)):
            message = f"Its prompt_path, {shared!r}, is no file, so it trains on an empty text."
            run.report(MISSING_CAPTION, subset.source, message, "Correct the path.")
        return [shared] * has_one
    paths = {sample: os.path.splitext(sample)[0] + ".txt" for sample in samples}
    run.uncaptioned.update(sample for sample, path in paths.items() if not run.folders.exists(path))
    captioned = {sample: path for sample, path in paths.items() if sample not in run.uncaptioned}
    for sample, path in captioned.items():
        run.uses[sample].caption_path = path
    return list(captioned.values())


def _check_length(run: DryRun, path: str, file: File) -> None:
    """It passes over the first frame, and fills up with the last."""
    frames, wanted = Motion.of(file).frames, int(run.dataset.settings["frames"])
    if frames < max(wanted, 2):
        effect = "which stops OneTrainer" if frames < 2 else f"so its last is repeated to make {wanted}"
        message = f"It has {counted(frames, 'frame')}, {effect}."
        run.report(TOO_SHORT_VIDEO, path, message, "Lower `frames`, or move it away.", stops=frames < 2)
