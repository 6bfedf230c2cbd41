"""Group a tar's files into samples as webdataset does, unless its first files show that it is no dataset."""

import re
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from pydantic import BaseModel

from dsindex.formats import images
from dsindex.formats.images.embedded import image_size
from dsindex.model import NO_SIZE, Sample, Shard, Size

from ..base import Damaged, Reader
from .tar import Walk
from .wids import WidsCount

NO_DATASET = "other"
_METADATA = re.compile(r"__[^/]*__(?:$|/)")
# Zip, pickle (`model.pth.tar` is one of those two), bzip2, xz, zstd and 7z.
_OTHER_FORMATS = re.compile(rb"PK\x03\x04|\x80[\x02-\x05]|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf")
_SOUNDS = {"flac", "wav", "mp3", "ogg", "opus", "m4a"}
_MEDIA = images.EXTENSIONS | _SOUNDS | {"jxl", "heic", "mp4", "webm", "mkv", "mov", "avi"}
_WEIGHTS = {"safetensors", "ckpt", "bin", "gguf", "onnx", "h5"}
_NUMBERED = re.compile(r"[0-9]{3}[^/]*\Z|(?:\A|/)[0-9]+\Z")
_FILES_JUDGED, _COMPRESSED_BYTES_JUDGED = 24, 256 << 10
_MAX_FIELDS = 256


class Findings(BaseModel):
    """The `content` of a tar's row."""

    fields: list[str] = []
    has_zero_tail: bool = False
    is_scattered: bool = False
    wids_samples: int | None = None

    @classmethod
    def of(cls, row: Shard | None) -> "Findings":
        return cls.model_validate_json(row.content) if row and row.content else cls()


class Name(NamedTuple):
    key: str
    field: str

    @property
    def extension(self) -> str:
        return self.field.rpartition(".")[2]


def split(path: str) -> Name | None:
    """At the first dot of the file's name. None for what webdataset passes over."""
    folder, slash, name = path.rpartition("/")
    stem, dot, field = name.partition(".")
    # A name that starts with a dot takes its folder as the key, unless that folder's own name has a dot.
    has_key = stem or (slash and "." not in folder.rpartition("/")[2])
    return Name(folder + slash + stem, field.lower()) if dot and has_key and not _METADATA.match(path) else None


@dataclass
class _Group:
    """The sample in hand. `sizes` has every field."""

    key: str
    offset: int
    end: int = 0
    sizes: dict[str, Size] = field(default_factory=dict)

    def as_sample(self) -> Sample:
        """`a.jpg` is the picture rather than `a.seg.png`, and otherwise the first is."""
        pictures = [field for field, size in self.sizes.items() if size != NO_SIZE]
        size = self.sizes[min(pictures, key=lambda field: "." in field)] if pictures else NO_SIZE
        return Sample(self.offset, self.end - self.offset, size, self.key)


class SampleReader(Reader):
    """Yields just the samples that webdataset would before it ends or raises, the incomplete last one included."""

    def __init__(self) -> None:
        self.layout, self.good_bytes = "plain", 0
        self._findings, self._wids = Findings(), WidsCount()

    def read(self, file: BinaryIO, size_bytes: int) -> Iterator[Sample]:
        if not size_bytes:
            raise Damaged("empty", "it has no bytes")
        if not _starts_like_a_dataset(file, size_bytes):
            self.layout, self.good_bytes = NO_DATASET, None
            return
        walk, findings, count = Walk(file, size_bytes), self._findings, 0
        self.layout = "gzip" if walk.stream.is_compressed else "plain"
        fields: set[str] = set()
        keys_seen: set[int] = set()
        try:
            for group in self._groups(walk):
                findings.is_scattered |= hash(group.key) in keys_seen
                keys_seen.add(hash(group.key))
                fields.update(group.sizes if len(fields) < _MAX_FIELDS else ())
                self.good_bytes, count = group.end, count + 1
                yield group.as_sample()
            walk.ending()
            if not count:
                raise Damaged("empty", "it holds no sample")
            findings.has_zero_tail = walk.has_zero_tail
            if self._wids.is_valid and self._wids.samples >= count and not walk.stream.is_compressed:
                findings.wids_samples = self._wids.samples
        finally:
            findings.fields = sorted(field.encode(errors="replace").decode() for field in fields)[:_MAX_FIELDS]
            self.content = findings.model_dump_json().encode()

    def _groups(self, walk: Walk) -> Iterator[_Group]:
        group = None
        for member in walk.files():
            self._wids.add(walk.stream.last_read)
            if _METADATA.match(member.name):
                continue
            name = split(member.name)
            size = (
                image_size(walk.first_bytes, member.size) if name and name.extension in images.EXTENSIONS else NO_SIZE
            )
            walk.require_data(member)
            if not name:
                continue
            if group and group.key != name.key:
                yield group
            if not group or group.key != name.key:
                group = _Group(name.key, member.offset)
            if name.field in group.sizes:
                raise Damaged("duplicate", f"the file at byte {member.offset:,} repeats a field of its sample")
            group.sizes[name.field], group.end = size, walk.end
        if group:
            yield group


def _starts_like_a_dataset(file: BinaryIO, size_bytes: int) -> bool:
    """Whether a third of the first keys have a picture, video or sound, or are numbered and no model's weights."""
    walk = Walk(file, size_bytes)
    keys, sample_keys = set(), set()
    with suppress(Damaged):  # judge by what came before
        for number, member in enumerate(walk.files(), 1):
            name = split(member.name)
            keys.add(name.key if name else member.name)
            if name and (name.extension in _MEDIA or (_NUMBERED.search(name.key) and name.extension not in _WEIGHTS)):
                sample_keys.add(name.key)
            if number == _FILES_JUDGED or (walk.stream.is_compressed and walk.end > _COMPRESSED_BYTES_JUDGED):
                break
    if not keys:
        file.seek(0)
        return not _OTHER_FORMATS.match(file.read(tarfile.BLOCKSIZE))
    return 3 * len(sample_keys) >= len(keys)
