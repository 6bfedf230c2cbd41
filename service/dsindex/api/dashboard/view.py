"""The one record of what the page shows. The address, the form, the choices and the figures all come from it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

from pydantic import TypeAdapter, ValidationError

from dsindex.buckets import Params
from dsindex.catalogue import why_unknown
from dsindex.errors import Invalid
from dsindex.filters import REPEATABLE, Filters
from dsindex.trainers import registry

from ..common import PolicyQuery

BARS = {"bucket": "Bucket", "shape": "Aspect ratio"}  # Only a click sets these.
_PLACES = ("start", "videos", "folders", "others", "open")  # the first that each list shows, and the large picture
_FIELDS = {**Params.model_fields, **Filters.model_fields}
_KEYS = ("dir", *_FIELDS, *BARS, "order", *_PLACES)
LABELS = {name: field.title for name, field in _FIELDS.items() if field.title} | BARS | {
    "dir": "Folder", "policy": "Policy", "resolution": "Resolution", "step": "Step", "exif": "EXIF",
}  # fmt: skip
# A parameter in a message: in backticks, at its start, or with an underscore. What is in quotes is the user's.
_PARAMETER = re.compile(r"'[^']*'|`(\w+)`|^([a-z]+)\b(?!_)|\b([a-z]+(?:_[a-z]+)+)\b")
_FLAG = TypeAdapter(bool)


class Choice(NamedTuple):
    """`without` is the link that takes it back."""

    label: str
    value: str
    without: str


class PageView:
    """`values` holds the address. `faults` says, by field, why a value is left out of the figures.

    `notices` are about the view as a whole.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.values: dict[str, str] = {}
        for key, value in ((key, _as_meant(value)) for key, value in pairs if value.strip()):
            earlier = self.values.get(key) if key in REPEATABLE else None
            self.values[key] = f"{earlier}, {value}" if earlier else value
        self.faults: dict[str, str] = {}
        unknown = [key for key in self.values if key not in _KEYS]
        self.notices = [f"The address had `{key}`, which means nothing here." for key in unknown]
        self.policy = registry.POLICIES.get(self.values.get("policy", ""), registry.DEFAULT.policy)
        left_over = [name for name in Params.model_fields if not self.policy.accepts(name)]  # from another policy
        self.values = {key: value for key, value in self.values.items() if key not in (*unknown, *left_over)}
        self.dir, self.params, self.filters = self.values.get("dir", ""), self._params(), self._filters()

    @property
    def in_force(self) -> Mapping[str, str]:
        return {key: value for key, value in self.values.items() if key not in self.faults}

    @property
    def choices(self) -> Iterator[Choice]:
        """All that narrows the view."""
        for key in (key for key in ("dir", *Filters.model_fields, *BARS) if key in self.in_force):
            parts = getattr(self.filters, key) or () if key in REPEATABLE else [self.values[key]]
            for part in parts:
                yield Choice(LABELS[key], part, self.link(**{key: ", ".join(each for each in parts if each != part)}))

    def start(self, of: str) -> int:
        return int(number) if re.fullmatch("[0-9]{1,9}", number := self.values.get(of, "")) else 0

    def keep_within(self, of: str, total: int, at_once: int) -> int:
        """Gives where the list starts. If it has shrunk, that is now its last page."""
        if (start := self.start(of)) >= total:
            start = max(total - 1, 0) // at_once * at_once
        self.values[of] = str(start or "")
        return start

    def link(self, **changes: object) -> str:
        """The same view but for these. Any change but of a place starts the lists anew."""
        dropped = () if changes.keys() <= set(_PLACES) else _PLACES
        values = {key: value for key, value in self.values.items() if key not in dropped} | changes
        return "?" + urlencode({key: values[key] for key in _KEYS if values.get(key)}, errors="surrogateescape")

    def link_with_tag(self, tag: str) -> str:
        return self.link(tag=", ".join(dict.fromkeys([*(self.filters.tag or ()), tag])))

    def _params(self) -> Params:
        """A faulty value is left out, and the others stay."""
        for name in (name for name in self.values.keys() & _FIELDS if _FIELDS[name].annotation is bool):
            with suppress(ValidationError):
                is_set = _FLAG.validate_python(self.values[name])
                self.values[name] = "" if is_set == _FIELDS[name].default else str(is_set).lower()
        if not any(self.values.get(name) for name in self.policy.takes if name != "architecture"):
            self.values |= self.policy.example
        self.values = {key: value for key, value in self.values.items() if value}
        while True:
            given = {key: value for key, value in self.in_force.items() if key in Params.model_fields}
            stand_ins = self.policy.example if self.faults.keys() & set(self.policy.takes) else {}
            try:
                return PolicyQuery.model_validate({**stand_ins, **given}).resolved()
            except (Invalid, ValidationError) as error:
                settings = [name for name in given if name != "policy" or given[name] != self.policy.name]
                culprit = next((name for name in (*_named_in(error), *settings) if name in settings), None)
                if culprit is None:
                    self.values |= self.policy.example
                    return PolicyQuery(policy=self.policy.name, **self.policy.example).resolved()
                instead = self.policy.example.get(culprit, "the default")
                self.faults[culprit] = f"{in_the_forms_words(error)} The figures are for {instead}."

    def _filters(self) -> Filters:
        valid: dict[str, Any] = {}
        for name in (name for name in Filters.model_fields if name in self.values):
            text = self.values[name]
            value = [tag.strip() for tag in text.split(",") if tag.strip()] if name in REPEATABLE else text
            try:
                filters = Filters.model_validate(valid | {name: value})
                if why := filters.why_none_pass or (filters.problem and why_unknown(filters.problem)):
                    raise Invalid(why)
                valid[name] = value
            except (Invalid, ValidationError) as error:
                self.faults[name] = f"{in_the_forms_words(error)} This filter is left out."
        return Filters.model_validate(valid)


def as_typed(value: str) -> str:
    """For a field, which can hold neither a line break nor a byte that is not UTF-8. `_as_meant` reverses it."""
    return re.sub("[\0-\x1f\udc80-\udcff]", lambda match: f"␛{ord(match[0]) & 0xFF:02X}", value.replace("\n", "↵"))


def _as_meant(value: str) -> str:
    def character(match: re.Match[str]) -> str:
        return bytes.fromhex(match[1]).decode(errors="surrogateescape")

    return re.sub("␛([0-9A-F]{2})", character, value.replace("↵", "\n"))


def _named_in(error: Invalid | ValidationError) -> list[str]:
    if isinstance(error, ValidationError):
        return [str(error.errors()[0]["loc"][0])]
    return [match[match.lastindex or 0] for match in _PARAMETER.finditer(str(error))]


def in_the_forms_words(error: Invalid | ValidationError) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        fault = first["msg"].partition(", unable")[0].replace("valid integer", "whole number").partition(" ")[2]
        return f"{LABELS.get(str(first['loc'][0]), first['loc'][0])} {fault}."
    return _PARAMETER.sub(lambda match: LABELS.get(match[match.lastindex or 0], match[0]), str(error))
