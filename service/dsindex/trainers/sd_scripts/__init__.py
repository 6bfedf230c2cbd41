"""kohya-ss/sd-scripts."""

from dsindex.formats.captions import HAS_MORE_LINES

from ..base import Trainer
from ..datasets import DatasetFile
from . import buckets, check, dataset_file, files, layout, plan

TRAINER = Trainer(
    "sd-scripts",
    buckets.POLICY,
    alone_minds=(HAS_MORE_LINES,),
    passes_over=layout.passed_over,
    image_extensions=files.EXTENSIONS,
    caches=files.CACHES,
    dataset_file=DatasetFile(
        frozenset({"subsets"}),
        dataset_file.LATEST,
        dataset_file.KEYS,
        dataset_file.from_flags,
        dataset_file.read,
        plan.training,
        check.verdict_on,
    ),
)
