"""What a run of sd-scripts does that its dataset file doesn't say, and the settings that clash with that."""

from collections.abc import Sequence
from typing import NamedTuple

from dsindex.catalogue import BAD_SETTING, NOT_CHECKED, Problem, ProblemKind

from ..base import DryRun, Subset, Table
from ..kohya.saved_gui import MODEL
from ..schema import COUNT
from . import files, plan
from .dataset_file import LATEST, SKIP, TOKEN_FLAGS

# What bucket_reso_steps must be a multiple of: for full training, and for a LoRA.
_STEPS = {
    "sd": (64, 64), "sdxl": (32, 32), "hi": (32, 64), "flux": (16, 64), "sd3": (8, 32),
    "lumina": (16, 64), "anima": (16, 16),
}  # fmt: skip
_CLIP, _T5, _GEMMA = TOKEN_FLAGS
# The flag that limits a caption, its default, and the most that it is ever given.
_TOKENS = {
    "sd": (_CLIP, 75, 225),
    "sdxl": (_CLIP, 75, 225),
    "flux": (_T5, 512, 512),
    "sd3": (_T5, 256, 512),
    "lumina": (_GEMMA, 256, None),
}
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


class Flags(NamedTuple):
    """An unknown version may be old, which is before 0.11, and is planned as a new one."""

    is_old: bool
    may_be_old: bool
    latents: Caching
    text: Caching

    @classmethod
    def guess(cls, runs: Sequence[DryRun]) -> "Flags":
        """It sets each run's model, too."""
        options, folders, settings = runs[0].options, runs[0].folders, runs[0].dataset.settings
        dirs = [dir for run in runs for dir in plan.folders_of(run)]
        cached = files.models_in(dirs, folders)
        given = options.model or settings.get(MODEL)
        model = given or next(iter(cached), None)
        for run in runs:
            run.model, run.has_several_models = model, len(cached) > 1 and not given
            run.most_tokens = _most_tokens(model, settings)
        has_text = bool(model) and any(folders.ending_in(dir, [files.CACHES.text_ending(model or "")]) for dir in dirs)

        def caching(flag: str, is_seen: bool) -> Caching:
            is_on, to_disk = settings.get(flag), settings.get(f"{flag}_to_disk")
            return Caching(to_disk or is_on, to_disk, is_seen)

        is_old = (options.version or LATEST) < LATEST
        may_be_old = is_old or not (options.version or any(SKIP in run.dataset.settings for run in runs))
        has_latents = model in cached or (model in files.LEGACY_MODELS and cached == ["sdxl"])
        text = Caching(False, False, False) if model == "sd" else caching("cache_text_encoder_outputs", has_text)
        return cls(is_old, may_be_old, caching("cache_latents", has_latents), text)

    def only_if_old(self, kind: ProblemKind, path: str, message: str, remedy: str) -> Problem:
        """Something that stops the versions before 0.11."""
        if self.may_be_old and not self.is_old:
            remedy += " If yours is 0.11 or later, say so with --trainer-version."
        return kind.at(path, f"{message} That stops sd-scripts before 0.11.", remedy, stops=self.may_be_old)


def _most_tokens(model: str | None, settings: Table) -> int | None:
    """Without a --config_file, the flag may be at its highest."""
    if model not in _TOKENS:
        return None
    flag, usual, highest = _TOKENS[model]
    return highest if flag not in settings else settings[flag] if COUNT.fits(settings[flag]) else usual


def check_step(run: DryRun) -> None:
    dataset, model = run.dataset, run.model
    step, where = dataset.policy.get("step", 64), dataset.subsets[0].source if dataset.subsets else ""
    least, most = _STEPS.get(model or "", (8, 64))
    needed = most if model and dataset.settings.get("network_module") else least
    said = f"Its dataset has bucket_reso_steps = {step}"
    if step % needed:
        message = f"{said}, and {model or 'every model'} needs a multiple of {needed}."
        is_tested = all(subset.control_dir is None for subset in dataset.subsets)  # The trainer forgets to, with masks.
        run.report(BAD_SETTING, where, message, f"Set it to {most}.", stops=is_tested)
    elif step % most and model:
        message = f"{said}. That will do for full training, but a LoRA for {model} needs a multiple of {most}."
        run.report(BAD_SETTING, where, message, f"Set it to {most}.", stops=False)
    elif step % most:
        run.report(NOT_CHECKED, where, f"{said}, which only some models take.", "Give --model.")


def check_clashes(run: DryRun, subset: Subset, flags: Flags) -> None:
    """For a subset that has images."""
    settings = subset.settings
    varying_text = [key for key in _VARY_TEXT if settings.get(key, 0) > 0]
    if settings.get("caption_separator") == "" and set(varying_text) - {"caption_dropout_rate"}:
        run.report(BAD_SETTING, subset.source, "Its caption_separator is empty.", "Remove the key.")
    if run.model == "anima":
        varying_text = [key for key in varying_text if key != "caption_dropout_rate"]
    for caching, varying, flag in (
        (flags.latents, [key for key in _VARY_PIXELS if settings.get(key)], "--cache_latents"),
        (flags.text, varying_text, "--cache_text_encoder_outputs"),
    ):
        if varying and caching.is_likely and subset.control_dir is None:
            message = f"It has {varying[0]}, which stops a run with {flag}."
            run.report(BAD_SETTING, subset.source, message, "Do without one of the two.", stops=bool(caching.is_on))
