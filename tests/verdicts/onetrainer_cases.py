"""Seeded runs for OneTrainer."""

import json
import os

from .case import ODD_VALUES, SOURCE_TWISTS, Case, companion_of, splitext

MODELS = "STABLE_DIFFUSION_15", "STABLE_DIFFUSION_XL_10_BASE", "FLUX_DEV_1", "SANA", "QWEN", "HUNYUAN_VIDEO"


def generate(seed):
    case = Case(seed)
    model = case.pick(*MODELS)
    case.main = {"__version": 11, "model_type": model, "resolution": case.pick("128", "192", "256"), "frames": "5"}
    case.main["batch_size"], case.concepts = case.pick(1, 1, 2, 2, 3), []
    for folder in ("cats", "dogs")[: case.pick(1, 1, 2)]:
        case.fill(folder, model == "HUNYUAN_VIDEO")
        case.concepts.append({"__version": 2, "path": folder, "seed": seed, "balancing": case.pick(1.0, 1.0, 2.0)})
    case.twist([*SOURCE_TWISTS, *TWISTS])
    if case.chance(0.3):
        case.main["concepts"] = case.concepts
    else:
        case.text("training_concepts/concepts.json", json.dumps(case.concepts), case.encoding)
    case.text("config.json", json.dumps(case.main))
    case.arguments = case.options = ["config.json"]
    return case


def some_concept(case):
    return case.pick(*case.concepts)


def other_setting(case):
    settings = {"latent_caching": False}, {"resolution": "192x128"}, {"resolution": 128}, {"resolution": "32"}
    others = {"batch_size": "2"}, {"resolution": "128 x 128"}, {"resolution": "128;192"}, {"frames": "many"}
    unbucketed = [{"aspect_ratio_bucketing": False}] * 2 * (case.main["model_type"] != "HUNYUAN_VIDEO")
    case.main |= case.pick(*settings, *others, *unbucketed, {"concept_file_name": "none.json"})


def several_resolutions(case):
    """With larger batches, the steps are a matter of chance."""
    case.main |= {"resolution": "128, 192", "batch_size": 1}


def other_balance(case):
    by_samples = {"balancing_strategy": "SAMPLES", "balancing": case.pick(3, 6)}
    legacy = {"__version": 0, "repeats": 3.0}
    some_concept(case).update(
        case.pick({"balancing": 1.5}, {"balancing": 0}, by_samples, legacy, {"image_variations": 2})
    )


def other_concept(case):
    texts = {"prompt_source": "filename"}, {"prompt_source": "concept", "prompt_path": "cats/a.txt"}
    images = ({"enable_resolution_override": is_on, "resolution_override": each} for is_on, each in OVERRIDES)
    own = {"enabled": False}, {"path": "no where"}, {"type": "PRIOR_PREDICTION"}, {"type": "VALIDATION"}
    some_concept(case).update(
        case.pick(*own, *({"text": each} for each in texts), *({"image": each} for each in images))
    )
    case.main["validation"] = case.chance(0.5)


OVERRIDES = (True, "256"), (True, "128x192"), (False, "")


def same_concept_twice(case):
    case.concepts.append(dict(some_concept(case)))


def odd_value(case):
    table, key = case.pick(
        (case.main, "batch_size"), (case.main, "resolution"), *((some_concept(case), key) for key in ODD_KEYS)
    )
    table[key] = case.pick(None, *(value for value in ODD_VALUES if value != 64))


ODD_KEYS = "balancing", "enabled", "include_subdirectories", "image_variations", "balancing_strategy"


def slip(case):
    table = case.pick(some_concept(case), case.main)
    key = case.pick(*(key for key in table if key != "__version"))
    table[key[:-1]] = table.pop(key)
    case.main.setdefault("model_type", "FLUX_DEV_1")


def masks(case):
    case.main["masked_training"] = case.chance(0.7)
    for source in case.sources:
        companion_of(case, source, f"{splitext(source)[0]}-masklabel.png")


def sub_folder(case):
    folder = os.path.dirname(case.some_source())
    case.image(f"{folder}/{case.pick('more', '.hidden', 'more/deeper')}/z.png", (128, 128))
    if case.chance(0.3):
        case.image("elsewhere/z.png", (128, 128))
        case.files[f"{folder}/linked"] = "link", "../elsewhere"
    for concept in case.concepts:
        concept["include_subdirectories"] = case.chance(0.7)


def odd_file(case):
    case.encoding = case.pick("utf-8-sig", "utf-16")


TWISTS = [
    other_setting, other_setting, several_resolutions, other_balance, other_balance, other_concept, other_concept,
    same_concept_twice, odd_value, slip, masks, masks, sub_folder, odd_file,
]  # fmt: skip
