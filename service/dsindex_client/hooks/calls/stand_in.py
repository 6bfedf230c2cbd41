"""Put a function of ours in the place of a library's, so that it still passes for that."""

import functools
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, TracebackType
from typing import Any

# Where the standard library keeps its own references: module, and class within it.
_HOLDERS = (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber"), ("genericpath", ""), ("io", ""))
_SUPPORT = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)


class _StandIn:
    """Like a built-in, and unlike a function, it doesn't turn into a method when a class holds it."""

    __wrapped__: Any

    def __reduce__(self) -> str:
        """The same bytes as the real one's, by which `datasets` knows a function. Pickle looks that name up."""
        name: str = self.__wrapped__.__name__
        setattr(sys.modules[self.__module__], name, self)
        return name

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


class _ClassStandIn(_StandIn):
    _home: str

    def __reduce__(self) -> Any:
        """Its own module goes on needing the real class."""
        return pkgutil.resolve_name, (self._home,)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self.__wrapped__)

    def __mro_entries__(self, _bases: object) -> tuple[type]:
        return (self.__wrapped__,)

    def __or__(self, other: Any) -> Any:
        return self.__wrapped__ | other

    __ror__ = __or__

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)


def out_of_tracebacks(function: Callable[..., Any]) -> Callable[..., Any]:
    """Drop our frames from the errors that only pass through them. A fault of our own keeps its frames."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            steps = list(_steps(error.__traceback__))
            if not _is_ours(steps[-1]) or isinstance(error, OSError | ValueError | TypeError | KeyboardInterrupt):
                following = None
                for step in reversed(steps):
                    step.tb_next = following
                    following = following if _is_ours(step) else step
                error.__traceback__ = following
            raise

    return call


def _steps(step: TracebackType | None) -> Iterator[TracebackType]:
    while step:
        yield step
        step = step.tb_next


def _is_ours(step: TracebackType) -> bool:
    return str(step.tb_frame.f_globals.get("__name__")).startswith("dsindex_client.hooks")


def stand_in(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    real = getattr(owner, name)
    substitute: Any
    replacement = out_of_tracebacks(replacement)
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
    defining = [(real.__module__, "")] if isinstance(real, FunctionType) else []  # Pickle looks there.
    for module, cls in (*_HOLDERS, *defining):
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
