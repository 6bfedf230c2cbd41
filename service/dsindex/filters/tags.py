"""What a tag is: a comma-separated part of a caption, without its outer white space, in any letter case."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, compress, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


def folded(text: str) -> str:
    """One spelling for all letter cases and Unicode forms, and for the no-break space of pasted text."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold()).replace("\xa0", " ")


def tags_in(caption: str) -> set[str]:
    return set(map(str.strip, caption.split(","))) - {""}


class TagTable(NamedTuple):
    """The tags of some files. `words` has each distinct one, between commas, and a tag's number is its place there.

    `numbers` holds the tags of the first file, then those of the second, and so on. `lengths` says how many each has.
    """

    words: str
    numbers: NDArray[np.integer[Any]]
    lengths: NDArray[np.integer[Any]]

    @classmethod
    def of(cls, captions: Iterable[str]) -> "TagTable":
        tags, number_of = list(map(tags_in, captions)), defaultdict[str, int](count().__next__)
        numbers = np.fromiter(map(number_of.__getitem__, chain.from_iterable(tags)), np.int64)
        return cls(",".join(["", *number_of, ""]), numbers, np.fromiter(map(len, tags), np.int64))

    def has(self, tag: str) -> NDArray[np.bool_]:
        found = np.zeros(len(self.lengths), bool)
        if (place := self.words.find(f",{tag},")) >= 0:
            places = np.flatnonzero(self.numbers == self.words.count(",", 0, place))
            found[np.searchsorted(np.cumsum(self.lengths, dtype=np.int64), places, "right")] = True
        return found

    def counts(self, kept: NDArray[np.bool_]) -> tuple[list[str], NDArray[np.intp]]:
        """The tags that any of the `kept` files has, and how many have each."""
        counts, words = np.bincount(self.numbers[np.repeat(kept, self.lengths)]), self.words.split(",")[1:-1]
        return words if kept.all() else list(compress(words, counts.tolist())), counts[counts > 0]
