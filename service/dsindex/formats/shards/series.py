"""Formats whose sets are numbered files: find the series, the numbers that they lack, and the short shards."""

import os
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median_high
from typing import NamedTuple

from dsindex.catalogue import ProblemKind
from dsindex.model import Shard

from .base import Member, ShardFormat, ShardSet

# Beyond this, the numbers are dates or ids rather than a count.
_MAX_MISSING = 100_000
_SHORT = 0.75
_SHORT_SHARD = ProblemKind("shard_short", "warning", "Unless its writer just ran out of data, write it again.")


class SeriesName(NamedTuple):
    """`prefix + digits + suffix` is the file's name. `total` is what follows `-of-`."""

    prefix: str
    digits: str
    suffix: str
    total: int | None

    @property
    def number(self) -> int:
        return int(self.digits or 0)


class Series(NamedTuple):
    """`numbers` maps each name, there or missing, to its number. A lone file has none, and no `next_number`."""

    title: str
    pattern: str
    numbers: Mapping[str, int | None]
    next_number: int | None = None
    total: int | None = None


class SeriesFormat(ShardFormat):
    noun: str  # what it calls its samples
    extension: str  # of the shards that it writes
    has_equal_shards = True  # where they are numbered without a total, so that even a short last one is suspect

    @abstractmethod
    def parse(self, name: str) -> SeriesName | None: ...

    @abstractmethod
    def title(self, prefix: str) -> str:
        """`train` for `train-` and the like."""

    @abstractmethod
    def fields(self, row: Shard) -> list[str]: ...

    def matches(self, name: str) -> bool:
        return self.parse(name) is not None

    def shard_names(self, groups: Sequence[str]) -> list[str]:
        totals = Counter(groups).items()
        return [f"{group}-{n:05d}-of-{total:05d}{self.extension}" for group, total in totals for n in range(total)]

    def sets(self, dir: str, rows: Mapping[str, Shard]) -> list[ShardSet]:
        """By name. Series that would share a name go by their pattern, like `train-*-of-00003`."""
        alike: dict[tuple[str, str, bool], dict[str, SeriesName]] = defaultdict(dict)
        for name in rows:
            if parts := self.parse(name):
                alike[parts.prefix, parts.suffix, bool(parts.digits)][name] = parts
        found = [self._as_set(dir, series, rows) for files in alike.values() for series in self._series(files)]
        titles = Counter(one.name for one in found)
        for one in found:
            one.name = one.name if one.name and titles[one.name] == 1 else one.pattern
        return sorted(found, key=lambda one: one.name)

    def _series(self, files: dict[str, SeriesName]) -> list[Series]:
        numbers = {parts.number for parts in files.values()}
        prefix, digits, suffix, total = min(files.values(), key=lambda parts: parts.number)
        # Some writers count `-of-` series from 1.
        first = int(total in numbers and 0 not in numbers)
        end = max(numbers) + 1 if total is None else first + total
        has_few_gaps = end - len(numbers) <= _MAX_MISSING
        # `imagenet2012.tfrecord` is not the last of 2,013, nor a lone `data_v2.tfrecord` the last of three.
        is_count = total is not None or digits.startswith("0") or (len(digits) == 1 and len(files) > 1)
        if not digits or (len(files) == 1 and not (is_count and has_few_gaps)):
            return [Series(self.title(prefix + digits), name, {name: None}) for name in files]
        members = {name: files[name].number for name in sorted(files)}
        if is_count and has_few_gaps:
            members |= {f"{prefix}{n:0{len(digits)}d}{suffix}": n for n in range(first, end) if n not in numbers}
        in_order = {name: members[name] for name in sorted(members, key=members.__getitem__)}
        return [Series(self.title(prefix), f"{prefix}*{suffix}", in_order, max(numbers) + 1, total)]

    def _as_set(self, dir: str, series: Series, rows: Mapping[str, Shard]) -> ShardSet:
        members, faults = [], []
        for name, number in series.numbers.items():
            row = rows.get(name)
            members.append(member := Member.of(name, row, row.located if row else 0))
            member.number, member.good_bytes, member.short = number, row.good_bytes if row else None, False
        for member, usual in _short(members, is_numbered=self.has_equal_shards and series.total is None):
            member.short = True
            message = f"The shard is valid, but holds {member.samples:,} {self.noun} where its siblings hold {usual:,}."
            faults.append(_SHORT_SHARD.at(os.path.join(dir, member.name), message))
        redo = {member.number for member in members if member.needs_redoing and member.number is not None}
        fields = next((self.fields(member.row) for member in members if member.row and member.samples), [])
        return ShardSet(format=self.name, dir=dir, name=series.title, pattern=series.pattern, shards=members,
                        fields=fields, faults=faults, next_number=series.next_number, redo=sorted(redo))  # fmt: skip


def _short(members: Sequence[Member], *, is_numbered: bool) -> Iterator[tuple[Member, int]]:
    """Shards are cut by count, or else by bytes or evenly, and then a valid one may differ somewhat."""
    if not (valid := [member for member in members if member.state == "ok"]):
        return
    usual = median_high(member.samples for member in valid)
    usual_bytes = median_high(member.size_bytes or 0 for member in valid)
    is_cut_by_count = is_numbered and 2 * sum(member.samples == usual for member in valid) >= len(valid)
    for member in valid:
        has_few = member.samples < min(_SHORT * usual, usual - 1)
        is_far_below = has_few and (member.size_bytes or 0) < _SHORT * usual_bytes
        is_remainder = not is_numbered and member is members[-1]
        if member.samples < usual and (is_cut_by_count or is_far_below) and not is_remainder:
            yield member, usual
