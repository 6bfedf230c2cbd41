"""The filters. Each field of `Filters` is a parameter of the routes, a flag of the commands and a dashboard control."""

import unicodedata
from collections.abc import Callable
from enum import Flag, auto
from fnmatch import fnmatch
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, ValidationInfo

from dsindex.buckets.custom import parse_ratio
from dsindex.errors import Invalid
from dsindex.model import MAX_SIDE

from .page import Mask, Page
from .tags import folded


class Needs(Flag):
    """What a filter looks at, beside sizes."""

    NOTHING = 0
    NAMES = auto()
    TAGS = auto()
    TEXT = auto()


class Test(NamedTuple):
    """From a page and one value of a filter to the files that pass."""

    keeps: Callable[[Page, Any], Mask]
    needs: Needs = Needs.NOTHING


def _ratio(text: str) -> float:
    return parse_ratio(text.strip(), "ratio")


def _is_ratio(text: str, info: ValidationInfo) -> str:
    parse_ratio(text.strip(), str(info.field_name))
    return text


def _is_tag(text: str, info: ValidationInfo) -> str:
    if "," in text or not text.strip():
        raise Invalid(f"{info.field_name}: {text!r} is not one tag. Give each by itself, with no comma.")
    return text


def _is_pattern(text: str) -> str:
    if "/" in text:
        raise Invalid(f"name: {text!r} has a / in it, but is matched with file names alone. Choose a folder instead.")
    return text


def _named(page: Page, pattern: str) -> Mask:
    pattern = unicodedata.normalize("NFC", pattern)
    return np.array([fnmatch(unicodedata.normalize("NFC", name), pattern) for name in page.names], bool)


def _field(title: str, description: str, **limits: Any) -> Any:
    return Field(None, title=title, description=description, **limits)


_Side = Annotated[int, Field(ge=0, le=MAX_SIDE)] | None
_Ratio = Annotated[str, Field(max_length=32), AfterValidator(_is_ratio)] | None
_Text = Annotated[str, Field(min_length=1, max_length=4096)]
_Tags = Annotated[list[Annotated[_Text, AfterValidator(_is_tag)]], Field(max_length=256)] | None


class Filters(BaseModel):
    """All that are set must hold. Bounds are inclusive."""

    min_width: Annotated[_Side, Test(lambda page, least: page.width >= least)] = _field(
        "Width from", "Only those at least this wide."
    )
    max_width: Annotated[_Side, Test(lambda page, most: page.width <= most)] = _field(
        "Width up to", "Only those at most this wide."
    )
    min_height: Annotated[_Side, Test(lambda page, least: page.height >= least)] = _field(
        "Height from", "Only those at least this high."
    )
    max_height: Annotated[_Side, Test(lambda page, most: page.height <= most)] = _field(
        "Height up to", "Only those at most this high."
    )
    min_ratio: Annotated[_Ratio, Test(lambda page, least: page.width / page.height >= _ratio(least))] = _field(
        "Ratio from", "The least width over height, like 4:3 or 1.33."
    )
    max_ratio: Annotated[_Ratio, Test(lambda page, most: page.width / page.height <= _ratio(most))] = _field(
        "Ratio up to", "The greatest width over height."
    )
    tag: Annotated[_Tags, Test(lambda page, tag: page.has_tag(folded(tag).strip()), Needs.TAGS)] = _field(
        "With tags", "Only those with this tag. Repeatable."
    )
    without_tag: Annotated[_Tags, Test(lambda page, tag: ~page.has_tag(folded(tag).strip()), Needs.TAGS)] = _field(
        "Without tags", "Only those without this tag. Repeatable."
    )
    caption: Annotated[_Text | None, Test(lambda page, text: page.has_text(folded(text)), Needs.TEXT)] = _field(
        "Caption has", "Only those whose caption has this text in it."
    )
    name: Annotated[Annotated[_Text, AfterValidator(_is_pattern)] | None, Test(_named, Needs.NAMES)] = _field(
        "Name like", "Only those whose file name matches this glob, like *.png."
    )

    @property
    def given_filters(self) -> dict[str, Any]:
        return {name: value for name in TESTS if (value := getattr(self, name)) not in (None, [])}

    @property
    def needs(self) -> Needs:
        return Needs(sum({TESTS[name].needs.value for name in self.given_filters}))

    @property
    def needs_captions(self) -> bool:
        return bool(self.needs & (Needs.TAGS | Needs.TEXT))

    def keeps(self, page: Page) -> Mask:
        """There is no telling about a file whose caption can't be read, so it passes no filter of captions."""
        kept = np.ones(len(page.width), bool)
        for name, value in self.given_filters.items():
            for each in value if name in REPEATABLE else [value]:
                kept &= TESTS[name].keeps(page, each)
        if self.needs_captions:
            kept[page.unread] = False
        return kept


TESTS = {
    name: next(each for each in field.metadata if isinstance(each, Test))
    for name, field in Filters.model_fields.items()
}
REPEATABLE = {name for name, test in TESTS.items() if test.needs == Needs.TAGS}
