"""`numpy.load` of an .npz file: its key names and its `apply_*` flags."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from ..layer import Layer
from ..snapshot import Facts
from .stand_in import stand_in
from .unopened import Unopened


def patch(numpy: Any, layer: Layer) -> None:
    real = numpy.load

    class NpzFile(Unopened, Mapping[str, Any]):
        @property
        def files(self) -> list[str]:
            """One list, which the real reader takes over, since the program may change it."""
            return self._keys if self._file.opened is None else self._file.opened.files

        def close(self) -> None:
            self.__exit__()

        def __iter__(self) -> Iterator[str]:
            return iter(self.files)

        def __len__(self) -> int:
            return len(self.files)

        def __contains__(self, key: object) -> bool:
            if isinstance(key, str) and not key.endswith(".npy") and self.files == self._first_keys:
                return key in self.files
            return key in self._file.open()

        def __getitem__(self, key: str) -> Any:
            is_as_indexed = self._file.is_untouched and not self._file.was_rewritten()
            flag = self._values.get(key) if is_as_indexed else None
            return numpy.array(flag) if isinstance(flag, bool) else self._file.open()[key]

    def load(*args: Any, **options: Any) -> Any:
        place = layer.locate(args[0]) if len(args) == 1 and options.keys() <= {"allow_pickle", "mmap_mode"} else None
        if not place or not place.name.lower().endswith(".npz"):
            return real(*args, **options)
        from_drive = partial(real, *args, **options)

        def from_index(facts: Facts) -> Any:
            def open_real() -> Any:
                cache = from_drive()
                cache.files = files
                return cache

            files = list(facts.keys or [])
            return NpzFile(numpy.lib.npyio.NpzFile, facts._replace(keys=files), layer.defer(place, facts, open_real))

        def key(cache: Any) -> object:
            if type(cache) is NpzFile:
                flags.update(cache._values)
            return cache.files, {key: cache[key].tolist() for key in flags if key in cache}

        flags: dict[str, bool] = {}
        return layer.ask(place, "cache", from_index, from_drive, needs="keys", key=key)

    stand_in(numpy, "load", load)
