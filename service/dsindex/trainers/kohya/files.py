"""How both trainers find their files, and what they make of a latent's shape."""

import glob
import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from dsindex.catalogue import UNFIT_CACHE, Problem
from dsindex.model import Size

from ..base import DryRun


def can_be_globbed(dir: str) -> bool:
    """Whether a pattern that starts with this path, unescaped, finds what is in it."""
    return not glob.has_magic(dir) or fnmatchcase(dir, dir)


def starting_with(prefix: str, sorted_names: Sequence[str]) -> Iterator[str]:
    following = map(sorted_names.__getitem__, range(bisect_left(sorted_names, prefix), len(sorted_names)))
    return takewhile(lambda name: name.startswith(prefix), following)


def commonest(values: Iterable[str]) -> str | None:
    counts = Counter(values)
    return max(sorted(counts), key=counts.__getitem__, default=None)


def note_empty(run: DryRun, dir: str, nouns: str) -> None:
    where = "" if os.path.isabs(dir) else f" (looked for from {os.getcwd()})"
    run.notes.append(f"{dir}{where} is missing, or holds no {nouns} that the trainer takes.")


def unfit(shapes: Mapping[str, Size], wanted: Size | None, stride: int, can_mix: bool) -> Iterator[Problem]:
    """`shapes` holds one bucket's latents, in cells, made or still to be. If two `can_mix` in a batch, it fails."""
    stops = can_mix and len(set(shapes.values())) > 1
    for path, shape in shapes.items():
        if shape != wanted and (wanted or stops):
            made = f"It was made at {shape.width * stride}x{shape.height * stride}"
            now = f", but its bucket is now {wanted.width * stride}x{wanted.height * stride}." if wanted else "."
            effect = "A batch with another size in it stops the run." if stops else "The trainer uses it all the same."
            yield UNFIT_CACHE.to_clean(path, f"{made}{now} {effect}", "unused", stops=stops)
