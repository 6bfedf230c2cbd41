"""litdata's `index.json`, from lightning 2.1's to today's, and which of a folder's files make up the set."""

import json
import re
from collections.abc import Collection, Container, Iterator, Sequence
from typing import Annotated, Any, BinaryIO

from pydantic import BaseModel, Field, ValidationError

from dsindex.errors import BadFile
from dsindex.model import Sample

from ..base import Reader

NAME = "index.json"
_NAMES = re.compile(r"(?:[0-9]{1,9}[.-])?index\.json")
_MAX_BYTES = 64 << 20
_LOADER = "PyTreeLoader"
_LEAF: dict[str, Any] = {"type": None, "context": None, "children_spec": []}


class Chunk(BaseModel):
    """`chunk_size` counts samples. `chunk_bytes` includes the chunk's header only in newer versions."""

    filename: str
    chunk_size: Annotated[int, Field(ge=0, lt=2**32)]
    chunk_bytes: Annotated[int, Field(ge=0, lt=2**62)]


class ChunkLayout(BaseModel):
    data_format: list[str] | None = None
    data_spec: str | None = None
    compression: str | None = None
    compression_level: str | None = None
    encryption: dict[str, Any] | None = None
    item_loader: str | None = None

    @property
    def has_fields(self) -> bool:
        """Whether a sample is a row of fields. Token and Parquet sets are laid out otherwise."""
        return self.item_loader in (None, _LOADER)

    @property
    def field_names(self) -> list[str]:
        """Nested keys are joined by dots, and a tuple's fields go by position."""
        count = len(self.data_format or ())
        try:
            names = list(_leaves(json.loads(self.data_spec or "")[1], ()))
        except (ValueError, TypeError, LookupError, RecursionError):
            names = []
        return names if len(names) == count else list(map(str, range(count)))


class Index(BaseModel):
    chunks: list[Chunk]
    config: ChunkLayout | None  # None from a worker that got no sample


class IndexReader(Reader):
    def read(self, file: BinaryIO, size_bytes: int) -> Iterator[Sample]:
        if size_bytes > _MAX_BYTES:
            raise BadFile(f"it is longer than {_MAX_BYTES >> 20} MiB")
        self.content = parse(file.read(size_bytes)).model_dump_json().encode()
        return iter(())


def is_index(name: str) -> bool:
    """The whole index, or the part that one rank or node wrote."""
    return _NAMES.fullmatch(name) is not None


def parse(data: bytes) -> Index:
    try:
        return Index.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadFile(f"{where}: {first['msg']}" if where else first["msg"]) from error


def in_force(names: Collection[str]) -> list[str]:
    """The index files that litdata would use: the merged one, else the parts by their numbers."""
    if NAME in names:
        return [NAME]
    return sorted(filter(is_index, names), key=lambda name: (int(re.split(r"[.-]", name)[0]), name))


def name_on_disk(chunk: Chunk, names: Container[str]) -> str:
    """litdata's reader swaps a compressed chunk for its plain form, and leaves the index as it was."""
    plain = re.sub(r"\.zstd(?::[0-9]+)?\.bin\Z", ".bin", chunk.filename)
    return plain if plain in names else chunk.filename


def encode(chunks: Sequence[Chunk], formats: dict[str, str], updated_at: str) -> bytes:
    """The index of plain chunks whose samples are dicts. `formats` maps each key to its serializer."""
    keys = json.dumps(list(formats))
    spec = {"type": "builtins.dict", "context": keys, "children_spec": [_LEAF] * len(formats)}
    config = {
        "chunk_bytes": None,
        "chunk_size": max(chunk.chunk_size for chunk in chunks),
        "compression": None,
        "data_format": list(formats.values()),
        "data_spec": json.dumps([1, spec]),
        "encryption": None,
        "item_loader": _LOADER,
    }
    rows = [chunk.model_dump() | {"dim": None} for chunk in chunks]
    return json.dumps({"chunks": rows, "config": config, "updated_at": updated_at}, sort_keys=True).encode()


def _leaves(node: dict[str, Any], path: tuple[str, ...]) -> Iterator[str]:
    if node["type"] is None:
        yield ".".join(path) or "0"
        return
    children = node["children_spec"]
    keys = json.loads(node["context"]) if node["type"] == "builtins.dict" else range(len(children))
    for key, child in zip(keys, children, strict=True):
        yield from _leaves(child, (*path, str(key)))
