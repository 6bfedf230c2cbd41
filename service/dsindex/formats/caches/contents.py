"""What the reader of a cache format returns."""

from collections.abc import Sequence
from typing import NamedTuple


class Contents(NamedTuple):
    """`values` are the small ones. `opens` says that the format's own library is sure to open the file."""

    keys: Sequence[str]
    values: dict[str, object]
    opens: bool = False
