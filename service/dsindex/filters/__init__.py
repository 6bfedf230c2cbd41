"""The filters. Each field of `Filters` is a parameter of the routes, a flag of the commands and a dashboard control."""

import math
import unicodedata
from collections.abc import Callable
from enum import Flag, auto
from fnmatch import fnmatch
from functools import reduce
from operator import or_
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationInfo

from dsindex.buckets import Ints
from dsindex.buckets.custom import parse_ratio
from dsindex.errors import Invalid
from dsindex.model import MAX_SIDE

from .page import Mask, Page
from .tags import folded


class Needs(Flag):
    """What a filter looks at."""

    NOTHING = 0
    SIZES = auto()
    BUCKETS = auto()
    PROBLEMS = auto()
    NAMES = auto()
    TAGS = auto()
    TEXT = auto()


class Test(NamedTuple):
    """From a page and one value of a filter to the files that pass."""

    keeps: Callable[[Page, Any], Mask]
    needs: Needs = Needs.SIZES


def _ratio(text: str) -> float:
    return parse_ratio(text.strip(), "ratio")


def _ratio_or_number(bound: str | float) -> float:
    return _ratio(bound) if isinstance(bound, str) else bound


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


def _without_percent_sign(value: object) -> object:
    return value.strip().removesuffix("%") if isinstance(value, str) else value


def _short_side(page: Page) -> Ints:
    return np.minimum(page.width, page.height)


def _is_cropped(page: Page, least_percent: float) -> Mask:
    assert page.crop is not None
    return np.round(100 * page.crop, 9) >= least_percent


def _has_frames(page: Page, least: int, most: float = math.inf) -> Mask:
    return page.alike(False) if page.frames is None else (page.frames >= least) & (page.frames <= most)


def _has_problem(page: Page, _kind: str) -> Mask:
    return page.alike(True) if page.has_problem is None else page.has_problem


def _named(page: Page, pattern: str) -> Mask:
    pattern = unicodedata.normalize("NFC", pattern)
    return np.array([fnmatch(unicodedata.normalize("NFC", name), pattern) for name in page.names], bool)


def _field(title: str, description: str, **limits: Any) -> Any:
    return Field(None, title=title, description=description, **limits)


_Count = Annotated[int, Field(ge=0, le=MAX_SIDE)] | None
_Percent = Annotated[float, Field(ge=0, le=100), BeforeValidator(_without_percent_sign)] | None
_Ratio = Annotated[str, Field(max_length=32), AfterValidator(_is_ratio)] | None
_Text = Annotated[str, Field(min_length=1, max_length=4096)]
_Tags = Annotated[list[Annotated[_Text, AfterValidator(_is_tag)]], Field(max_length=256)] | None


class Filters(BaseModel):
    """All that are set must hold. Bounds are inclusive."""

    min_width: Annotated[_Count, Test(lambda page, least: page.width >= least)] = _field(
        "Width from", "Only those at least this wide."
    )
    max_width: Annotated[_Count, Test(lambda page, most: page.width <= most)] = _field(
        "Width up to", "Only those at most this wide."
    )
    min_height: Annotated[_Count, Test(lambda page, least: page.height >= least)] = _field(
        "Height from", "Only those at least this high."
    )
    max_height: Annotated[_Count, Test(lambda page, most: page.height <= most)] = _field(
        "Height up to", "Only those at most this high."
    )
    min_short_side: Annotated[_Count, Test(lambda page, least: _short_side(page) >= least)] = _field(
        "Short side from", "Only those whose shorter side is at least this long."
    )
    max_short_side: Annotated[_Count, Test(lambda page, most: _short_side(page) <= most)] = _field(
        "Short side up to", "Only those whose shorter side is at most this long."
    )
    min_ratio: Annotated[_Ratio, Test(lambda page, least: page.width / page.height >= _ratio(least))] = _field(
        "Ratio from", "The least width over height, like 4:3 or 1.33."
    )
    max_ratio: Annotated[_Ratio, Test(lambda page, most: page.width / page.height <= _ratio(most))] = _field(
        "Ratio up to", "The greatest width over height."
    )
    min_crop: Annotated[_Percent, Test(_is_cropped, Needs.SIZES | Needs.BUCKETS)] = _field(
        "Crop % from", "Only those of which their bucket crops at least this percentage."
    )
    min_frames: Annotated[_Count, Test(_has_frames)] = _field(
        "Frames from", "Only videos with at least so many frames."
    )
    max_frames: Annotated[_Count, Test(lambda page, most: _has_frames(page, 0, most))] = _field(
        "Frames up to", "Only videos with at most so many frames."
    )
    problem: Annotated[_Text | None, Test(_has_problem, Needs.PROBLEMS)] = _field(
        "Problem", "Only those with this kind of problem, in themselves or in a caption, mask or cache."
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
    def why_none_pass(self) -> str | None:
        """For a person, whose slip it is likely to be."""
        for low, high in _RANGES.items():
            least, most = getattr(self, low), getattr(self, high)
            if least is not None and most is not None and _ratio_or_number(least) > _ratio_or_number(most):
                return f"{low} ({least}) is above {high} ({most}), so nothing could pass. Swap them."
        if self.name and not set(self.name) & set(".*?["):
            return f"name: {self.name!r} would have to match a whole name, with its extension. Try {self.name + '*'!r}."
        return None

    @property
    def given_filters(self) -> dict[str, Any]:
        return {name: value for name in TESTS if (value := getattr(self, name)) not in (None, [])}

    @property
    def needs(self) -> Needs:
        return reduce(or_, (TESTS[name].needs for name in self.given_filters), Needs.NOTHING)

    @property
    def needs_of_rows(self) -> Needs:
        """What the stored counts of sizes can't tell."""
        return self.needs & (Needs.NAMES | Needs.TAGS | Needs.TEXT)

    @property
    def needs_only_sizes(self) -> bool:
        return self.needs in Needs.SIZES | Needs.BUCKETS

    @property
    def needs_captions(self) -> bool:
        return bool(self.needs & (Needs.TAGS | Needs.TEXT))

    def without(self, need: Needs) -> "Filters":
        kept = {name: value for name, value in self.given_filters.items() if not need & TESTS[name].needs}
        return Filters.model_construct(**kept)

    def keeps(self, page: Page) -> Mask:
        """There is no telling about a file whose caption or size can't be read, so it passes no filter of those."""
        kept = page.width > 0 if Needs.SIZES in self.needs else page.alike(True)
        for name, value in self.given_filters.items():
            for each in value if name in REPEATABLE else [value]:
                with np.errstate(invalid="ignore"):
                    kept &= TESTS[name].keeps(page, each)
        if self.needs_captions:
            kept[page.unread] = False
        return kept


TESTS = {
    name: next(each for each in field.metadata if isinstance(each, Test))
    for name, field in Filters.model_fields.items()
}
REPEATABLE = {name for name, test in TESTS.items() if test.needs == Needs.TAGS}
_RANGES = {name: high for name in TESTS if (high := name.replace("min_", "max_")) in TESTS and high != name}
