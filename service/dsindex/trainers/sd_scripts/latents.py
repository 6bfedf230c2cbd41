"""The caches that sd-scripts would read for a dataset's images."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dsindex.catalogue import MIXED_SHAPES, NOT_CHECKED, UNFIT_CACHE
from dsindex.formats.caches import npz
from dsindex.model import File, Kind, Size
from dsindex.names import stem_of

from ..base import DryRun
from ..kohya.files import unfit
from .files import CACHES, LEGACY_MODELS, STRIDES
from .flags import Flags
from .plan import SubsetImage


@dataclass
class Latents:
    """`made` holds the shape of each latent that an earlier dataset of the run will have made, where keys have none."""

    run: DryRun
    flags: Flags
    made: dict[str, Size]

    def open_all(self, members: Sequence[SubsetImage]) -> set[str]:
        """Returns the paths of the images that are not opened."""
        run, stride, spared = self.run, STRIDES.get(self.run.model or "", 8), set()
        assert run.bucketing
        buckets = run.bucketing.buckets_of(image.pixel_size for image in members if image.pixel_size)
        by_bucket: dict[Size, list[SubsetImage]] = defaultdict(list)
        for image in members:
            if image.pixel_size and (bucket := buckets[image.pixel_size]).width:
                by_bucket[Size(bucket.width // stride, bucket.height // stride)].append(image)
        for cells, together in by_bucket.items():
            shapes = {}
            for image in together:
                path = self._latent_path(image)
                found = self._shape_used(image, path, cells)
                shapes[path] = found or cells
                if found and not self._may_be_made_again(image, path, cells):
                    spared.add(image.path)
                self._open_the_rest(image, has_latent=bool(found))
            can_mix, taken = run.dataset.batch_size > 1, [each.latent for each in together if each.latent]
            run.problems += unfit(shapes, cells, stride, can_mix)
            if can_mix and 0 < len(taken) < len(together) and not self.flags.latents.is_likely:
                message = "It is taken for its image, while others in its bucket have none. A batch with both fails."
                run.report(
                    MIXED_SHAPES, taken[0], message, "Give each image its image_size in the list, or cache the latents."
                )
        return spared

    def _base(self, path: str) -> str:
        return os.path.join(self.run.dataset.cache_dir or os.path.dirname(path), stem_of(path))

    def _latent_path(self, image: SubsetImage) -> str:
        base, (width, height) = self._base(image.path), image.pixel_size or (0, 0)
        if self.run.model in LEGACY_MODELS and self.run.folders.file(base + CACHES.extension):
            return image.latent or base + CACHES.extension
        return image.latent or f"{base}_{width:04}x{height:04}_{self.run.model}{CACHES.extension}"

    def _shape_used(self, image: SubsetImage, path: str, cells: Size) -> Size | None:
        """In cells. None if the trainer has no use for the file, and encodes the image or goes without."""
        run, flags = self.run, self.flags
        if not image.latent and (flags.latents.to_disk is False or not run.model):
            return None
        if path in self.made:
            return self.made[path]
        cache = run.open(path, Kind.CACHE) if run.folders.file(path) else None
        shape = cache and self._shape_in(cache, image, cells, is_old=flags.is_old)
        if image.latent and cache and not (shape or cache.error):
            message = "The trainer takes it for its image, but it lacks this bucket's latent, or its flipped one."
            run.problems.append(UNFIT_CACHE.to_clean(path, message, "unused", stops=True))
        if not shape and flags.may_be_old and flags.latents.is_likely and run.model in LEGACY_MODELS:
            self.made[path] = cells
        return shape

    def _may_be_made_again(self, image: SubsetImage, path: str, cells: Size) -> bool:
        """By a version before 0.11, where the version is not known."""
        cache = self.run.folders.read(path, Kind.CACHE) if self.flags.may_be_old and not image.latent else None
        return bool(cache and cache.keys and not self._shape_in(cache, image, cells, is_old=True))

    def _shape_in(self, cache: File, image: SubsetImage, cells: Size, *, is_old: bool) -> Size | None:
        """Before 0.11 the keys of SD and SDXL have no size, and the others must. Since then either will do."""
        is_legacy, sized, keys = self.run.model in LEGACY_MODELS, f"_{cells.height}x{cells.width}", cache.key_names
        endings = [sized, ""] if not is_old else [""] if is_legacy else [sized]
        needs = [npz.PLAIN_LATENT, *["latents_flipped"] * bool(image.subset.settings.get("flip_aug"))]
        needs += ["alpha_mask"] * bool(image.subset.settings.get("alpha_mask") and not image.latent)
        if not all(any(key + ending in keys for ending in endings) for key in needs):
            return None
        if sized in endings and npz.PLAIN_LATENT + sized in keys:
            return cells
        match cache.metadata.get(npz.SHAPE):
            case [*_, int(height), int(width)]:
                return Size(width, height)
        return cells

    def _open_the_rest(self, image: SubsetImage, *, has_latent: bool) -> None:
        run = self.run
        if not run.model:
            return
        if run.options.model:
            is_needed = not has_latent and self.flags.latents.to_disk is not False
            run.take(image.path).lacks_latents = "its latent" if is_needed else ""
        text = self._base(image.latent or image.path) + CACHES.text_ending(run.model)
        if not run.folders.file(text):
            return
        run.take(text, Kind.CACHE).is_opened |= self.flags.text.to_disk is not False
        if list_file := image.subset.list_file:
            message = "Its text caches don't say what text they were made from, so they may be out of date."
            run.report(NOT_CHECKED, list_file, message, "Delete them after you edit the list.")
