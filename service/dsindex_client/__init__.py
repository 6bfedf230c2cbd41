"""Ask a dsindex daemon about a dataset. Standard library only; runs on Python 3.10.

The names in `__all__` are the public interface. The modules behind them are internal.
"""

from .client import Client
from .errors import (
    BadRequest,
    DataChanged,
    DsindexError,
    DsindexWarning,
    Incomplete,
    NotFound,
    NotReady,
    Offline,
    Unauthorized,
    Unreachable,
)
from .records import (
    Assignment,
    Batch,
    Caption,
    Change,
    Changes,
    ClassSample,
    Entry,
    Filters,
    Image,
    Policy,
    Sync,
    Video,
)
from .sampler import BucketBatchSampler

__all__ = [
    "Assignment",
    "BadRequest",
    "Batch",
    "BucketBatchSampler",
    "Caption",
    "Change",
    "Changes",
    "ClassSample",
    "Client",
    "DataChanged",
    "DsindexError",
    "DsindexWarning",
    "Entry",
    "Filters",
    "Image",
    "Incomplete",
    "NotFound",
    "NotReady",
    "Offline",
    "Policy",
    "Sync",
    "Unauthorized",
    "Unreachable",
    "Video",
]
