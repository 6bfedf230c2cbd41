"""What has happened in one folder."""

from dataclasses import dataclass

_MAX_CHANGED_NAMES = 100_000


@dataclass
class Invalidations:
    """Counts what may bear on any folder, such as lost events, or the renaming of one above it."""

    count: int = 0


class Events:
    """A source of them."""

    def __init__(self, invalidations: Invalidations) -> None:
        self.invalidations = invalidations

    def has_room(self) -> bool:
        return True

    def watch(self, dir: str) -> "Watch":
        return Watch(self)

    def catch_up(self) -> None:
        """Hand each waiting event to its watches."""


class Watch:
    """Since it was made. Names are compared in any case, since the drive may ignore it."""

    def __init__(self, events: Events) -> None:
        self._events, self._invalidations = events, events.invalidations.count
        self._changed: set[str] = set()
        self._replaced: set[str] = set()
        self._rewritten: set[str] = set()
        self._is_lost = False

    def is_valid(self) -> bool:
        """Catch up. False if the folder's path may lead elsewhere now, or if events were lost."""
        self._events.catch_up()
        return self._invalidations == self._events.invalidations.count and not self._is_lost

    def has_changed(self, name: str) -> bool:
        return name.casefold() in self._changed

    def was_replaced(self, name: str) -> bool:
        """Or removed, or made."""
        return name.casefold() in self._replaced

    def was_rewritten(self, name: str) -> bool:
        """Whether the file that had this name at first has been written to."""
        return name.casefold() in self._rewritten

    @property
    def has_other_names(self) -> bool:
        return bool(self._replaced)

    def notice(self, name: str, *, is_replaced: bool, is_written: bool) -> None:
        self._is_lost |= len(self._changed) >= _MAX_CHANGED_NAMES
        if not self._is_lost:
            self._changed.add(name := name.casefold())
            if is_replaced:
                self._replaced.add(name)
            elif is_written and name not in self._replaced:
                self._rewritten.add(name)
