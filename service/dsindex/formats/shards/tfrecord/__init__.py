"""TFRecord: series of files such as `train00000007.tfrecords` or `train.tfrecord-00007-of-01024`."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import BinaryIO

from dsindex.model import Shard

from ..base import Packed, Reading
from ..series import SeriesFormat, SeriesName
from . import example, records

_EXTENSION = r"\.(?:tfrecords?|tfrec|record)"
_PACKED = r"(?:\.(?:gz|gzip|zlib|zz))?"
_FLAGS = re.DOTALL | re.IGNORECASE
_OF = re.compile(rf"(.*?)([0-9]{{1,9}})([-_]of[-_]([0-9]{{1,9}})(?:{_EXTENSION})?{_PACKED})", _FLAGS)
_PLAIN = re.compile(rf"(.*?)([0-9]{{0,18}})({_EXTENSION}{_PACKED})", _FLAGS)
_TAIL = re.compile(rf"(?:{_EXTENSION}|[-_]of[-_][0-9]{{1,9}}){_PACKED}\Z", _FLAGS)
# TensorFlow's checkpoints and Beam's other outputs are numbered the same way.
_FOREIGN = re.compile(r"\.(?:data|array_record|riegeli|parquet|avro|csv|tsv|txt|jsonl?)-\Z", _FLAGS)
_DECORATION = re.compile(rf"(?:{_EXTENSION})?[-_. ]*\Z", _FLAGS)


class TFRecord(SeriesFormat):
    name, noun, extension = "tfrecord", "records", ".tfrecord"
    remedy = "Unless a writer is still at it, write it again. `dsindex shards` lists all to redo."
    decoded = SeriesFormat.decoded | {"BMP"}

    def parse(self, name: str) -> SeriesName | None:
        if not _TAIL.search(name):
            return None
        if match := _OF.fullmatch(name):
            return None if _FOREIGN.search(match[1]) else SeriesName(match[1], match[2], match[3], int(match[4]))
        match = _PLAIN.fullmatch(name)
        return SeriesName(match[1], match[2], match[3], None) if match else None

    def title(self, prefix: str) -> str:
        return _DECORATION.sub("", prefix, count=1)

    def readings(self, names: Collection[str], done: Mapping[str, Shard]) -> Iterator[Reading]:
        return (Reading(name, records.Scanner()) for name in names)

    def fields(self, row: Shard) -> list[str]:
        return list(json.loads(row.content or "[]"))

    def write(self, file: BinaryIO, samples: Iterable[Packed], count: int) -> None:
        file.writelines(records.frame(example.encode(sample._asdict())) for sample in samples)
