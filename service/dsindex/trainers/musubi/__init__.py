"""kohya-ss/musubi-tuner."""

from ..base import DatasetFile, Trainer
from . import buckets, dataset_file, plan

TRAINER = Trainer(
    "musubi-tuner",
    buckets.POLICY,
    tolerates=("empty_caption",),
    image_extensions=(*plan.EXTENSIONS, ".jxl"),  # with a plug-in
    video_extensions=(".mp4", ".webm", ".avi", ".mkv", ".mov", ".flv", ".wmv", ".m4v", ".mpg", ".mpeg"),
    caches=plan.CACHES,
    dataset_file=DatasetFile(dataset_file.KEYS, dataset_file.MARKS, dataset_file.read, plan.training),
)
