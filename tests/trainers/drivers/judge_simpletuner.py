"""Whether SimpleTuner gets from its config to its batches, with stand-ins for the encoders of each real model class.

Its state is global, so each run has a process of its own.
"""

import multiprocessing
import os
import random
import tempfile
from types import SimpleNamespace

import numpy as np
import torch
from common import EPOCHS, judging, reds, serve
from empty_packages import empty

empty("fastapi starlette aiosqlite wandb torchaudio webshart bs4 skrample simpletuner.simpletuner_sdk.server.app")
scratch = tempfile.TemporaryDirectory()
os.chdir(scratch.name)  # On import it starts a debug.log in the working directory.

from simpletuner.helpers.models.registry import LazyModelClass, ModelRegistry  # noqa: E402

LazyModelClass.MODEL_TYPE = None  # Or the list of options imports every model, to ask it for this.

from accelerate import Accelerator  # noqa: E402
from simpletuner.helpers.configuration.loader import load_config  # noqa: E402
from simpletuner.helpers.data_backend.factory import configure_multi_databackend  # noqa: E402
from simpletuner.helpers.data_backend.runtime import random_dataloader_iterator  # noqa: E402
from simpletuner.helpers.image_manipulation.training_sample import TrainingSample  # noqa: E402
from simpletuner.helpers.training.state_tracker import StateTracker  # noqa: E402
from simpletuner.helpers.training.trainer import Trainer  # noqa: E402


class Vae(torch.nn.Module):
    dtype, device = torch.float32, torch.device("cpu")


class WithoutEncoders:
    def setup_training_noise_schedule(self):
        pass

    def _encode_prompts(self, prompts, is_negative_prompt=False):
        return torch.ones(len(prompts), 2, 2)

    def _format_text_embedding(self, embedding):
        return {"prompt_embeds": embedding}

    def pack_text_embeddings_for_cache(self, embeddings):
        return embeddings

    unpack_text_embeddings_from_cache = pack_text_embeddings_for_cache

    def collate_prompt_embeds(self, embeddings):
        return {}  # which leaves it to the trainer

    def encode_with_vae(self, vae, samples):
        frames = samples[:, :, ::4] if samples.ndim == 5 else samples
        return frames[..., ::8, ::8].float().clone()

    def post_vae_encode_transform_sample(self, sample):
        return sample

    def scale_vae_latents_for_cache(self, latents, vae):
        return latents


def model_class(family):
    found = ModelRegistry.get(family)
    return found.get_real_class() if type(found) is LazyModelClass else found


def set_up():
    """The steps of `Trainer` that lead to its data."""
    trainer = Trainer.__new__(Trainer)
    trainer.config = config = load_config(exit_on_error=True)
    trainer.accelerator, trainer.lr_scheduler = Accelerator(cpu=True), None
    StateTracker.set_accelerator(trainer.accelerator)
    StateTracker.set_args(config)
    StateTracker.set_weight_dtype(torch.float32)
    StateTracker.set_model_family(config.model_family)
    model = type("Model", (WithoutEncoders, model_class(config.model_family)), {})(config, trainer.accelerator)
    model.check_user_config()
    model.vae, model.model = Vae(), None
    StateTracker.set_model(model)
    StateTracker.set_vae(model.vae)
    trainer.init_clear_backend_cache()
    configure_multi_databackend(config, trainer.accelerator, [], [], model)
    trainer._recalculate_training_steps()
    return config


def epoch():
    backends = StateTracker.get_data_backends().items()
    loaders = {name: backend["train_dataloader"] for name, backend in backends if "train_dataloader" in backend}
    return list(iter(lambda: random_dataloader_iterator(1, loaders), False))


def places_of(sizes, step, **settings):
    """Its bucket and its resized size for each, as if it were the only one in its dataset."""
    StateTracker.set_args(SimpleNamespace(aspect_bucket_alignment=step, aspect_bucket_rounding=2, output_dir="."))
    StateTracker.set_data_backend_config("sizes", settings)
    StateTracker._save_to_disk = lambda *_: None
    for size in sizes:
        StateTracker.aspect_resolution_map.clear()
        sample = TrainingSample(None, "sizes", {"original_size": tuple(size)})
        bucket, resized, _ = sample.calculate_target_size()
        yield [*bucket, *resized]


def steps_of(model=None, arguments=(), pixels=False, places=None):
    """The batches of an epoch by its own count, which its schedule goes by."""
    if places:
        return list(places_of(**places))
    for seed in random.seed, np.random.seed, torch.manual_seed:
        seed(0)
    config = set_up()
    epochs = [epoch() for _ in range(EPOCHS)]
    assert all(epochs), "An epoch has no batch."
    if pixels:
        batches = [batch["latent_batch"] for batch in epochs[0]]
        return sorted({(red, 8 * each.shape[-1], 8 * each.shape[-2]) for each in batches for red in reds(each)})
    return config.total_num_batches


def in_a_child(**request):
    receiver, sender = multiprocessing.Pipe(duplex=False)
    if not (child := os.fork()):
        try:
            sender.send(judging(steps_of)(**request))
        finally:
            os._exit(0)
    sender.close()
    verdict = receiver.recv()
    os.waitpid(child, 0)
    return verdict


os.environ["ACCELERATE_USE_CPU"] = "true"
for family in "flux", "sd3", "qwen_image", "flux2", "wan":
    model_class(family)  # So that no child has to import it.
torch.Tensor.pin_memory = lambda tensor: tensor  # That needs a GPU.
torch.set_num_threads(1)
serve(in_a_child)
