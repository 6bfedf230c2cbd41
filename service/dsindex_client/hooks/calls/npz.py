"""`numpy.load` of an .npz file: its key names and its `apply_*` flags."""

from collections.abc import Iterator, KeysView
from functools import partial
from typing import Any

from ..layer import Layer
from ..table import Facts
from .stand_in import stand_in
from .unopened import Unopened


def patch(numpy: Any, layer: Layer) -> None:
    real = numpy.load

    class NpzFile(Unopened):
        @property
        def files(self) -> list[str]:
            return list(self._keys)

        def keys(self) -> KeysView[str]:
            return KeysView(self)

        def close(self) -> None:
            self.__exit__()

        def __iter__(self) -> Iterator[str]:
            return iter(self._keys)

        def __len__(self) -> int:
            return len(self._keys)

        def __contains__(self, key: object) -> bool:
            if isinstance(key, str) and not key.endswith(".npy"):
                return key in self._keys
            return key in self._file.open()

        def __getitem__(self, key: str) -> Any:
            flag = self._values.get(key) if self._file.is_untouched else None
            return numpy.array(flag) if isinstance(flag, bool) else self._file.open()[key]

    def load(*args: Any, **options: Any) -> Any:
        place = layer.locate(args[0]) if len(args) == 1 and options.keys() <= {"allow_pickle", "mmap_mode"} else None
        if not place or not place.name.lower().endswith(".npz"):
            return real(*args, **options)
        from_drive = partial(real, *args, **options)

        def from_index(facts: Facts) -> Any:
            return NpzFile(numpy.lib.npyio.NpzFile, facts, layer.defer(place, from_drive))

        def gist(cache: Any) -> object:
            if type(cache) is NpzFile:
                flags.update(cache._values)
            return cache.files, {key: cache[key].tolist() for key in flags if key in cache}

        flags: dict[str, bool] = {}
        return layer.ask(place, "cache", from_index, from_drive, needs="keys", gist=gist)

    stand_in(numpy, "load", load)
