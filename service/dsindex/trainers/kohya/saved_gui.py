"""The JSON that kohya_ss saves, as the flags that its Start button would give sd-scripts."""

from contextlib import suppress
from typing import Any

from ..base import Table

# The tick box for each model, and the start of the names of its own settings.
_MODELS = {
    "sdxl": ("sdxl", "sdxl"), "sdxl_checkbox": ("sdxl", "sdxl"), "flux1_checkbox": ("flux", "flux1"),
    "sd3_checkbox": ("sd3", "sd3"), "hunyuan_image_checkbox": ("hi", "hunyuan_image"),
    "anima_checkbox": ("anima", "anima"), "lumina_checkbox": ("lumina", "lumina"),
}  # fmt: skip
_AS_THEY_ARE = (
    "dataset_config train_data_dir reg_data_dir enable_bucket bucket_no_upscale cache_latents cache_latents_to_disk "
    "caption_extension caption_dropout_rate color_aug flip_aug random_crop shuffle_caption masked_loss"
)
# Some of these come from text boxes, and are saved in quotes.
_WHOLE = (
    "train_batch_size bucket_reso_steps min_bucket_reso max_bucket_reso keep_tokens dataset_repeats "
    "caption_dropout_every_n_epochs max_token_length t5xxl_max_token_length"
)
# A key that a preset leaves out keeps its value in the form.
_DEFAULTS = {
    "max_resolution": "512,512", "enable_bucket": True, "bucket_no_upscale": True, "max_bucket_reso": 2048,
    "cache_latents": True, "caption_extension": ".txt",
}  # fmt: skip
MODEL = "kohya_ss model"  # no flag: it picks the script


def is_one(content: Table) -> bool:
    """Its presets may have no more than the settings of a network."""
    return "max_resolution" in content or "LoRA_type" in content


def flags_in(content: Table) -> dict[str, Any]:
    content = {**_DEFAULTS, **content}
    model, prefix = next((each for box, each in _MODELS.items() if content.get(box)), ("sd", ""))
    flags = {key: content.get(key) for key in _AS_THEY_ARE.split()}
    flags |= {key: _whole(content.get(key)) for key in _WHOLE.split()}
    flags |= {"resolution": content["max_resolution"], MODEL: model}
    flags["network_module"] = "LoRA_type" in content
    for key in "cache_text_encoder_outputs", "cache_text_encoder_outputs_to_disk":
        flags[key] = content.get(f"{prefix}_{key}")
    if "image_folder" in content:  # The tab for fine-tuning trains from a list.
        name = content.get(f"{'latent' if content.get('use_latent_files') == 'Yes' else 'caption'}_metadata_filename")
        flags |= {"train_data_dir": content["image_folder"], "enable_bucket": True}
        flags["in_json"] = content["image_folder"] and f"{content.get('train_dir')}/{name}"
    return {key: value for key, value in flags.items() if value not in ("", False, None)}


def _whole(value: Any) -> Any:
    with suppress(TypeError, ValueError, OverflowError):
        return int(value)
    return value
