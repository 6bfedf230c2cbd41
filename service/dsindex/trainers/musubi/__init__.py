"""kohya-ss/musubi-tuner."""

from ..base import DatasetFile, Trainer
from . import buckets, dataset_file, files, plan, video_check

TRAINER = Trainer(
    "musubi-tuner",
    buckets.POLICY,
    tolerates=("empty_caption",),
    image_extensions=(*files.IMAGE_EXTENSIONS, ".jxl"),  # with a plug-in
    caches=files.CACHES,
    dataset_file=DatasetFile(
        dataset_file.KEYS, dataset_file.MARKS, dataset_file.read, plan.training, video_check.problems
    ),
)
