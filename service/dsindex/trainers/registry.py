"""The trainers, and the bucket policies. Nothing here touches a drive or the index."""

import os
from importlib import import_module

from dsindex.buckets import Bucketing, BucketPolicy, Histogram, Params, custom, optimal
from dsindex.errors import Invalid

from . import PACKAGES
from .base import CacheLayout, RepeatFolders, Trainer

_ALL: list[Trainer] = [import_module(f".{package}.trainer", __package__).TRAINER for package in PACKAGES]
DEFAULT = _ALL[0]
TRAINERS = {trainer.policy.name: trainer for trainer in _ALL}
POLICIES = {each.name: each for each in (*(trainer.policy for trainer in _ALL), custom.POLICY, optimal.POLICY)}
_CACHE_OWNERS = {trainer.caches.extension: trainer for trainer in reversed(_ALL) if trainer.caches}
_CACHE_FOLDERS = {name: trainer for trainer in _ALL for name in trainer.cache_folders}


def policy_of(params: Params) -> BucketPolicy:
    return POLICIES[params.policy or DEFAULT.policy.name]


def build(params: Params, sizes: Histogram | None = None) -> Bucketing:
    """Raises Invalid where the trainer would refuse to start."""
    policy = policy_of(params)
    for name, field in Params.model_fields.items():
        # A parameter that would do nothing is an error, so that nobody believes it took effect.
        if not policy.accepts(name) and getattr(params, name) != field.default:
            raise Invalid(f"policy={policy.name} does not take `{name}`. Leave it out, or change the policy.")
    step_for = policy.step_for or DEFAULT.policy.step_for
    assert step_for
    usual_step = step_for(params.architecture)
    params = params.but(policy=policy.name, step=params.step or usual_step, exif=params.exif or policy.exif)
    return policy.build(params, sizes or Histogram.of([]))


def maker_of(cache_name: str) -> Trainer | None:
    return _CACHE_OWNERS.get("." + cache_name.rpartition(".")[2])


def layout_of(cache_name: str) -> CacheLayout | None:
    maker = maker_of(cache_name)
    return maker.caches if maker else None


def keeper_of(dir: str) -> Trainer | None:
    """The trainer of which this is one of the `cache_folders`."""
    return _CACHE_FOLDERS.get(os.path.basename(dir))


def owner_of(model: str) -> Trainer:
    """The trainer that names its caches with this suffix."""
    known = []
    for trainer in _ALL:
        if trainer.caches and model in trainer.caches.models:
            return trainer
        known += [f"{trainer.title} has {', '.join(trainer.caches.models)}"] if trainer.caches else []
    raise Invalid(f"model: {model!r} is no suffix of cache names. {'; '.join(reversed(known))}.")


def with_repeat_folders() -> tuple[Trainer, RepeatFolders]:
    """The trainer that `--train-data-dir` is for."""
    return next((trainer, trainer.repeat_folders) for trainer in _ALL if trainer.repeat_folders)
