"""The registry of trainers, and of bucket policies. Nothing here touches a drive or the index."""

from dsindex.buckets import Bucketing, BucketPolicy, Histogram, Params, custom, optimal
from dsindex.errors import Invalid

from . import ai_toolkit, diffusion_pipe, musubi, onetrainer, sd_scripts
from .base import CacheLayout, Trainer

DEFAULT = musubi.TRAINER
_MODULES = (musubi, sd_scripts, ai_toolkit, diffusion_pipe, onetrainer)
TRAINERS: dict[str, Trainer] = {module.TRAINER.policy.name: module.TRAINER for module in _MODULES}
POLICIES = {each.name: each for each in (*(one.policy for one in TRAINERS.values()), custom.POLICY, optimal.POLICY)}
_LAYOUTS = {trainer.caches.extension: trainer.caches for trainer in TRAINERS.values() if trainer.caches}


def policy_of(params: Params) -> BucketPolicy:
    return POLICIES[params.policy or DEFAULT.policy.name]


def build(params: Params, sizes: Histogram | None = None) -> Bucketing:
    """Raises Invalid where the trainer would refuse to start."""
    policy = policy_of(params)
    for name, field in Params.model_fields.items():
        # A parameter that would do nothing is an error, so that nobody believes it took effect.
        if not policy.accepts(name) and getattr(params, name) != field.default:
            raise Invalid(f"policy={policy.name} does not take `{name}`. Leave it out, or change the policy.")
    usual_step = (policy.step_for or musubi.buckets.step_for)(params.architecture)
    params = params.but(policy=policy.name, step=params.step or usual_step, exif=params.exif or policy.exif)
    return policy.build(params, sizes or Histogram.of([]))


def layout_of(cache_name: str) -> CacheLayout | None:
    return _LAYOUTS.get("." + cache_name.rpartition(".")[2])


def owner_of(model: str) -> Trainer:
    """The trainer that names its caches with this suffix."""
    known = []
    for trainer in TRAINERS.values():
        if trainer.caches and model in trainer.caches.models:
            return trainer
        known += [f"{trainer.title} has {', '.join(trainer.caches.models)}"] if trainer.caches else []
    raise Invalid(f"model: {model!r} is no suffix of cache names. {'; '.join(reversed(known))}.")
