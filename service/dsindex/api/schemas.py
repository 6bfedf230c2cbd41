"""The shapes of the core routes' requests and answers, with the examples that OpenAPI shows."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from dsindex.model import MAX_SIDE

MAX_ITEMS = 200_000
Side = Annotated[int, Field(ge=0, le=MAX_SIDE)]


def example(**value: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [value]})


class Caveats(BaseModel):
    unverified: int = Field(description="Sizes taken from cache names, whose headers are still to be read.")
    offline: bool = Field(description="A drive in scope is away, and the answer is what was last known.")
    unreadable_folders: int = Field(0, description="Folders in scope that can't be read, and may be out of date.")


class Bucket(BaseModel):
    model_config = example(width=1360, height=768, images=35, mean_crop=0.004, worst_crop=0.02, upscaled=1)
    width: int
    height: int
    images: int
    mean_crop: float
    worst_crop: float
    upscaled: int
    batches: int | None = None
    remainder: int | None = Field(None, description="Images in the bucket's last, short batch.")


class TrainerDefault(BaseModel):
    policy: str
    buckets: int
    mean_crop: float


class Buckets(Caveats):
    """Also echoes the bucket parameters, as resolved."""

    images: int
    unassigned: int
    mean_crop: float
    worst_crop: float
    upscaled: int
    batches: int | None = None
    buckets: list[Bucket]
    trainer_default: TrainerDefault | None = None


class AssignRequest(BaseModel):
    model_config = example(sizes=[[1920, 1080], [0, 100]])
    sizes: list[tuple[Side, Side]] = Field(max_length=MAX_ITEMS, fail_fast=True)


class Assignments(BaseModel):
    """Also echoes the bucket parameters, as resolved."""

    model_config = example(assignments=[[1360, 768, 1365, 768], None])
    assignments: list[Annotated[list[int], Field(min_length=4, max_length=4)] | None]
