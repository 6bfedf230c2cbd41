"""A reader of a cache that knows its key names, and opens the file only when asked for more."""

from typing import Any

from ..deferred import Deferred
from ..snapshot import Facts


class Unopened:
    """Passes for a `real_class`, and hands whatever its subclass doesn't answer to one."""

    def __init__(self, real_class: type, facts: Facts, file: Deferred) -> None:
        self._real_class, self._file = real_class, file
        self._keys, self._values = facts.keys if facts.keys is not None else [], facts.values or {}
        self._first_keys = list(self._keys)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._real_class

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file.open(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("_real_class", "_file", "_keys", "_first_keys", "_values"):
            object.__setattr__(self, name, value)
        else:
            setattr(self._file.open(), name, value)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close(lambda real: real.__exit__(None, None, None))

    def __repr__(self) -> str:
        return repr(self._file.open())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._file.open().__reduce_ex__(protocol)
