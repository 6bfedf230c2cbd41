"""WebDataset: series of tar files such as `train-000007.tar`, in which neighbours with one key make a sample."""

import hashlib
import io
import json
import os
import re
import tarfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import BinaryIO

from dsindex.catalogue import ProblemKind
from dsindex.model import Shard

from ..base import Packed, Reading, ShardSet
from ..series import SeriesFormat, SeriesName
from .samples import NO_DATASET, Findings, SampleReader

_ENDINGS = (".tar", ".tar.gz", ".tgz")
_NAME = re.compile(r"(.*?)([0-9]{0,18})((?:[-_]of[-_]([0-9]{1,9}))?\.(?:tar|tar\.gz|tgz))", re.DOTALL | re.IGNORECASE)
_IMAGE_FIELDS = {b"\xff": "jpg", b"\x89": "png", b"G": "gif", b"R": "webp"}  # by the first byte
_ZERO_TAIL = ProblemKind("shard_zero_tail", "warning", "Compare it with its source.")
_SCATTERED = ProblemKind(
    "shard_scattered", "warning", "Write it again, with `tar --sort=name` and without macOS's `._` files."
)


class WebDataset(SeriesFormat):
    name, noun, extension = "webdataset", "samples", ".tar"
    remedy = "Unless a writer is still at it, write or fetch it again. `dsindex shards` lists all to redo."
    has_equal_shards = False  # the last holds the remainder, and img2dataset leaves out what it fails to fetch
    sample_overhead_bytes, shard_overhead_bytes = 9 * tarfile.BLOCKSIZE, tarfile.RECORDSIZE + tarfile.BLOCKSIZE

    def parse(self, name: str) -> SeriesName | None:
        # By content, a backup of a folder of images can't be told from a shard.
        if not name.lower().endswith(_ENDINGS) or "backup" in name.lower() or not (match := _NAME.fullmatch(name)):
            return None
        return SeriesName(match[1], match[2], match[3], int(match[4]) if match[4] else None)

    def title(self, prefix: str) -> str:
        return prefix.rstrip("-_. ")

    def readings(self, names: Collection[str], done: Mapping[str, Shard]) -> Iterator[Reading]:
        return (Reading(name, SampleReader()) for name in names)

    def fields(self, row: Shard) -> list[str]:
        return Findings.of(row).fields

    def sets(self, dir: str, rows: Mapping[str, Shard]) -> list[ShardSet]:
        sets = []
        for found in super().sets(dir, rows):
            others = [member.name for member in found.shards if member.layout == NO_DATASET]
            if others and not any(member.samples for member in found.shards):
                continue
            found.layout_notes = [f"{name} doesn't start like a dataset, and was not read." for name in others]
            _add_findings(found)
            sets.append(found)
        return sets

    def write(self, file: BinaryIO, samples: Iterable[Packed], count: int) -> None:
        with tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as tar:
            for sample in samples:
                # A path would not do as the key: it may hold dots, and wids cuts long names.
                key = hashlib.blake2b(sample.path.encode(), digest_size=12).hexdigest()
                facts = {name: value for name, value in sample._asdict().items() if name not in ("image", "caption")}
                members = {
                    _IMAGE_FIELDS[sample.image[:1]]: sample.image,
                    "txt": sample.caption.encode(),
                    "cls": b"%d" % sample.label,
                    "json": json.dumps(facts, ensure_ascii=False).encode(),
                }
                for field, data in members.items():
                    header = tarfile.TarInfo(f"{key}.{field}")
                    header.size = len(data)
                    tar.addfile(header, io.BytesIO(data))


def _add_findings(found: ShardSet) -> None:
    for member in found.shards:
        findings, path = Findings.of(member.row), os.path.join(found.dir, member.name)
        member.wids_samples = findings.wids_samples
        if findings.has_zero_tail:
            message = (
                "It ends in more zeros than a tar's padding. If they took the place of samples, webdataset won't say."
            )
            found.faults.append(_ZERO_TAIL.at(path, message))
        if findings.is_scattered:
            message = "Files with one key are not neighbours, so webdataset makes several samples of them."
            if member.number is None:  # a lone tar may well be a mere archive of a dataset
                found.layout_notes.append(f"{member.name}: {message}")
            else:
                found.faults.append(_SCATTERED.at(path, message))
