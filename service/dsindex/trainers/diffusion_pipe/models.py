"""What a dataset of diffusion-pipe takes from the model."""

import json
import os
from typing import NamedTuple

from ..base import Table
from ..commands import file_at


class Model(NamedTuple):
    """`cache_names` is a pattern for its folder in `cache`. With no `fps`, it takes no videos."""

    cache_names: str
    step: int = 16
    fps: int | None = None


_OF_IMAGES = "flux sdxl lumina_2 chroma hidream sd3 omnigen2 qwen_image auraflow z_image ernie_image ideogram4 krea2"
MODELS = {name: Model(name) for name in _OF_IMAGES.split()} | {
    "flux2": Model("flux2.*"),
    "hunyuan_image": Model("hunyuan_image", 32),
    "wan": Model("wan|wan_.*|wan2.2_i2v", fps=16),
    "hunyuan-video": Model("hunyuan-video", fps=24),
    "hunyuan_video_15": Model("hunyuan_video_1.5", fps=24),
    "ltx-video": Model(".*", 32, 25),  # It is named for its checkpoint.
    "ltx2": Model("ltx2", fps=24),
    "cosmos": Model("cosmos", fps=24),
    "cosmos_predict2": Model("cosmos_predict2", fps=16),
    "anima": Model("anima|cosmos_predict2", fps=16),
    "minimax_h3": Model("minimax_h3", fps=24),
}
# It lets through each video that some model would take.
UNKNOWN = Model(".*", fps=max(model.fps or 0 for model in MODELS.values()))


def of(table: Table) -> Model | None:
    """From a [model] table. Two kinds of Wan have another rate, which shows in the checkpoint's folder."""
    folder = str(table.get("ckpt_path", ""))
    if table.get("type") != "wan":
        return MODELS.get(str(table.get("type")))
    file, name = file_at(os.path.join(folder, "config.json")), os.path.basename(os.path.normpath(folder)).lower()
    described = file and file.peek(json.loads)
    if described.get("model_type") == "ti2v" if isinstance(described, dict) else "ti2v" in name:
        return Model("wan2.2_5b", 32, 24)
    return Model("skyreels.*", fps=24) if "skyreels" in name else MODELS["wan"]
