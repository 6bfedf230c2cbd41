"""What the reader of a cache format returns."""

from typing import NamedTuple


class Contents(NamedTuple):
    """`values` are the small ones. `opens` says that the format's own library is sure to open the file."""

    keys: list[str]
    values: dict[str, object]
    opens: bool = False
