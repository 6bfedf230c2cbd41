"""The keys of a dataset file that decide its buckets and batches."""

import re

from pydantic import ValidationError

from dsindex.buckets import Bucketing, BucketPolicy, Histogram, Params, parse_size
from dsindex.errors import Invalid
from dsindex.model import Size
from dsindex_client import Policy

from ..base import RunOptions, Table
from ..schema import FLAG, SIDES, WHOLE

KEYS = {"resolution": SIDES, "batch_size": WHOLE, "enable_bucket": FLAG, "bucket_no_upscale": FLAG}
# Our parameters, and the key that each stands for.
_KEY_OF = {
    "resolution": "resolution",
    "enable_bucket": "enable_bucket",
    "no_upscale": "bucket_no_upscale",
    "step": "bucket_reso_steps",
    "min_side": "min_bucket_reso",
    "max_side": "max_bucket_reso",
}
OPTIONS = (*_KEY_OF, "architecture", *RunOptions._fields)


def size_in(sides: int | list[int]) -> Size:
    return Size(*sides) if isinstance(sides, list) else Size(sides, sides)


def of_options(options: RunOptions) -> Table:
    """They fill in for keys that a dataset file leaves out, as the trainer's own flags would."""
    given = {key: options.policy.get(name) for name, key in _KEY_OF.items()}
    if "resolution" in options.policy:
        given["resolution"] = list(parse_size(str(options.policy["resolution"]), "--resolution"))
    given |= {key: getattr(options, key) for key in ("batch_size", "caption_extension", "cache_latents")}
    if options.cache_latents is False:
        given["cache_latents_to_disk"] = False
    return {key: value for key, value in given.items() if value is not None}


def policy_in(values: Table, trainer: str) -> Policy:
    sides, enabled = values["resolution"], values.get("enable_bucket", False)
    resolution = "x".join(map(str, sides)) if isinstance(sides, list) else str(sides)
    no_upscale = enabled and values.get("bucket_no_upscale", False)
    return Policy(policy=trainer, resolution=resolution, enable_bucket=enabled, no_upscale=no_upscale)


def batch_size_in(values: Table, where: str) -> int:
    batch_size: int = values.get("batch_size", 1)
    if batch_size < 1:
        raise Invalid(f"batch_size = {batch_size} for {where} should be 1 or more.")
    return batch_size


def bucketing_of(rule: BucketPolicy, policy: Policy) -> Bucketing:
    """Raises Invalid, in the words of the dataset file."""
    assert rule.step_for
    try:
        params = Params.model_validate({"step": rule.step_for(policy.get("architecture")), **policy})
        return rule.build(params, Histogram.of([]))
    except ValidationError as error:
        message = "{loc[0]} = {input}: {msg}.".format_map(error.errors()[0])
    except Invalid as error:
        message = str(error)
    raise Invalid(re.sub(r"\b(min_side|max_side)\b|^step\b", lambda name: _KEY_OF[name[0]], message))
