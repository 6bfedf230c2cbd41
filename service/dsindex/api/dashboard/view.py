"""What the page's address asks for. It holds the whole view, so links, Back and a reload need nothing else."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from pydantic import ValidationError

from dsindex.buckets import Params
from dsindex.errors import Invalid
from dsindex.filters import REPEATABLE, Filters
from dsindex.trainers import registry

from ..common import PolicyQuery

CHOICES = ("bucket", "shape", "problem", "frames")  # the bar that was clicked: one at most
_PAGES = ("start", "videos", "folders")  # the number of the first that each list shows
_FIELDS = {**Params.model_fields, **Filters.model_fields}
LABELS = {name: field.title for name, field in _FIELDS.items() if field.title} | {
    "policy": "Policy", "resolution": "Resolution", "step": "Step", "exif": "EXIF",
}  # fmt: skip
# A parameter in a message: in backticks, at its start, or with an underscore. What is in quotes is the user's.
_PARAMETER = re.compile(r"'[^']*'|`(\w+)`|^([a-z]+)\b(?!_)|\b([a-z]+_[a-z]+)\b")


class PageView:
    """`values` holds the address as the form shows it. `faults` says what was left out of the figures, and why."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.values: dict[str, str] = {}
        for key, value in pairs:
            if value.strip():
                earlier = self.values.get(key) if key in REPEATABLE else None
                self.values[key] = f"{earlier}, {value}" if earlier else value
        self.faults = [
            f"The address has `{key}`, which means nothing here."
            for key in self.values
            if key not in (*_FIELDS, *CHOICES, *_PAGES, "dir", "order")
        ]
        self.policy = registry.POLICIES.get(self.values.get("policy", ""), registry.DEFAULT.policy)
        for name in Params.model_fields:  # What is left over from another policy goes.
            if not self.policy.accepts(name):
                self.values.pop(name, None)
        if self.values.keys().isdisjoint(self.policy.takes):
            self.values |= self.policy.example
        self.dir, self.params, self.filters = self.values.get("dir", "").strip(), self._params(), self._filters()

    def start(self, of: str) -> int:
        return int(number) if re.fullmatch("[0-9]{1,9}", number := self.values.get(of, "")) else 0

    def link(self, **changes: object) -> str:
        """The same view but for these. Any change but of a page starts the lists anew, and drops the last choice."""
        dropped = (
            () if changes.keys() <= set(_PAGES) else _PAGES if changes.keys() == {"order"} else (*_PAGES, *CHOICES)
        )
        values = {key: value for key, value in self.values.items() if key not in dropped} | changes
        return "?" + urlencode({key: value for key, value in values.items() if value}, errors="surrogateescape")

    def link_with_tag(self, tag: str) -> str:
        return self.link(tag=", ".join(dict.fromkeys([*(self.filters.tag or ()), tag])))

    def _params(self) -> Params:
        try:
            return PolicyQuery.model_validate(self.values).resolved()
        except (Invalid, ValidationError) as error:
            self.faults.append(f"{in_the_forms_words(error)} The figures are for this policy's defaults.")
            return PolicyQuery(policy=self.policy.name, **self.policy.example).resolved()

    def _filters(self) -> Filters:
        valid: dict[str, Any] = {}
        for name in (name for name in Filters.model_fields if name in self.values):
            text = self.values[name]
            value = [tag.strip() for tag in text.split(",") if tag.strip()] if name in REPEATABLE else text
            try:
                Filters.model_validate({name: value})
                valid[name] = value
            except (Invalid, ValidationError) as error:
                self.faults.append(f"{in_the_forms_words(error)} That filter is left out.")
        return Filters.model_validate(valid)


def in_the_forms_words(error: Invalid | ValidationError) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        fault = first["msg"].partition(", unable")[0].replace("valid integer", "whole number").partition(" ")[2]
        return f"{LABELS.get(str(first['loc'][0]), first['loc'][0])} {fault}."
    return _PARAMETER.sub(lambda match: LABELS.get(match[match.lastindex or 0], match[0]), str(error))
