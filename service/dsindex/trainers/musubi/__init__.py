"""kohya-ss/musubi-tuner."""

from ..base import Trainer
from ..datasets import DatasetFile
from . import buckets, check, dataset_file, files, plan

TRAINER = Trainer(
    "musubi-tuner",
    buckets.POLICY,
    tolerates=("empty_caption",),
    image_extensions=(*files.IMAGE_EXTENSIONS, ".jxl"),  # with a plug-in
    caches=files.CACHES,
    dataset_file=DatasetFile(
        dataset_file.MARKS,
        (0, 3, 4),
        dataset_file.KEYS,
        dataset_file.from_flags,
        dataset_file.read,
        plan.training,
        check.verdict_on,
    ),
)
