"""What a run of sd-scripts does that its dataset file doesn't say, and the settings that clash with that."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dsindex.model import Problem, Severity

from ..datasets import Dataset, Launch, Sources, Subset
from ..datasets.schema import BAD_SETTING
from . import files, plan
from .dataset_file import LATEST, SKIP

# What bucket_reso_steps must be a multiple of: for full training, and for a LoRA.
_STEPS = {
    "sd": (64, 64), "sdxl": (32, 32), "hi": (32, 64), "flux": (16, 64), "sd3": (8, 32),
    "lumina": (16, 64), "anima": (16, 16),
}  # fmt: skip
_VARY_PIXELS = ("color_aug", "random_crop", "train_inpainting")
_VARY_TEXT = ("shuffle_caption", "token_warmup_step", "caption_tag_dropout_rate", "caption_dropout_rate")


class Caching(NamedTuple):
    """None where the flags are not known. `is_seen` says that such caches lie beside the images."""

    is_on: bool | None
    to_disk: bool | None
    is_seen: bool

    @property
    def is_likely(self) -> bool:
        return self.is_seen if self.is_on is None else self.is_on


class Run(NamedTuple):
    """An unknown version may be old, which is before 0.11, and is planned as a new one."""

    model: str | None
    other_models: list[str]  # with latents too, where the model is a guess
    is_old: bool
    may_be_old: bool
    latents: Caching
    text: Caching

    @classmethod
    def of(cls, datasets: Sequence[Dataset], sources: Sources, launch: Launch) -> "Run":
        dirs = [dir for dataset in datasets for dir in plan.folders_of(dataset, sources)]
        cached = files.models_in(dirs, sources)
        model, others = launch.model or next(iter(cached), None), [] if launch.model else cached[1:]
        endings = [files.CACHES.text_ending(model)] if model else []
        has_text = any(sources.listed(dir, endings) for dir in dirs)

        def caching(flag: str, is_seen: bool) -> Caching:
            is_on, to_disk = (datasets[0].settings.get(key) for key in (flag, f"{flag}_to_disk"))
            return Caching(to_disk or is_on, to_disk, is_seen)

        is_old = (launch.version or LATEST) < LATEST
        may_be_old = is_old or not (launch.version or any(SKIP in dataset.settings for dataset in datasets))
        has_latents = model in cached or (model in files.CACHES.legacy_models and cached == ["sdxl"])
        text = Caching(False, False, False) if model == "sd" else caching("cache_text_encoder_outputs", has_text)
        return cls(model, others, is_old, may_be_old, caching("cache_latents", has_latents), text)

    def only_if_old(self, path: str, kind: str, message: str, remedy: str) -> Problem:
        """Something that stops the versions before 0.11."""
        if self.may_be_old and not self.is_old:
            remedy += " If yours is 0.11 or later, say so with --trainer-version."
        severity: Severity = "error" if self.may_be_old else "warning"
        return Problem(path, kind, severity, f"{message} That stops sd-scripts before 0.11.", remedy)


def faulty_step(dataset: Dataset, run: Run) -> Iterator[Problem]:
    step, where = dataset.policy.get("step", 64), dataset.subsets[0].source if dataset.subsets else ""
    least, most = _STEPS.get(run.model or "", (8, 64))
    needed = most if run.model and dataset.settings.get("network_module") else least
    said = f"Its dataset has bucket_reso_steps = {step}"
    if step % needed:
        message = f"{said}, and {run.model or 'every model'} needs a multiple of {needed}."
        is_tested = all(subset.control_dir is None for subset in dataset.subsets)  # The trainer forgets to, with masks.
        yield Problem(where, BAD_SETTING, "error" if is_tested else "warning", message, f"Set it to {most}.")
    elif step % most and run.model:
        message = f"{said}. That will do for full training, but a LoRA for {run.model} needs a multiple of {most}."
        yield Problem.warning(where, BAD_SETTING, message, f"Set it to {most}.")
    elif step % most:
        yield Problem.warning(where, "not_checked", f"{said}, which only some models take.", "Give --model.")


def clashes(subset: Subset, run: Run) -> Iterator[Problem]:
    """For a subset that has images."""
    settings = subset.settings
    varying_text = [key for key in _VARY_TEXT if settings.get(key, 0) > 0]
    if settings.get("caption_separator") == "" and set(varying_text) - {"caption_dropout_rate"}:
        yield Problem.error(subset.source, BAD_SETTING, "Its caption_separator is empty.", "Remove the key.")
    if run.model == "anima":
        varying_text = [key for key in varying_text if key != "caption_dropout_rate"]
    for caching, varying, flag in (
        (run.latents, [key for key in _VARY_PIXELS if settings.get(key)], "--cache_latents"),
        (run.text, varying_text, "--cache_text_encoder_outputs"),
    ):
        if varying and caching.is_likely and subset.control_dir is None:
            message = f"It has {varying[0]}, which stops a run with {flag}."
            severity: Severity = "error" if caching.is_on else "warning"
            yield Problem(subset.source, BAD_SETTING, severity, message, "Do without one of the two.")
