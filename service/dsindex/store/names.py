"""Names as the store keeps them.

A name that is not UTF-8 reaches Python with surrogate escapes, which SQLite's text binding refuses.
Stored as BLOBs with the surrogates encoded like any other character, all names round-trip, and sort by
code point just as Python sorts them.
"""

import re

_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")


def encode(name: str) -> bytes:
    return name.encode("utf-8", "surrogatepass")


def decode(stored: bytes) -> str:
    return stored.decode("utf-8", "surrogatepass")


def as_json(built_by_sqlite: bytes) -> bytes:
    """Turn the surrogates in JSON that SQLite built from names into escapes, which makes it valid."""
    if b"\xed" not in built_by_sqlite:
        return built_by_sqlite
    return _SURROGATE.sub(lambda match: b"\\u%04x" % ord(decode(match[0])), built_by_sqlite)
