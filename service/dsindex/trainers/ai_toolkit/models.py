"""What a dataset of ai-toolkit takes from the model."""

from typing import NamedTuple

from ..base import Table


class Model(NamedTuple):
    """`raw_controls` keep their own sizes. One that `encodes_controls` has them in its text caches."""

    step: int = 32
    frames_per_latent: int = 8
    raw_controls: bool = False
    encodes_controls: bool = False
    most_tokens: int | None = None


_STEP_32 = (
    "sd1 sd2 sd3 sdxl ssd vega pixart pixart_sigma auraflow lumina2 chroma chroma_radiance zeta_chroma hidream_o1 "
    "nucleus_image anima ernie_image qwen_image ltx2 ltx2.3 ltx2.5"
)
_STEP_16 = (
    "flux_kontext flex2 krea2 hidream hidream_e1 ideogram4 omnigen2 f-lite boogu_image prx_pixel zimage zimage_l2p"
)
MODELS = (
    dict.fromkeys(_STEP_32.split(), Model())
    | dict.fromkeys(_STEP_16.split(), Model(16))
    | dict.fromkeys(("flux", "flex1"), Model(most_tokens=512))
    | dict.fromkeys(("wan21", "wan21_i2v", "wan22_14b", "wan22_14b_i2v"), Model(16, 4, most_tokens=512))
    | dict.fromkeys(("flux2", "flux2_klein_4b", "flux2_klein_9b"), Model(16, raw_controls=True))
    | dict.fromkeys(("boogu_image_edit", "mageflow_edit"), Model(16, raw_controls=True, encodes_controls=True))
    | {
        "cogview4": Model(8),
        "mageflow": Model(16),
        "wan22_5b": Model(32, 4, most_tokens=512),
        "qwen_image_edit": Model(encodes_controls=True),
        "qwen_image_edit_plus": Model(raw_controls=True, encodes_controls=True),
        "minimax_h3": Model(encodes_controls=True),
        "minimax_h3_ref2va": Model(raw_controls=True, encodes_controls=True),
    }
)


def name_in(table: Table) -> str:
    """From a process's `model`. Those that older files name by a flag all have the step of sd1."""
    arch = table.get("arch")
    return str(arch).partition(":")[0] if arch is not None else "flux" if table.get("is_flux") else "sd1"
