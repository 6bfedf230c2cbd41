"""The masks and controls of ai-toolkit's sources. It finds them by stem, and takes a missing one for a blank."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from dsindex.catalogue import CONTROL_SIZE, MISSING_CONTROL, MIXED_SHAPES
from dsindex.model import File, Size, Trait
from dsindex.names import stem_of

from ..base import DryRun, Use
from ..batches import Bucket
from .command import CONTROL_KEYS
from .models import Model

IMAGE_EXTENSIONS = (".jpg", ".jpeg", ".png", ".webp")


class Companions(NamedTuple):
    """Of one source. If one `is_faulty`, the source can't be loaded. `turns` is for a mask of the other orientation."""

    controls: list[File]
    is_faulty: bool = False
    has_mask: bool = False
    turns: bool = False


def control_dirs(run: DryRun) -> list[str]:
    settings = run.dataset.settings
    given = settings.get("control_path") or []
    return [dir for key in CONTROL_KEYS if (dir := settings.get(key))] or ([given] if isinstance(given, str) else given)


def of(run: DryRun, path: str, size: Size) -> Companions:
    settings, source = run.dataset.settings, run.uses[path]
    controls = [use for dir in control_dirs(run) if (use := _find(run, path, dir, "control"))]
    inpainting = _find(run, path, settings.get("inpaint_path"), "inpainting image", (".png", ".webp"))
    others = [inpainting, _find(run, path, settings.get("unconditional_path"), "unconditional image")]
    mask = source if settings.get("alpha_mask") else _find(run, path, settings.get("mask_path"), "mask")
    is_faulty = not all(use.is_whole for use in (*controls, mask, *others) if use)
    if mask is source and not (source.file.traits or 0) & Trait.ALPHA:
        is_faulty, message = True, "It has no alpha channel, which alpha_mask needs, so it never trains."
        run.report(MISSING_CONTROL, path, message, "Save it as RGBA.", stops=False)
    theirs = mask and mask.file.pixel_size and mask.file.pixel_size.turned(mask.file.orientation)
    turns = bool(theirs and (theirs.width - theirs.height) * (size.width - size.height) < 0)
    if turns:
        message = f"It is {size}, and its mask is {theirs}, so the mask is cut to another shape."
        run.report(CONTROL_SIZE, path, message, stops=False)
    source.keeps_alpha = mask is source
    return Companions([use.file for use in controls], is_faulty, bool(mask), turns)


def _find(
    run: DryRun, source: str, dir: str | None, noun: str, extensions: Sequence[str] = IMAGE_EXTENSIONS
) -> Use | None:
    if dir is None:
        return None
    paths = (os.path.join(dir, stem_of(source) + extension) for extension in extensions)
    if not (path := next(filter(run.folders.exists, paths), None)):
        message = f"There is no {noun} with its stem and a lower-case extension in {dir}, so it trains without."
        run.report(MISSING_CONTROL, source, message, "Add one, if it needs one.", stops=False)
        return None
    run.pair(source, path)
    use = run.take(path)
    use.keeps_alpha = True
    return use


def check_batch(run: DryRun, bucket: Bucket, found: Sequence[Companions], model: Model) -> None:
    """`found` are those of the bucket's sources that load."""
    if bucket.batch_size == 1:
        return
    where, counts = run.dataset.subsets[0].source, {len(each.controls) for each in found}
    if model.raw_controls:
        sizes = {each.controls[0].pixel_size for each in found if len(each.controls) == 1}
        is_mixed = max(counts, default=0) > 1 >= min(counts, default=0)
        is_mixed |= len(sizes) > 1 and bool(run.dataset.settings["full_size_control_images"])
    else:
        is_mixed = len(counts - {0}) > 1
    if is_mixed:
        message = f"Its sources of {bucket.size} have controls of other sizes or numbers, and can't share a batch."
        run.report(MIXED_SHAPES, where, message, "Make them alike, or set batch_size to 1.")
    if len({each.turns for each in found if each.has_mask}) > 1 and bucket.size != bucket.size.turned():
        message = f"Its sources of {bucket.size} have upright and lying masks, which can't share a batch."
        run.report(MIXED_SHAPES, where, message, "Give each mask the shape of its image.")
