"""What a tag is: a comma-separated part of a caption, without its outer white space, in any letter case."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

KEY = np.dtype(">u8")  # so that keys sort as their bytes do


def folded(text: str) -> str:
    """One spelling for all letter cases and Unicode forms, and for the no-break space of pasted text."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold()).replace("\xa0", " ")


def tags_in(caption: str) -> set[str]:
    return set(map(str.strip, caption.split(","))) - {""}


def _key(tag: str) -> bytes:
    return hashlib.blake2b(tag.encode(errors="surrogatepass"), digest_size=KEY.itemsize).digest()


class TagTable(NamedTuple):
    """The tags of some files. Each distinct one has a hash in the sorted `keys`, and its number is its place there.

    `numbers` holds the tags of the first file, then those of the second, and so on. `lengths` says how many each has.
    `words` gives the tags themselves, which few questions need.
    """

    keys: NDArray[np.uint64]
    numbers: NDArray[np.integer[Any]]
    lengths: NDArray[np.integer[Any]]
    words: Callable[[], list[str]]

    @classmethod
    def of(cls, captions: Iterable[str]) -> "TagTable":
        tags = list(map(tags_in, captions))
        words = {_key(word): word for word in set[str]().union(*tags)}
        keys = sorted(words)
        number_of = {words[key]: number for number, key in enumerate(keys)}
        numbers = np.fromiter(map(number_of.__getitem__, chain.from_iterable(tags)), np.int64)
        return cls(
            np.frombuffer(b"".join(keys), KEY), numbers, np.fromiter(map(len, tags), np.int64), lambda: list(number_of)
        )

    def has(self, tag: str) -> NDArray[np.bool_]:
        found = np.zeros(len(self.lengths), bool)
        for number in np.flatnonzero(self.keys == np.frombuffer(_key(tag), KEY)).tolist():
            ends = np.cumsum(self.lengths, dtype=np.int64)
            found[np.searchsorted(ends, np.flatnonzero(self.numbers == number), "right")] = True
        return found

    def counts(self, kept: NDArray[np.bool_]) -> NDArray[np.intp]:
        """How many of the `kept` files have each tag."""
        return np.bincount(self.numbers[np.repeat(kept, self.lengths)], minlength=len(self.keys))
