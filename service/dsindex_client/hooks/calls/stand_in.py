"""Put a function of ours in the place of a library's, so that it still passes for that."""

import functools
import os
import pkgutil
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

# Where the standard library keeps its own references: module, and class within it.
_HOLDERS = (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber"), ("genericpath", ""), ("io", ""))
_SUPPORT = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)


class _StandIn:
    """Like a built-in, and unlike a function, it doesn't turn into a method when a class holds it."""

    __wrapped__: Any
    _home: str

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._home,)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


class _ClassStandIn(_StandIn):
    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self.__wrapped__)

    def __mro_entries__(self, _bases: object) -> tuple[type]:
        return (self.__wrapped__,)

    def __or__(self, other: Any) -> Any:
        return self.__wrapped__ | other

    __ror__ = __or__

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)


def stand_in(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    real = getattr(owner, name)
    substitute: Any
    if isinstance(real, FunctionType):
        substitute = functools.wraps(real)(replacement)
        if isinstance(owner, type):  # It may be inherited, and pickle goes by these names.
            substitute.__module__, substitute.__qualname__ = owner.__module__, f"{owner.__qualname__}.{name}"
    else:
        base = _ClassStandIn if isinstance(real, type) else _StandIn
        members = {"__call__": staticmethod(replacement), "_home": f"{owner.__name__}:{name}", "__wrapped__": real}
        substitute = functools.update_wrapper(type(name, (base,), members)(), real, updated=())
    setattr(owner, name, substitute)
    for functions in _SUPPORT:
        if real in functions:
            functions.add(substitute)
    for module, cls in _HOLDERS:
        holder = getattr(sys.modules.get(module), cls, None) if cls else sys.modules.get(module)
        if getattr(holder, name, None) is real:
            setattr(holder, name, substitute)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Make a function or method call `wrapper(original, *args, **kwargs)`."""
    original = getattr(owner, name)

    def replacement(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    stand_in(owner, name, replacement)


def require(module: Any, *names: str) -> None:
    """Check for dotted names before the first patch, so that no trainer is left half patched."""
    for name in names:
        try:
            functools.reduce(getattr, name.split("."), module)
        except AttributeError:
            raise LookupError(f"it has no {name}") from None
