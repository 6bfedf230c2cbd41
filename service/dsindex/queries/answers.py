"""What the answers have in common, and their JSON. Each is a model beside its query, which OpenAPI shows too."""

import json
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, Field

from dsindex.model import Caveats, Scope


def example(**value: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [value]})


class Answer(BaseModel):
    """The fields of `Caveats`. A field that was never set is left out of the JSON."""

    unverified: int = Field(description="Sizes taken from cache names, whose headers are still to be read.")
    offline: bool = Field(description="A drive in scope is away, and the answer is what was last known.")
    unreadable_folders: int = Field(description="Folders in scope that can't be read, and may be out of date.")
    unreadable_images: int = Field(description="Images in scope that are left out, being empty, damaged or denied.")
    unreadable_videos: int = Field(description="The same of videos.")
    skipped_videos: int = Field(description="Videos in scope that are not read, for want of the `video` extra.")


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError:
        # orjson refuses the surrogate escapes that stand for a name's non-UTF-8 bytes.
        return json.dumps(value, separators=(",", ":")).encode()


def last_line(scope: Scope, caveats: Caveats, **figures: Any) -> bytes:
    """Take `caveats` before the first line: a size that is verified by now may have gone out unverified."""
    return line({"end": True, **caveats, "changed": scope.has_changed(), **figures})


def line(value: Any) -> bytes:
    return dumps(value) + b"\n"
