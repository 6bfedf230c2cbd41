"""The hooks by name, and the variable that turns some of them off."""

import os
import re

from ..errors import DsindexError

VARIABLE = "DSINDEX_HOOKS_OFF"
AT_THE_START = ("stats", "captions", "listings", "check")
# Each one's file, and the modules that it patches. A name that ends in `_` stands for all that begin so.
ON_IMPORT = {
    "calls.pillow": ("PIL.Image",),
    "calls.imagesize": ("imagesize",),
    "calls.npz": ("numpy",),
    "calls.safetensors": ("safetensors",),
    "calls.distributed": ("torch.distributed.distributed_c10d",),
    "trainers.sd_scripts": ("library.config_util", "library.train_util", "library.dataset", "library.strategy_"),
    "trainers.musubi": ("musubi_tuner.dataset.config_utils", "musubi_tuner.utils.safetensors_utils"),
    "trainers.musubi_caching": (
        "musubi_tuner.cache_latents",
        "musubi_tuner.fpack_cache_latents",
        "musubi_tuner.cache_text_encoder_outputs",
    ),
    "trainers.onetrainer": ("modules.trainer.GenericTrainer",),
    "trainers.dinov2": ("dinov2.data.datasets.image_net",),
}
ALL = (*AT_THE_START, *(file.partition(".")[2] for file in ON_IMPORT))


def turned_off() -> set[str]:
    names = set(re.findall(r"[^,;\s]+", os.environ.get(VARIABLE, "").lower().replace("-", "_")))
    if unknown := names.difference(ALL):
        raise DsindexError(f"{VARIABLE} names {min(unknown)!r}. The hooks are {', '.join(ALL)}.")
    return names
