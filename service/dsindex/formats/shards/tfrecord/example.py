"""tf.train.Example without TensorFlow.

The schema lives in a pool of our own, so it can't clash with TensorFlow's in the same process. Its map is
declared as the list of entries that it is on the wire: only the features that we look at get parsed,
and what we write comes out in one fixed order.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from google.protobuf.message import DecodeError

from dsindex.formats.images.embedded import size_of_bytes
from dsindex.model import MAX_SIDE, NO_SIZE, Size

_SIZE_KEYS = ((b"width", b"height"), (b"image/width", b"image/height"))
_IMAGE_KEYS = (b"image", b"image/encoded", b"image_raw")
_MAX_FEATURES = 256
# message -> (field, number, type, is repeated)
_SCHEMA = {
    "Example": [("features", 1, "Features", False)],
    "Features": [("entries", 1, "Entry", True)],
    "Entry": [("key", 1, "bytes", False), ("feature", 2, "bytes", False)],
    "Feature": [("bytes_list", 1, "BytesList", False), ("int64_list", 3, "Int64List", False)],
    "BytesList": [("value", 1, "bytes", True)],
    "Int64List": [("value", 1, "int64", True)],
}


@cache
def _message(name: str) -> Any:
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))


@cache
def _pool() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool

    field = descriptor_pb2.FieldDescriptorProto
    scalars = {"bytes": field.TYPE_BYTES, "int64": field.TYPE_INT64}
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for message, fields in _SCHEMA.items():
        file.message_type.add(name=message).field.extend(
            field(
                name=name,
                number=number,
                label=field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL,
                type=scalars.get(kind, field.TYPE_MESSAGE),
                type_name=None if kind in scalars else kind,
            )
            for name, number, kind, repeated in fields
        )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def encode(values: Mapping[str, bytes | str | int]) -> bytes:
    example = _message("Example")()
    for key, value in sorted(values.items()):
        if isinstance(value, int):
            feature = _message("Feature")(int64_list={"value": [value]})
        else:
            data = value.encode() if isinstance(value, str) else value
            feature = _message("Feature")(bytes_list={"value": [data]})
        example.features.entries.add(key=key.encode(), feature=feature.SerializeToString())
    return bytes(example.SerializeToString())


def feature_names(payload: bytes) -> list[str]:
    return sorted(key.decode(errors="replace") for key in _features(payload))[:_MAX_FEATURES]


def pixel_size(payload: bytes) -> Size:
    """From the size features, else from the image's header. A record need not be an Example at all."""
    features = _features(payload)
    for keys in _SIZE_KEYS:
        sides = [_parse("Feature", features[key]).int64_list.value for key in keys if key in features]
        if len(sides) == 2 and all(len(side) == 1 and 0 < side[0] <= MAX_SIDE for side in sides):
            return Size(*(side[0] for side in sides))
    # Masks and thumbnails are images too, so under unknown names they must all agree.
    candidates = [key for key in _IMAGE_KEYS if key in features][:1] or list(features)[:_MAX_FEATURES]
    lists = (_parse("Feature", features[key]).bytes_list.value for key in candidates)
    sizes = {size_of_bytes(values[0]) for values in lists if values} - {NO_SIZE}
    return sizes.pop() if len(sizes) == 1 else NO_SIZE


def _features(payload: bytes) -> dict[bytes, bytes]:
    return {entry.key: entry.feature for entry in _parse("Example", payload).features.entries}


def _parse(name: str, data: bytes) -> Any:
    """An empty message where the bytes are something else."""
    try:
        return _message(name).FromString(data)
    except DecodeError:
        return _message(name)()
