"""Ask a dsindex daemon about a dataset. Standard library only; runs on Python 3.10.

The names in `__all__` are the public interface. The modules behind them are internal.
"""

from .client import Client
from .errors import BadRequest, DataChanged, DsindexError, NotFound, NotReady, Offline, Unauthorized, Unreachable
from .records import Assignment, Batch, ClassSample, Entry, Image, Policy, Sync, Video
from .sampler import BucketBatchSampler

__all__ = [
    "Assignment",
    "BadRequest",
    "Batch",
    "BucketBatchSampler",
    "ClassSample",
    "Client",
    "DataChanged",
    "DsindexError",
    "Entry",
    "Image",
    "NotFound",
    "NotReady",
    "Offline",
    "Policy",
    "Sync",
    "Unauthorized",
    "Unreachable",
    "Video",
]
