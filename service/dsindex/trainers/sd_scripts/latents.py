"""The caches that sd-scripts would read for a dataset's images."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dsindex import remedies
from dsindex.formats.caches import npz
from dsindex.formats.caches.contents import Contents
from dsindex.model import Size

from ..datasets import Sources, Verdict, checks
from .files import CACHES
from .plan import Picture
from .run import Run


@dataclass
class Caches:
    """`made` holds the shape of each latent that an earlier dataset of the run will have made, where keys have none."""

    run: Run
    sources: Sources
    verdict: Verdict
    names_missing: bool
    made: dict[str, Size] = field(default_factory=dict)

    def check(self, pictures: Sequence[Picture], buckets: Mapping[Size, Size], batch_size: int) -> set[str]:
        """Returns the paths of the images that are not opened."""
        stride, spared = CACHES.strides.get(self.run.model or "", 8), set()
        by_bucket: dict[Size, list[Picture]] = defaultdict(list)
        for picture in pictures:
            if picture.pixel_size and (bucket := buckets[picture.pixel_size]).width:
                by_bucket[Size(bucket.width // stride, bucket.height // stride)].append(picture)
        for cells, members in by_bucket.items():
            shapes = {}
            for picture in members:
                path = self._latent_path(picture)
                found = self._shape_used(picture, path, cells)
                shapes[path] = found or cells
                if found and not self._may_be_made_again(picture, path, cells):
                    spared.add(picture.path)
                self._check_the_rest(picture, has_latent=bool(found))
            self.verdict.problems += checks.unfit(shapes, cells, stride, batch_size > 1)
            self.verdict.settled.update(each.latent for each in members if each.latent)
            self.verdict.fitting.update(path for path, shape in shapes.items() if shape == cells)
            with_latents = [each for each in members if each.latent]
            if batch_size > 1 and 0 < len(with_latents) < len(members) and not self.run.latents.is_likely:
                message = "It is taken for its image, while others in its bucket have none. A batch with both fails."
                remedy = "Give each image its image_size in the list, or cache the latents."
                self.verdict.fail(with_latents[0].latent or "", "mixed_shapes", message, remedy)
        return spared

    def _latent_path(self, picture: Picture) -> str:
        base, (width, height) = os.path.splitext(picture.path)[0], picture.pixel_size or (0, 0)
        if self.run.model in CACHES.legacy_models and self.sources.entry(base + CACHES.extension):
            return picture.latent or base + CACHES.extension
        return picture.latent or f"{base}_{width:04}x{height:04}_{self.run.model}{CACHES.extension}"

    def _shape_used(self, picture: Picture, path: str, cells: Size) -> Size | None:
        """In cells. None if the trainer has no use for the file, and encodes the image or goes without."""
        if not picture.latent and (self.run.latents.to_disk is False or not self.run.model):
            return None
        if path in self.made:
            return self.made[path]
        contents = checks.open_cache(path, self.sources, self.verdict) if self.sources.entry(path) else None
        shape = contents and self._shape_in(contents, picture, cells, is_old=self.run.is_old)
        if picture.latent and contents and not shape:
            message = "The trainer takes it for its image, but it lacks this bucket's latent, or its flipped one."
            self.verdict.fail(path, checks.UNFIT, message, remedies.CACHE_AGAIN_IF_UNUSED)
        if not shape and self.run.may_be_old and self.run.latents.is_likely and self.run.model in CACHES.legacy_models:
            self.made[path] = cells
        return shape or None

    def _may_be_made_again(self, picture: Picture, path: str, cells: Size) -> bool:
        """By a version before 0.11, where the version is not known."""
        contents = self.sources.cache(path) if self.run.may_be_old and not picture.latent else None
        return isinstance(contents, Contents) and not self._shape_in(contents, picture, cells, is_old=True)

    def _shape_in(self, contents: Contents, picture: Picture, cells: Size, *, is_old: bool) -> Size | None:
        """Before 0.11 the keys of SD and SDXL have no size, and the others must. Since then either will do."""
        is_legacy, sized = self.run.model in CACHES.legacy_models, f"_{cells.height}x{cells.width}"
        endings = [sized, ""] if not is_old else [""] if is_legacy else [sized]
        needs = [npz.PLAIN_LATENT, *["latents_flipped"] * bool(picture.subset.settings.get("flip_aug"))]
        needs += ["alpha_mask"] * bool(picture.subset.settings.get("alpha_mask") and not picture.latent)
        if not all(any(key + ending in contents.keys for ending in endings) for key in needs):
            return None
        if sized in endings and npz.PLAIN_LATENT + sized in contents.keys:
            return cells
        match contents.values.get(npz.SHAPE):
            case [*_, int(height), int(width)]:
                return Size(width, height)
        return cells

    def _check_the_rest(self, picture: Picture, *, has_latent: bool) -> None:
        if not (model := self.run.model):
            return
        text = os.path.splitext(picture.latent or picture.path)[0] + CACHES.text_ending(model)
        has_text = self.sources.entry(text)
        if has_text and self.run.text.to_disk is not False:
            checks.open_cache(text, self.sources, self.verdict)
        if has_text and picture.subset.list_file:
            self.verdict.settled.add(text)
            message = "Its text caches don't say what text they were made from, so they may be out of date."
            self.verdict.warn(picture.subset.list_file, "not_checked", message, "Delete them after you edit the list.")
        lacks = ["latent"] * (not has_latent and self.run.latents.to_disk is not False)
        lacks += ["text cache"] * bool(self.run.text.is_seen and not has_text)
        if self.names_missing and lacks:
            message = f"It has no {' and no '.join(lacks)} for {model}."
            self.verdict.warn(picture.path, "missing_cache", message, "Run the trainer's caching step on it.")
