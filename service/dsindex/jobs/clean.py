"""Find the caches that a check has marked for it, and move them to the trash. Whatever is in doubt stays."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dsindex.catalogue import CORRUPT_CACHE, EMPTY_DATASET, UNFIT_CACHE, Problem, ProblemScope
from dsindex.check.rules.caches import ORPHAN_CACHE, STALE_CACHE, spare
from dsindex.errors import BadFile, TooLarge
from dsindex.formats import caches, images, video
from dsindex.formats.caches import names
from dsindex.model import File, Kind, are_a_models
from dsindex.names import composed, extension_of, stem_of
from dsindex.trainers.registry import TRAINERS, keeper_of, layout_of
from dsindex.wording import counted
from dsindex_client.records import Json

from . import JobError
from .check.config import ConfigCheck
from .check.folder import FolderCheck
from .trash import TrashBatch, size_of

_FEW = 2  # So many are never "most".
_MOST_KEYS_OF_A_TEXT_CACHE = 16


class Junk(NamedTuple):
    """`look` changes if the file is written or replaced."""

    problem: Problem
    size_bytes: int
    look: tuple[object, ...]


@dataclass
class Cleaning:
    """`kept` gives the reason why each of the others stays. `most` says in words that most would go, if so.

    `unused` counts those that were not asked for.
    """

    junk: list[Junk] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    most: str | None = None
    unused: int = 0
    about: Json = field(default_factory=dict)


class _InScope(NamedTuple):
    """What is in scope: the problems that may condemn a cache, all caches, and all images and videos.

    The `described` caches are those that a trainer's package has told from other files.
    """

    problems: list[Problem]
    caches: list[str]
    sources: list[str]
    needed: dict[str, str]
    notes: list[str]
    described: Collection[str] = ()


def look_for_junk(check: FolderCheck | ConfigCheck, *, unused: bool = False) -> Cleaning:
    """`check` must be new, and of an exact sync."""
    view = _of_folder(check) if isinstance(check, FolderCheck) else _of_config(check)
    if check.caveats["offline"] or check.caveats["unreadable_folders"]:
        raise JobError("Nothing is removed while a drive is away or a folder can't be read. `dsindex check` names it.")
    found, stems, seen = Cleaning(notes=view.notes, about=check.about), set(map(stem_of, view.sources)), set()
    sources_in = cache(_sources_in)
    for problem in sorted(view.problems, key=lambda problem: problem.clean == "unused"):
        if problem.path in seen:
            continue
        seen.add(problem.path)
        if problem.clean == "unused" and not unused:
            found.unused += 1
            continue
        try:
            size_bytes, look = _look_at(problem.path)
            why = view.needed.get(problem.path)
            if problem.path not in view.described:
                why = why or _why_it_may_be_no_cache(problem, stems)
            if (problem.kind, problem.clean) == (ORPHAN_CACHE.name, "proved"):
                why = why or _why_it_may_have_a_source(problem.path, sources_in(os.path.dirname(problem.path)))
        except OSError as error:
            why = f"it can't be read here ({error.strerror})"
        if why:
            found.kept[problem.path] = why
        else:
            found.junk.append(Junk(problem, size_bytes, look))
    found.most = _most([junk.problem for junk in found.junk], view)
    found.junk = list({junk.look: junk for junk in found.junk}.values())
    return found


def remove(listed: Cleaning, again: Cleaning, batch: TrashBatch) -> Iterator[tuple[Junk, str | None]]:
    """Each one, and why it stays if it does. `again` is a later look, so each verdict falls between two looks."""
    still = {junk.look for junk in again.junk}
    for junk in listed.junk:
        path = junk.problem.path
        try:
            is_same = _look_at(path)[1] == junk.look and junk.look in still
            if is_same:
                batch.take(path)
        except OSError as error:
            yield junk, f"it can't be moved ({error.strerror})"
        else:
            yield junk, None if is_same else "it or its source has changed meanwhile"


def _why_it_may_have_a_source(path: str, sources: Mapping[str, str]) -> str | None:
    """Some drives find a name in another letter case or Unicode form."""
    own = _name(path).stem
    twin = sources.get(_folded(own))
    return f"it may belong to {twin}" if twin and stem_of(twin) != own else None


def _sources_in(dir: str) -> dict[str, str]:
    return {_folded(stem_of(name)): name for name in filter(_is_source, os.listdir(dir))}


def _folded(name: str) -> str:
    return composed(name).casefold()


def _is_source(path: str) -> bool:
    return extension_of(path) in (*images.EXTENSIONS, *video.EXTENSIONS)


def _look_at(path: str) -> tuple[int, tuple[object, ...]]:
    """Through whichever linked folder it is reached, a file looks the same."""
    info, (folder, name) = os.lstat(path), os.path.split(path)
    return size_of(Path(path)), (os.path.realpath(folder), name, info.st_ino, info.st_size, info.st_mtime_ns)


def _of_folder(check: FolderCheck) -> _InScope:
    problems, paths = [problem for problem in check.problems() if problem.clean], check.paths()
    sources = list(filter(_is_source, paths))
    cache_paths = [*filter(layout_of, paths), *(each.path for each in problems if each.kind == CORRUPT_CACHE.name)]
    model, notes = check.model, list[str]()
    if model:
        problems = [problem for problem in problems if _name(problem.path).model == model]
        cache_paths = [path for path in cache_paths if _name(path).model == model]
    described = {path for path in cache_paths if keeper_of(os.path.dirname(path))}
    for trainer in TRAINERS.values():
        if mark := next((path for path in paths if os.path.basename(path).startswith(trainer.cache_marks)), None):
            notes.append(f"{mark} shows caches of {trainer.title}. To judge them, give its file.")
    if check.cache_dir:
        return _InScope(problems, cache_paths, sources, {}, notes, described)
    filled = set(map(os.path.dirname, sources))
    named = [path for path in cache_paths if _name(path).role != "other" and path not in described]
    for dir in sorted(set(map(os.path.dirname, named)) - filled):
        notes.append(f"{dir} has caches but no images. To judge them, give --cache-dir or the trainer's file.")
    others = [problem for problem in problems if problem.path not in described]
    return _InScope(
        problems, cache_paths, sources, dict(_needed_elsewhere(others, cache_paths, sources)), notes, described
    )


def _needed_elsewhere(problems: list[Problem], cache_paths: list[str], sources: list[str]) -> Iterator[tuple[str, str]]:
    """A folder of images may be the cache folder of another, too."""
    homes: dict[str, set[str]] = defaultdict(set)
    for source in sources:
        homes[stem_of(source)].add(os.path.dirname(source))
    cached = {(os.path.dirname(path), _name(path).stem, _name(path).model) for path in cache_paths}
    for path in (problem.path for problem in problems if problem.kind == ORPHAN_CACHE.name):
        name, layout = _name(path), layout_of(path)
        uncached = [dir for dir in homes.get(name.stem, ()) if (dir, name.stem, name.model) not in cached]
        if uncached and layout and layout.is_the_dataset:
            yield path, f"it may belong to {name.stem} in {uncached[0]}"


def _of_config(check: ConfigCheck) -> _InScope:
    problems, notes, runs = list(check.problems()), [], check.runs
    is_apart = any(run.dataset.cache_dir not in (None, each.image_dir) for run in runs for each in run.dataset.subsets)
    for problem in problems:
        is_lost = problem.kind == EMPTY_DATASET.name and (is_apart or not os.path.exists(problem.path))
        if is_lost or (problem.severity == "error" and problem.scope is ProblemScope.CONFIG):
            raise JobError(f"Nothing is removed until this is mended. {problem.path}: {problem.message}")
    if any(run.has_several_models for run in runs):  # Another model's caches may be for another dataset file.
        problems = [problem for problem in problems if problem.clean != "unused"]
        notes.append("There are caches for several models, so --unused needs --model too.")
    fitting = set[str]()  # for some dataset of the file
    for run in runs:
        fitting |= run.uses.keys() - {problem.path for problem in run.problems if problem.kind == UNFIT_CACHE.name}
    problems = [problem for problem in problems if problem.kind != UNFIT_CACHE.name or problem.path not in fitting]
    described = {each.path for each in check.described_caches}
    problems = [each for each in problems if each.clean and (each.path in described or check.folders.file(each.path))]
    problems += (spare(each) for each in check.described_caches if each.is_used is False)
    sources = [path for run in runs for path, use in run.uses.items() if use.is_source]
    return _InScope(problems, list(check.caches), sources, {}, notes, described)


def _name(path: str) -> names.CacheName:
    return names.parse(os.path.basename(path), ())


def _why_it_may_be_no_cache(problem: Problem, source_stems: set[str]) -> str | None:
    """Goes by the file as it is now. A model can have any name, but its keys are not a cache's."""
    path, layout = problem.path, layout_of(problem.path)
    name = names.parse(os.path.basename(path), source_stems)
    unsure = "it may be a model, or other data"
    if not (layout and os.path.isfile(path)):
        return unsure
    is_named_so = name.role != "other" and name.model in (*layout.models, *[""] * (name.stem in source_stems))
    try:
        with open(path, "rb") as file:
            keys = File(path, Kind.CACHE, keys=caches.read(path, file, 0).keys).key_names
    except TooLarge:
        return unsure
    except BadFile:
        is_sure = name.stem in source_stems or not layout.is_the_dataset or not os.path.getsize(path)
        return None if is_named_so and is_sure else unsure
    if problem.kind == CORRUPT_CACHE.name:
        return "it can be read now"
    if are_a_models(keys):
        return unsure
    if name.role == "text":
        return None if is_named_so and len(keys) <= _MOST_KEYS_OF_A_TEXT_CACHE else unsure
    marks = ["latents"] if is_named_so else layout.latent_marks
    return None if marks and all(any(key.startswith(mark) for key in keys) for mark in marks) else unsure


def _most(going: list[Problem], view: _InScope) -> str | None:
    """A copy that drops times may make all latents look old, and no text cache, so each sort is counted too."""

    def sort_of(path: str) -> str:
        return "text cache" if _name(path).role == "text" else "latent"

    named = {path for path in view.caches if _name(path).role != "other"}.union(view.described)
    totals = Counter(map(sort_of, named.union(problem.path for problem in going)))
    stale = Counter(sort_of(problem.path) for problem in going if problem.kind == STALE_CACHE.name)
    shares = [("cache", len(going), totals.total()), *((sort, stale[sort], totals[sort]) for sort in stale)]
    most = ((noun, count, total) for noun, count, total in shares if count > max(_FEW, total / 2))
    return next((f"{count:,} of {counted(total, noun)}" for noun, count, total in most), None)
