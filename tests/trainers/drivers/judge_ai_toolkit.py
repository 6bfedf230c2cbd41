"""Whether ai-toolkit gets from a job's file to its batches. Only the model is a stand-in."""

import random
from types import SimpleNamespace
from unittest import mock

import accelerate
import torch
import torchvision  # noqa: F401
from common import EPOCHS, judging, reds, serve
from empty_packages import empty

accelerate.Accelerator()  # It would take the empty packages for real ones.
empty("albumentations diffusers transformers torchaudio torchao optimum peft librosa toolkit.control_generator")

from toolkit import config_modules, data_loader  # noqa: E402
from toolkit.config import get_config  # noqa: E402
from toolkit.prompt_utils import PromptEmbeds  # noqa: E402

# As the models' own classes have them: the step, and whether controls keep their size.
MODELS = {
    "flux": (32, False),
    "sdxl": (32, False),
    "flux_kontext": (16, False),
    "flux2": (16, True),
    "wan21": (16, False),
}

DRAWS = 2000  # where it swaps samples that fail, so that it is seen to give up if a usual run would


class Model:
    unet, device, device_torch, torch_dtype = None, "cpu", "cpu", torch.float32
    te_padding_side, encode_control_in_text_embeddings = "right", False
    is_xl = is_vega = is_ssd = False

    def __init__(self, config):
        self.model_config, (self._step, self.use_raw_control_images) = config, MODELS[config.arch]
        self.latent_space_version = self.text_embedding_space_version = config.arch
        self.vae = SimpleNamespace(config=SimpleNamespace(scale_factor_temporal=4)) if config.arch == "wan21" else None

    def get_bucket_divisibility(self):
        return self._step

    def encode_images(self, pixels):
        return pixels[..., ::8, ::8].contiguous()

    def encode_prompt(self, caption):
        return PromptEmbeds(torch.zeros(1, 2, 2))

    def set_device_state_preset(self, _):
        pass

    def restore_device_state(self):
        pass


def loaders_of(process):
    """The one for training, and then the one for regularisation."""
    train, model = config_modules.TrainConfig(**process["train"]), config_modules.ModelConfig(**process["model"])
    shared = {"num_workers": 0} | ({"cache_text_embeddings": True} if train.cache_text_embeddings else {})
    tables = config_modules.preprocess_dataset_raw_config(process["datasets"])
    datasets = [
        config_modules.DatasetConfig(**{"trigger_word": process.get("trigger_word"), **each, **shared})
        for each in tables
    ]
    config_modules.validate_configs(train, model, config_modules.SaveConfig(), datasets)
    parts = ([each for each in datasets if bool(each.is_reg) == is_reg] for is_reg in (False, True))
    return [data_loader.get_dataloader_from_datasets(part, train.batch_size, Model(model)) for part in parts if part]


def steps_of(model, arguments, pixels=False):
    (process,) = get_config(*arguments)["config"]["process"]
    swap = data_loader.AiToolkitDataset._get_replacement_index
    with mock.patch.object(data_loader.AiToolkitDataset, swap.__name__, autospec=True, side_effect=swap) as swapped:
        for seed in range(EPOCHS):  # A run keeps its batches, so only another run brings other samples together.
            random.seed(seed)
            loaders = loaders_of(process)
            batches = [batch for loader in loaders for batch in loader]
        for loader in loaders if swapped.called else ():
            for _ in range(DRAWS // len(loader)):
                list(loader)
    return sorted(set().union(*(reds(batch.latents) for batch in batches))) if pixels else len(loaders[0])


torch.set_num_threads(1)
serve(judging(steps_of))
