"""A cache folder of musubi-tuner, as training would find it now, and after caching with --skip_existing."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dsindex import remedies
from dsindex.formats.caches.safetensors import encoded_caption
from dsindex.model import Size
from dsindex.wording import counted

from ..datasets import Dataset, Item, Sources, Verdict, bucket_keys, checks, stem
from . import files, plan, videos
from .buckets import POLICY
from .files import Cached

_SHAPE = re.compile(r"latents_(?:[0-9]+x)?([0-9]+)x([0-9]+)_")
_TRAINS = " musubi-tuner trains on it all the same."


@dataclass
class CacheFolder:
    """`captions` has the text of each source, by its path, or None where that can't be read."""

    dataset: Dataset
    sources: Sources
    architecture: str | None
    verdict: Verdict
    captions: Mapping[str, str | None]

    def check(self, expected: Mapping[str, Item] | None) -> None:
        """`expected` is what caching would make, by the latent's name, if that can be told."""
        dir, repeats = self.dataset.cache_dir or "", self.dataset.subsets[0].repeats
        if not self.sources.can_be_globbed(dir):
            self.verdict.warn(dir, checks.EMPTY, f"{plan.BRACKETS} So it never trains.", "Rename the folder.")
            return
        latents = {each.latent.name: each for each in files.cached(self.dataset, self.sources, self.architecture)}
        now = [each for each in latents.values() if each.has_text]
        self.verdict.samples += max(repeats, 0) * max(len(now), len(self.captions if expected is None else expected))
        if not (architecture := self.architecture):
            return
        self._check_text_caches(architecture)
        if expected is not None:
            self._name_missing(expected, latents, architecture)
            self._name_left_over(expected, latents)
        kept = [latents[name] for name in expected or () if name in latents]
        to_make = {name: item for name, item in (expected or {}).items() if name not in latents}
        for existing, new in ((now, {}), (kept, to_make)) if repeats > 0 else ():
            self._check_shapes(existing, new, architecture)

    def _check_text_caches(self, architecture: str) -> None:
        texts: dict[str, set[str | None]] = defaultdict(set)
        for path, caption in self.captions.items():
            texts[stem(path)].add(caption)
        ending, subset = files.CACHES.text_ending(architecture), self.dataset.subsets[0]
        for path in self.sources.listed(self.dataset.cache_dir or "", [ending]):
            if (owner := os.path.basename(path).removesuffix(ending)) not in texts:
                self._orphan(path, owner)
                continue
            contents = self.sources.cache(path)
            encoded = None if isinstance(contents, str) else encoded_caption(contents.values)
            if encoded is not None and not texts[owner] & {encoded, None}:
                message = f"It was made from another text than {owner} has now."
                self.verdict.warn(path, "stale_cache", message, remedies.CACHE_AGAIN)
            if subset.list_file:
                self.verdict.settled.add(path)

    def _orphan(self, path: str, owner: str, effect: str = "") -> None:
        noun = "video" if self.dataset.is_video else "image"
        message = f"The dataset takes no {noun} with the stem {owner}.{effect}"
        self.verdict.warn(path, "orphan_cache", message, remedies.REMOVE_IF_UNUSED)

    def _name_missing(self, expected: Mapping[str, Item], latents: Mapping[str, Cached], architecture: str) -> None:
        by_source: dict[str, list[str]] = defaultdict(list)
        for name, item in expected.items():
            by_source[item.path].append(name)
        for path, names in by_source.items():
            absent = sum(name not in latents for name in names)
            share = f"{absent:,} of " if absent < len(names) else ""
            lacks = [f"{share}its {counted(len(names), 'latent') if names[1:] else 'latent'}"] if absent else []
            if not self.sources.entry(files.text_cache(self.dataset, stem(path), architecture)):
                lacks.append("its text cache")
            if lacks:
                message = f"It lacks {' and '.join(lacks)} for {architecture}."
                self.verdict.warn(path, "missing_cache", message, "Run the trainer's caching step on it.")

    def _name_left_over(self, expected: Mapping[str, Item], latents: Mapping[str, Cached]) -> None:
        stems = set(map(stem, self.captions))
        unreadable = {stem(path) for path in self.captions if not self._is_readable(path)}
        for name, cached in latents.items():
            effect = _TRAINS * cached.has_text
            if cached.stem not in stems:
                self._orphan(cached.path, cached.stem, effect)
            elif name not in expected and cached.stem not in unreadable:
                fault = "Its video now gives no such clip." if cached.frames else "Its image now has another size."
                self.verdict.warn(cached.path, "stale_cache", fault + effect, remedies.CACHE_AGAIN_IF_UNUSED)

    def _is_readable(self, path: str) -> bool:
        if self.dataset.is_video:
            return not isinstance(videos.at(path, self.sources), str)
        return self.sources.has_header(path)

    def _check_shapes(self, existing: Iterable[Cached], new: Mapping[str, Item], architecture: str) -> None:
        """The trainer goes by the size in a latent's name, and never by the shape of what it holds."""
        dataset, stride = self.dataset, files.STRIDES.get(architecture)
        shapes: dict[str, tuple[Item, Size | None]] = {}
        for cached in existing:
            if cached.has_text:
                checks.open_cache(files.text_cache(dataset, cached.stem, architecture), self.sources, self.verdict)
            contents = checks.open_cache(cached.path, self.sources, self.verdict)
            if match := next(filter(None, map(_SHAPE.match, contents.keys if contents else ())), None):
                shapes[cached.path] = plan.item_of(cached, dataset, self.sources), Size(int(match[2]), int(match[1]))
        for name, item in new.items():
            if self.sources.entry(text := files.text_cache(dataset, stem(item.path), architecture)):
                checks.open_cache(text, self.sources, self.verdict)
            shapes[name] = item, None
        bucketing = bucket_keys.bucketing_of(POLICY, plan.policy_for(dataset, architecture))
        buckets = bucket_keys.buckets_by_size(bucketing, (item.pixel_size for item, _ in shapes.values()))
        groups: dict[tuple[Size, int, str], dict[str, Size | None]] = defaultdict(dict)
        for path, (item, shape) in shapes.items():
            groups[buckets[item.pixel_size], item.frames, item.group][path] = shape
        for (bucket, _, _), members in groups.items():
            self._judge(members, bucket, stride)

    def _judge(self, members: Mapping[str, Size | None], bucket: Size, stride: int | None) -> None:
        """None stands for a latent that is still to be made."""
        is_known = stride and (self.dataset.policy["enable_bucket"] or not self.dataset.is_video)
        wanted = Size(bucket.width // stride, bucket.height // stride) if stride and is_known else None
        shapes = {path: known for path, shape in members.items() if (known := shape or wanted)}
        self.verdict.problems += checks.unfit(shapes, wanted, stride or 1, self.dataset.batch_size > 1)
