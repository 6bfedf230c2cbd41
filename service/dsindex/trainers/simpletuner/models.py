"""What a model family changes in the way to a batch. Those that are not here do more than dsindex follows."""

import re
from typing import NamedTuple

from ..base import Table


class Model(NamedTuple):
    step: int | None = None  # of a bucket's sides, if it overrules aspect_bucket_alignment
    frames_per_latent: int = 0  # if it takes videos
    framerate: int | None = None
    encodes_controls: bool = False  # even without `controlnet`


ANY = Model(None, 4, 15, encodes_controls=True)  # where none is named, so that it refuses nothing
_FAMILIES = (
    dict.fromkeys(("auraflow", "flux", "kolors", "lumina2", "pixart", "sana", "sd1x", "sd3", "sdxl"), Model(64))
    | dict.fromkeys(("boogu_image", "chroma", "ernie", "kandinsky5_image", "longcat_image"), Model())
    | {"anima": Model(16), "mageflow": Model(16), "qwen_image": Model(32)}
    | {"flux2": Model(16, encodes_controls=True), "z_image": Model(encodes_controls=True)}
    | {"wan": Model(32, 4, 15), "ltxvideo": Model(64, 8, 25), "sanavideo": Model(None, 4, 16)}
)
_ENCODE_FOR_CONTROLNET = ("auraflow", "chroma", "flux", "pixart", "sd3")
_WITH_REFERENCES = re.compile("edit|kontext|i2v|i2i|flf2v|vace|s2v")


def of(options: Table) -> Model | None:
    family, flavour = options["model_family"], options["model_flavour"].lower()
    if family not in _FAMILIES or _WITH_REFERENCES.search(flavour):
        return None
    model = _FAMILIES[family]
    if family in _ENCODE_FOR_CONTROLNET and options["controlnet"]:
        return model._replace(encodes_controls=True)
    if family == "qwen_image" and options["i_know_what_i_am_doing"]:
        return model._replace(step=None)
    return model._replace(step=64) if family == "wan" and "5b" in flavour else model


def usable_frames(frames: int) -> int:
    """Each of these video models takes 1, 9, 17 and so on."""
    return max(frames - (frames - 1) % 8, 1)
