"""Count a tar's samples as wids does. It knows neither long names nor hidden files."""

_NAME_BYTES = 100


class WidsCount:
    """`is_valid` turns false where wids would raise, or would hand out one file's data for another's."""

    def __init__(self) -> None:
        self.samples, self.is_valid = 0, True
        self._names: set[int] = set()
        self._key: bytes | None = None

    def add(self, header: bytes) -> None:
        """`header` is a regular file's."""
        name = header[:_NAME_BYTES].strip(b"\0")
        is_text = name.decode(errors="replace").encode() == name
        self.is_valid &= is_text and hash(name) not in self._names
        self._names.add(hash(name))
        if b"." in name:
            last_part_with_a_dot = name.rfind(b"/", 0, name.rindex(b".")) + 1
            key = name[: name.index(b".", last_part_with_a_dot)]
            self.samples += key != self._key
            self._key = key
