"""Whether sd-scripts trains on a dataset. Its own scripts run up to where they would load the model, and then batches
are drawn. Only the tokenizers and the encoders are stand-ins."""

import importlib
import random
import sys
from types import SimpleNamespace

import numpy as np
import torch
from common import EPOCHS, judging, serve
from library import strategy_base, train_util

# model -> its script, and the trainer in that
SCRIPTS = {
    "sd": ("train_network", "NetworkTrainer"),
    "sdxl": ("sdxl_train_network", "SdxlNetworkTrainer"),
    "flux": ("flux_train_network", "FluxNetworkTrainer"),
    "sd3": ("sd3_train_network", "Sd3NetworkTrainer"),
    "lumina": ("lumina_train_network", "LuminaNetworkTrainer"),
}
TOKENIZER = SimpleNamespace(tokenize=lambda caption: [torch.zeros(1, len(caption.split()) + 1)])
encode_and_save = strategy_base.LatentsCachingStrategy._default_cache_batch_latents


class Ready(Exception):
    pass


def with_stand_in(strategy, _encode, *arguments, **options):
    encode_and_save(strategy, lambda pixels: torch.nn.functional.avg_pool2d(pixels, 8), *arguments, **options)


def trainer_of(base, groups):
    class Trainer(base):
        def get_tokenize_strategy(self, _args):
            return TOKENIZER

        def get_tokenizers(self, _strategy):
            return []

        def assert_extra_args(self, args, *training_and_validation):
            groups.extend(filter(lambda group: group is not None, training_and_validation))
            super().assert_extra_args(args, *training_and_validation)

        def load_target_model(self, *_):
            vae = torch.nn.Identity()
            vae.device, vae.dtype = torch.device("cpu"), torch.float32
            return "", [], vae, None

        def cache_text_encoder_outputs_if_needed(self, _args, accelerator, _unet, _vae, encoders, group, _dtype):
            if strategy := strategy_base.TextEncoderOutputsCachingStrategy.get_strategy():
                strategy.cache_batch_outputs = lambda *arguments: encode_captions(arguments[-1])
                strategy.load_outputs_npz = lambda path: [np.zeros(2)] * len(np.load(path).files[:1])
                group.new_cache_text_encoder_outputs(encoders, accelerator)

        def load_unet_lazily(self, *_):
            raise Ready

    return Trainer()


def encode_captions(infos):
    for info in infos:
        info.text_encoder_outputs = [np.zeros(2)]


def steps_of(model, arguments):
    random.seed(0)
    for name in "Tokenize", "TextEncoding", "LatentsCaching", "TextEncoderOutputsCaching":
        getattr(strategy_base, f"{name}Strategy")._strategy = None
    script, groups = importlib.import_module(SCRIPTS[model][0]), []
    sys.argv[1:] = [*arguments, "--seed=1", "--console_log_simple", "--console_log_level=CRITICAL"]
    parser = script.setup_parser()
    args = train_util.read_config_from_file(parser.parse_args(), parser)
    try:
        trainer_of(getattr(script, SCRIPTS[model][1]), groups).train(args)
    except Ready:
        pass
    else:
        raise ValueError("No data found")
    for group in groups:
        group.set_current_strategies()
        group.set_max_train_steps(100)
        for epoch in range(1, EPOCHS + 1):
            group.set_current_epoch(epoch)
            group.set_current_step(epoch)
            for index in range(len(group)):
                group[index]
    return len(groups[0])


torch.set_num_threads(1)
strategy_base.LatentsCachingStrategy._default_cache_batch_latents = with_stand_in
serve(judging(steps_of))
