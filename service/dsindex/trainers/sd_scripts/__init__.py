"""kohya-ss/sd-scripts."""

from ..base import DatasetFile, Trainer
from . import buckets, dataset_file, plan

TRAINER = Trainer(
    "sd-scripts",
    buckets.POLICY,
    image_extensions=plan.EXTENSIONS,
    caches=plan.CACHES,
    dataset_file=DatasetFile(dataset_file.KEYS, frozenset({"subsets"}), dataset_file.read, plan.training),
)
